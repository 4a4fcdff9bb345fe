-- The triggers of 0.1.0 become today's, and nothing writes to their log any more.
SELECT gpugraph.convert_old_triggers();
DROP FUNCTION gpugraph.convert_old_triggers;
DROP MATERIALIZED VIEW changes;
