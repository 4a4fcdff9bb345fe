\echo Use "CREATE EXTENSION gpugraph" to load this file. \quit

-- Functions that read relations are PARALLEL UNSAFE because they start workers of their own.
-- None of the operators is STRICT: a NULL option is an error or a default, not an empty result.

-- An existing schema is reused. Its owner could add overloads that others would then call, and its
-- functions would share the grant at the end.
DO $$
BEGIN
  IF EXISTS (SELECT FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r
             WHERE n.nspname = 'gpugraph'::pg_catalog.name AND r.oid = n.nspowner
               AND (NOT r.rolsuper
                    OR EXISTS (SELECT FROM pg_catalog.pg_proc WHERE pronamespace = n.oid))) THEN
    RAISE duplicate_schema USING
      MESSAGE = 'schema "gpugraph" already has functions, or an owner who is not a superuser',
      HINT = 'Rename or drop that schema first.';
  END IF;
END $$;

COMMENT ON SCHEMA gpugraph IS 'graph and sparse operations on the GPU';

CREATE FUNCTION planner_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_planner_support' LANGUAGE c STRICT;
COMMENT ON FUNCTION planner_support IS 'internal: estimates rows for the planner';

-- Keys

CREATE FUNCTION renumber(map regclass)
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_renumber'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION renumber IS
  'the keys of a map or graph with their numbers from 0, by idx';

CREATE FUNCTION array_renumber(keys bigint[], sorted boolean DEFAULT false)
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_renumber'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_renumber IS
  'the distinct keys of a list, numbered from 0 by first occurrence, or ascending if sorted';

CREATE FUNCTION remap(map regclass, queries bigint[])
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_remap'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION remap IS
  'a row for each query with its number in the map, or NULL';

CREATE FUNCTION array_remap(keys bigint[], queries bigint[], sorted boolean DEFAULT false)
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_remap'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_remap IS
  'a row for each query with its number in the list of keys, or NULL';

CREATE FUNCTION lookup(map regclass, queries bigint[], missing bigint DEFAULT NULL)
  RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'gpugraph_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION lookup IS
  'the number of each query in the map, as one array, with missing for absent ones';

CREATE FUNCTION reverse_lookup(map regclass, idx bigint[])
  RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'gpugraph_reverse_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION reverse_lookup IS
  'the key that has each number in the map, as one array';

CREATE FUNCTION count_keys(map regclass, top bigint DEFAULT NULL)
  RETURNS TABLE (key bigint, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_count_keys'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION count_keys IS
  'exact counts of the keys of a map or the edge ends of a graph, most frequent first';

CREATE FUNCTION array_count_keys(keys bigint[], top bigint DEFAULT NULL)
  RETURNS TABLE (key bigint, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_count_keys'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_count_keys IS
  'exact counts of the keys in a list, most frequent first';

-- Graphs

CREATE FUNCTION nodes(graph regclass)
  RETURNS TABLE (node bigint, idx bigint, out_degree bigint, in_degree bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION nodes IS
  'every node with its number and degrees, ascending';

CREATE FUNCTION edges(graph regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_edges'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION edges IS
  'every edge with the numbers of its ends';

CREATE FUNCTION subgraph(graph regclass, nodes bigint[])
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION subgraph IS
  'the edges with both ends in the list, numbered as the list is';

CREATE FUNCTION bipartite_subgraph(graph regclass, src_nodes bigint[], dst_nodes bigint[])
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_bipartite_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION bipartite_subgraph IS
  'the edges from one list to the other, each list numbered on its own';

CREATE FUNCTION array_subgraph(src bigint[], dst bigint[], nodes bigint[])
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_subgraph'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_subgraph IS
  'as subgraph, for edges given as two arrays; id is the position from 0';

CREATE FUNCTION csr(graph regclass, OUT nodes bigint[], OUT indptr bigint[], OUT indices bigint[],
    OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION csr IS
  'the graph as one row of CSR arrays, as SciPy and PyTorch take them';

CREATE FUNCTION subgraph_csr(graph regclass, nodes bigint[], OUT nodes bigint[],
    OUT indptr bigint[], OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION subgraph_csr IS
  'the induced subgraph as one row of CSR arrays';

CREATE FUNCTION k_hop(graph regclass, nodes bigint[], hops bigint, direction text DEFAULT 'out')
  RETURNS TABLE (node bigint, hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_k_hop'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION k_hop IS
  'the nodes within that many steps of the list, with their fewest steps';

CREATE FUNCTION sample(graph regclass, nodes bigint[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL)
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sample IS
  'a neighbourhood sample, drawing fanouts[h] edges for each new node at hop h';

CREATE FUNCTION sample_batch(graph regclass, nodes bigint[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL, OUT nodes bigint[], OUT src_idx bigint[], OUT dst_idx bigint[],
    OUT weights float8[], OUT ids bigint[], OUT nodes_per_hop bigint[], OUT edges_per_hop bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_sample_batch'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sample_batch IS
  'the same sample as one row of arrays: a mini-batch for a GNN';

-- Sparse algebra

CREATE FUNCTION sparse_coalesce(a regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_coalesce'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sparse_coalesce IS
  'each pair of the matrix once, with repeats summed';

CREATE FUNCTION sparse_mul(a regclass, b regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mul'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sparse_mul IS
  'the pairs in both matrices, with the product';

CREATE FUNCTION sparse_mask(a regclass, mask regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mask'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sparse_mask IS
  'each pair of the mask, with its value in the matrix or 0';

CREATE FUNCTION sparse_add(a regclass, b regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_add'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sparse_add IS
  'the pairs in either matrix, with the sum';

CREATE FUNCTION spgemm(a regclass, b regclass, mask regclass DEFAULT NULL)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spgemm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION spgemm IS
  'the matrix product, or only its entries on the pairs of the mask';

CREATE FUNCTION spmv(graph regclass, vector regclass, direction text DEFAULT 'out')
  RETURNS TABLE (node bigint, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spmv'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION spmv IS
  'for every node, the sum of weight times value over its neighbours';

CREATE FUNCTION spmm(graph regclass, features regclass, direction text DEFAULT 'out',
    reduce text DEFAULT 'sum', hops bigint DEFAULT 1, dtype text DEFAULT 'float32')
  RETURNS TABLE (node bigint, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION spmm IS
  'for every node, the sum, mean, min or max of the features of its neighbours';

CREATE FUNCTION spmm64(graph regclass, features regclass, direction text DEFAULT 'out',
    reduce text DEFAULT 'sum', hops bigint DEFAULT 1)
  RETURNS TABLE (node bigint, features float8[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm64'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION spmm64 IS
  'as spmm, in double precision';

CREATE FUNCTION sddmm(graph regclass, a regclass, b regclass, alpha float8 DEFAULT 1,
    beta float8 DEFAULT 0)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sddmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION sddmm IS
  'for each pair, alpha times the dot product of a[src] and b[dst], plus beta times its weight';

CREATE FUNCTION array_sparse_coalesce(coords bigint[], vals anycompatiblearray)
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_coalesce'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_coalesce IS
  'each entry of a sparse tensor once, with repeats summed';

CREATE FUNCTION array_sparse_mul(a_coords bigint[], a_vals anycompatiblearray, b_coords bigint[],
    b_vals anycompatiblearray)
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_mul'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_mul IS
  'the entries in both sparse tensors, with the product';

CREATE FUNCTION array_sparse_add(a_coords bigint[], a_vals anycompatiblearray, b_coords bigint[],
    b_vals anycompatiblearray)
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_add'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_add IS
  'the entries in either sparse tensor, with the sum';

CREATE FUNCTION array_sparse_mask(coords bigint[], vals anycompatiblearray, mask_coords bigint[])
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_mask'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_mask IS
  'each entry of the mask, with its value in the sparse tensor or 0';

-- Features

CREATE FUNCTION similarity(graph regclass, src bigint[], dst bigint[])
  RETURNS TABLE (src bigint, dst bigint, common bigint, jaccard float8, adamic_adar float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similarity'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION similarity IS
  'common neighbours, Jaccard and Adamic-Adar scores for each listed pair';

CREATE FUNCTION similar_nodes(graph regclass, nodes bigint[], top bigint DEFAULT 10,
    metric text DEFAULT 'common')
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similar_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION similar_nodes IS
  'for each listed node, the best-scoring nodes that are two steps away but not neighbours';

CREATE FUNCTION triangles(graph regclass)
  RETURNS TABLE (node bigint, triangles bigint, clustering float8)
  AS 'MODULE_PATHNAME', 'gpugraph_triangles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION triangles IS
  'for every node, its triangles and its clustering coefficient';

CREATE FUNCTION components(graph regclass)
  RETURNS TABLE (node bigint, component bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION components IS
  'for every node, the smallest node that it is connected to, in any direction';

CREATE FUNCTION pagerank(graph regclass, damping float8 DEFAULT 0.85, tolerance float8 DEFAULT 1e-9,
    max_iterations bigint DEFAULT 200, weighted boolean DEFAULT false,
    personalize bigint[] DEFAULT NULL)
  RETURNS TABLE (node bigint, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_pagerank'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION pagerank IS
  'the PageRank of every node, optionally weighted or personalized';

-- Residency and control

CREATE FUNCTION track(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'gpugraph_track' LANGUAGE c STRICT;
COMMENT ON FUNCTION track IS
  'lets a relation stay resident between statements, by adding triggers to the tables under it';

CREATE FUNCTION untrack(relation regclass) RETURNS void
  AS 'MODULE_PATHNAME', 'gpugraph_untrack' LANGUAGE c STRICT;
COMMENT ON FUNCTION untrack IS 'drops the triggers that track added, and frees the copies';

CREATE FUNCTION prewarm(relation regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'gpugraph_prewarm' LANGUAGE c STRICT;
COMMENT ON FUNCTION prewarm IS 'builds the resident copy of a relation now, and returns its bytes';

CREATE FUNCTION evict(relation regclass) RETURNS bigint
  AS 'MODULE_PATHNAME', 'gpugraph_evict' LANGUAGE c STRICT;
COMMENT ON FUNCTION evict IS 'frees the resident copies of a relation, and returns how many';

CREATE FUNCTION status(OUT device text, OUT name text, OUT pid integer, OUT memory_used bigint,
    OUT memory_limit bigint, OUT builds bigint, OUT hits bigint, OUT evictions bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_status' LANGUAGE c;
COMMENT ON FUNCTION status IS 'the engine that this connection uses, its memory and its counters';

CREATE FUNCTION use_gpu() RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_use_gpu' LANGUAGE c STABLE;
COMMENT ON FUNCTION use_gpu IS 'the right to execute this function is the right to use the GPU';

CREATE FUNCTION copies()
  RETURNS TABLE (resident boolean, relation regclass, kind text, device text, rows bigint,
    expected_rows bigint, bytes bigint, hits bigint, since timestamptz, build_ms float8, pid integer)
  AS 'MODULE_PATHNAME', 'gpugraph_copies' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION copies IS 'internal: the rows of the views resident and progress';

CREATE VIEW resident AS
  SELECT relation, kind, device, rows, bytes, hits, since AS built_at, build_ms
  FROM copies() WHERE resident;
COMMENT ON VIEW resident IS 'the resident copies of the relations that you may read in full';

CREATE VIEW progress AS
  SELECT pid, relation, kind, device, rows AS rows_read, expected_rows, since AS started_at
  FROM copies() WHERE NOT resident;
COMMENT ON VIEW progress IS 'the relations that are being read into an engine now';

-- Tracking

CREATE MATERIALIZED VIEW changes USING heap WITH (vacuum_truncate = false) AS
  SELECT 0::oid AS relation, 0::bigint AS token WHERE false;
COMMENT ON MATERIALIZED VIEW changes IS
  'internal: a row for each transaction that wrote a tracked table; compacted automatically';

CREATE INDEX changes_relation ON changes (relation);
COMMENT ON INDEX changes_relation IS 'internal: finds the changes of a table';

-- PostgreSQL keeps a subscript handler only on a base type. See bulk_writes.c.
CREATE TYPE noted_change;

CREATE FUNCTION noted_change_in(cstring) RETURNS noted_change
  AS 'boolin' LANGUAGE internal IMMUTABLE STRICT;
COMMENT ON FUNCTION noted_change_in IS 'internal: part of the type noted_change';

CREATE FUNCTION noted_change_out(noted_change) RETURNS cstring
  AS 'boolout' LANGUAGE internal IMMUTABLE STRICT;
COMMENT ON FUNCTION noted_change_out IS 'internal: part of the type noted_change';

CREATE FUNCTION noted_change_subscripts(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_noted_change_subscripts' LANGUAGE c IMMUTABLE STRICT;
COMMENT ON FUNCTION noted_change_subscripts IS 'internal: part of the type noted_change';

CREATE TYPE noted_change (LIKE = boolean, INPUT = noted_change_in, OUTPUT = noted_change_out,
                          SUBSCRIPT = noted_change_subscripts);
COMMENT ON TYPE noted_change IS 'internal: lets a bulk write skip its tracking triggers once logged';

CREATE FUNCTION note_change_support(internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_note_change_support' LANGUAGE c STRICT;
COMMENT ON FUNCTION note_change_support IS 'internal: plans the condition of a tracking trigger';

CREATE FUNCTION note_change(oid) RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_note_change' LANGUAGE c STRICT SUPPORT note_change_support;
COMMENT ON FUNCTION note_change IS 'internal: logs a write, as the condition of a tracking trigger';

CREATE FUNCTION tracking_trigger() RETURNS trigger
  AS 'MODULE_PATHNAME', 'gpugraph_tracking_trigger' LANGUAGE c;
COMMENT ON FUNCTION tracking_trigger IS 'internal: marks a tracking trigger, and never runs';

-- Reading a relation through its plan

CREATE FUNCTION upload_row(internal, bigint, bigint, VARIADIC "any") RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_upload_row' LANGUAGE c PARALLEL SAFE COST 4;
COMMENT ON FUNCTION upload_row IS 'internal: part of the aggregate upload';

CREATE FUNCTION upload_combine(internal, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_upload_combine' LANGUAGE c PARALLEL SAFE;
COMMENT ON FUNCTION upload_combine IS 'internal: part of the aggregate upload';

CREATE FUNCTION upload_finish(internal) RETURNS bytea
  AS 'MODULE_PATHNAME', 'gpugraph_upload_finish' LANGUAGE c STRICT PARALLEL SAFE;
COMMENT ON FUNCTION upload_finish IS 'internal: part of the aggregate upload';

CREATE FUNCTION upload_deserialize(bytea, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'gpugraph_upload_deserialize' LANGUAGE c STRICT PARALLEL SAFE;
COMMENT ON FUNCTION upload_deserialize IS 'internal: part of the aggregate upload';

CREATE AGGREGATE upload(bigint, bigint, VARIADIC "any") (
  SFUNC = upload_row, STYPE = internal, FINALFUNC = upload_finish, FINALFUNC_MODIFY = READ_WRITE,
  COMBINEFUNC = upload_combine, SERIALFUNC = upload_finish, DESERIALFUNC = upload_deserialize,
  PARALLEL = SAFE);
COMMENT ON AGGREGATE upload(bigint, bigint, VARIADIC "any") IS
  'internal: sends the rows of a relation to an engine';

-- Whatever the default privileges are: writers of tracked tables need note_change, and a caller
-- learns nothing from any of these that a SELECT would not show.
GRANT USAGE ON SCHEMA gpugraph TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA gpugraph TO PUBLIC;
GRANT SELECT ON resident, progress TO PUBLIC;
