-- Residency, and the views of an engine's copies.

CREATE OR REPLACE FUNCTION track(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'gpugraph_track' LANGUAGE c STRICT;
COMMENT ON FUNCTION track IS
  'lets a relation stay resident between statements, by adding triggers to the tables under it';

CREATE OR REPLACE FUNCTION untrack(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'gpugraph_untrack' LANGUAGE c STRICT;
COMMENT ON FUNCTION untrack IS 'drops the triggers that track added, and frees the copies';

CREATE OR REPLACE FUNCTION prewarm(relation regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'gpugraph_prewarm' LANGUAGE c STRICT;
COMMENT ON FUNCTION prewarm IS 'builds the resident copy of a relation now, and returns its bytes';

CREATE OR REPLACE FUNCTION evict(relation regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'gpugraph_evict' LANGUAGE c STRICT;
COMMENT ON FUNCTION evict IS 'frees the resident copies of a relation, and returns how many';

CREATE OR REPLACE FUNCTION status(OUT device text, OUT name text, OUT pid integer, OUT memory_used bigint,
    OUT memory_limit bigint, OUT builds bigint, OUT hits bigint, OUT evictions bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_status' LANGUAGE c;
COMMENT ON FUNCTION status IS 'the engine that this connection uses, its memory and its counters';

CREATE OR REPLACE FUNCTION use_gpu() RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_use_gpu' LANGUAGE c STABLE;
COMMENT ON FUNCTION use_gpu IS 'the right to execute this function is the right to use the GPU';

CREATE OR REPLACE FUNCTION copies()
  RETURNS TABLE (resident boolean, relation regclass, kind text, device text, rows bigint,
    expected_rows bigint, bytes bigint, hits bigint, since timestamptz, build_ms float8, pid integer)
  AS 'MODULE_PATHNAME', 'gpugraph_copies' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION copies IS 'internal: the rows of the views resident and progress';

CREATE OR REPLACE VIEW resident AS
  SELECT relation, kind, device, rows, bytes, hits, since AS built_at, build_ms
  FROM copies() WHERE resident;
COMMENT ON VIEW resident IS 'the resident copies of the relations that you may read in full';

CREATE OR REPLACE VIEW progress AS
  SELECT pid, relation, kind, device, rows AS rows_read, expected_rows, since AS started_at
  FROM copies() WHERE NOT resident;
COMMENT ON VIEW progress IS 'the relations that are being read into an engine now';

CREATE OR REPLACE FUNCTION merge_counts()
  RETURNS TABLE (relation regclass, kind text, device text, merges bigint, merged_rows bigint,
    merge_ms float8)
  AS 'MODULE_PATHNAME', 'gpugraph_merge_counts' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION merge_counts IS 'internal: the rows of the view merges';

CREATE OR REPLACE VIEW merges AS
  SELECT copies.*, log_bytes
  FROM pg_catalog.pg_total_relation_size('writes') log_bytes LEFT JOIN merge_counts() copies ON true;
COMMENT ON VIEW merges IS 'the merges into each resident copy since it was read, and the size of the log';
