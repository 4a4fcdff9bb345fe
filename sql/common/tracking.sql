-- The functions of the tracking triggers, and of the event trigger that adds more of them.

-- Release 0.2.0 has this symbol too, so a connection that still has its library goes on logging.
CREATE OR REPLACE FUNCTION note_row(oid, tid) RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_note_change' LANGUAGE c STRICT;
COMMENT ON FUNCTION note_row IS 'internal: notes a written row, as the condition of a tracking trigger';

CREATE OR REPLACE FUNCTION note_change(oid) RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_note_change' LANGUAGE c STRICT;
COMMENT ON FUNCTION note_change IS
  'internal: named by the triggers in dumps of 0.1.0, which are converted as they are restored';

CREATE OR REPLACE FUNCTION tracking_trigger() RETURNS trigger
  AS 'MODULE_PATHNAME', 'gpugraph_tracking_trigger' LANGUAGE c;
COMMENT ON FUNCTION tracking_trigger IS 'internal: marks a tracking trigger, and never runs';

-- It is SECURITY DEFINER so that whoever may add a partition needs no right on this schema. It runs
-- nothing that they wrote.
CREATE OR REPLACE FUNCTION track_new_partitions() RETURNS event_trigger
  AS 'MODULE_PATHNAME', 'gpugraph_track_new_partitions'
  LANGUAGE c SECURITY DEFINER SET search_path = pg_catalog, pg_temp;
COMMENT ON FUNCTION track_new_partitions IS
  'internal: tracks the new partitions and children of tracked tables, and converts restored triggers';

CREATE EVENT TRIGGER gpugraph_track_new_partitions ON ddl_command_end
  WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE', 'CREATE SCHEMA', 'CREATE TRIGGER')
  EXECUTE FUNCTION track_new_partitions();
ALTER EVENT TRIGGER gpugraph_track_new_partitions ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER gpugraph_track_new_partitions IS 'tracks the new partitions of tracked tables';
