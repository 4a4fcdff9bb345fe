\echo Use "ALTER EXTENSION gpugraph UPDATE" to load this file. \quit

-- The grants at the end leave these functions as their owner has set them.
SELECT pg_catalog.set_config('gpugraph_update.old_functions',
  ARRAY(SELECT p.oid FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
        WHERE n.nspname IN ('gpugraph', 'gpugraph_uuid', 'gpugraph_text'))::text, true);

-- A connection keeps the library that it loaded first, and older ones lack this symbol.
DO $$
BEGIN
  CREATE FUNCTION gpugraph.convert_old_triggers() RETURNS void
    AS 'MODULE_PATHNAME', 'gpugraph_convert_old_triggers' LANGUAGE c;
EXCEPTION WHEN undefined_function THEN
  RAISE object_not_in_prerequisite_state USING
    MESSAGE = 'this connection has the library of an earlier release of gpugraph',
    HINT = 'Connect again. If shared_preload_libraries lists gpugraph, restart the server first.';
END $$;

-- It is made again, for more kinds of command.
DROP EVENT TRIGGER gpugraph_track_new_partitions;
