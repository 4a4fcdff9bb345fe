-- The function through which a merge reads a table as it was before some writes.

CREATE OR REPLACE FUNCTION is_old_row(internal, integer, oid, VARIADIC "any") RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_is_old_row' LANGUAGE c STABLE COST 4;
COMMENT ON FUNCTION is_old_row IS 'internal: part of merging writes through a join';
