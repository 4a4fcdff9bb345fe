-- Everyone may call the new functions, whatever the default privileges are: writers of tracked tables
-- need note_row, and a caller learns nothing that a SELECT would not show. Only lending GPU memory is
-- for the roles that are granted it. An update lists the functions that are not new.
DO $$
DECLARE
  old_functions oid[] := coalesce(nullif(pg_catalog.current_setting('gpugraph_update.old_functions', true), ''), '{}');
  added record;
BEGIN
  FOR added IN
    SELECT p.oid::pg_catalog.regprocedure AS signature, p.proname = 'lend_mini_batch' AS is_withheld
    FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname IN ('gpugraph', 'gpugraph_uuid', 'gpugraph_text')
      AND p.oid <> ALL (old_functions)
  LOOP
    EXECUTE pg_catalog.format(
      CASE WHEN added.is_withheld THEN 'REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC'
           ELSE 'GRANT EXECUTE ON FUNCTION %s TO PUBLIC' END, added.signature);
  END LOOP;
  PERFORM pg_catalog.set_config('gpugraph_update.old_functions', '', true);
END $$;
