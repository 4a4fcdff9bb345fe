\echo Use "CREATE EXTENSION gpugraph" to load this file. \quit

-- Functions that read relations are PARALLEL UNSAFE because they start workers of their own.
-- None of the operators is STRICT: a NULL option is an error or a default, not an empty result.

-- PostgreSQL reuses an existing schema gpugraph, whose owner could add overloads that others would
-- then call. For the same reason, the schemas for uuid and text keys must be new.
-- That schema is on the search path here, so this check must name no function without its schema.
DO $$
DECLARE
  taken name := (SELECT pg_catalog.min(nspname) FROM pg_catalog.pg_namespace
                 WHERE nspname IN ('gpugraph_uuid', 'gpugraph_text'));
BEGIN
  IF EXISTS (SELECT FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r
             WHERE n.nspname = 'gpugraph'::pg_catalog.name AND r.oid = n.nspowner
               AND (NOT r.rolsuper
                    OR EXISTS (SELECT FROM pg_catalog.pg_proc WHERE pronamespace = n.oid))) THEN
    RAISE duplicate_schema USING
      MESSAGE = 'schema "gpugraph" already has functions, or an owner who is not a superuser',
      HINT = 'Rename or drop that schema first.';
  END IF;
  IF taken IS NOT NULL THEN
    RAISE duplicate_schema USING MESSAGE = pg_catalog.format('schema "%s" already exists', taken),
      HINT = 'Rename or drop that schema first.';
  END IF;
END $$;

CREATE SCHEMA gpugraph_uuid;
COMMENT ON SCHEMA gpugraph_uuid IS 'the functions of gpugraph, for uuid keys';

CREATE SCHEMA gpugraph_text;
COMMENT ON SCHEMA gpugraph_text IS 'the functions of gpugraph, for text keys';

GRANT USAGE ON SCHEMA gpugraph, gpugraph_uuid, gpugraph_text TO PUBLIC;

CREATE FUNCTION planner_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_planner_support' LANGUAGE c STRICT;
COMMENT ON FUNCTION planner_support IS 'internal: estimates rows for the planner';

-- The log of writes.
--
-- Logged rows are user data, which pg_read_all_data and ANALYZE must not get from here. So their type
-- prints as nothing, has no operators, and is never moved to a TOAST table.
CREATE TYPE logged_rows;

CREATE FUNCTION logged_rows_in(cstring) RETURNS logged_rows
  AS 'shell_in' LANGUAGE internal IMMUTABLE STRICT;
COMMENT ON FUNCTION logged_rows_in IS 'internal: part of the type logged_rows';

CREATE FUNCTION logged_rows_out(logged_rows) RETURNS cstring
  AS 'void_out' LANGUAGE internal IMMUTABLE STRICT;
COMMENT ON FUNCTION logged_rows_out IS 'internal: part of the type logged_rows';

CREATE TYPE logged_rows (INPUT = logged_rows_in, OUTPUT = logged_rows_out,
                         INTERNALLENGTH = VARIABLE, ALIGNMENT = int4, STORAGE = plain);
COMMENT ON TYPE logged_rows IS 'internal: written rows, which SQL cannot read';

CREATE MATERIALIZED VIEW writes USING heap WITH (vacuum_truncate = false) AS
  SELECT 0::oid AS relation, 0 AS part, 0::bigint AS transaction, 0::bigint AS token,
         pg_catalog.now() AS logged_at, NULL::logged_rows AS payload WHERE false;
COMMENT ON MATERIALIZED VIEW writes IS
  'internal: the recent writes to tracked tables; trimmed automatically';

CREATE INDEX writes_relation ON writes (relation, transaction, part);
COMMENT ON INDEX writes_relation IS 'internal: finds the writes to a table';
