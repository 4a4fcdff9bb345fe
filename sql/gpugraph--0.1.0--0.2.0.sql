\echo Use "ALTER EXTENSION gpugraph UPDATE" to load this file. \quit

-- The schemas for uuid and text keys. An existing one is refused: its owner could add overloads
-- that others would then call.
DO $$
DECLARE
  taken name := (SELECT min(nspname) FROM pg_catalog.pg_namespace
                 WHERE nspname IN ('gpugraph_uuid', 'gpugraph_text'));
BEGIN
  IF taken IS NOT NULL THEN
    RAISE duplicate_schema USING MESSAGE = pg_catalog.format('schema "%s" already exists', taken),
      HINT = 'Rename or drop that schema first.';
  END IF;
  -- The grants at the end leave these as their owner has set them.
  PERFORM pg_catalog.set_config('gpugraph_update.old_functions',
    ARRAY(SELECT oid FROM pg_catalog.pg_proc
          WHERE pronamespace = 'gpugraph'::pg_catalog.regnamespace::pg_catalog.oid)::text, true);
END $$;

CREATE SCHEMA gpugraph_uuid;
COMMENT ON SCHEMA gpugraph_uuid IS 'the functions of gpugraph, for uuid keys';

CREATE SCHEMA gpugraph_text;
COMMENT ON SCHEMA gpugraph_text IS 'the functions of gpugraph, for text keys';
-- Tracking that logs the written rows, so that they can be merged into resident copies.

-- These let a bulk write skip its triggers, which must now see every row.
CREATE OR REPLACE FUNCTION note_change(oid) RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_note_change' LANGUAGE c STRICT;
COMMENT ON FUNCTION note_change IS 'internal: the condition of the tracking triggers of 0.1.0';
DROP FUNCTION note_change_support;
DROP TYPE noted_change CASCADE;
DROP FUNCTION noted_change_subscripts;

-- It has the symbol of note_change, so that a connection with the library of 0.1.0 can run it.
CREATE FUNCTION note_row(oid, tid) RETURNS boolean
  AS 'MODULE_PATHNAME', 'gpugraph_note_change' LANGUAGE c STRICT;
COMMENT ON FUNCTION note_row IS 'internal: notes a written row, as the condition of a tracking trigger';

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

COMMENT ON MATERIALIZED VIEW changes IS
  'internal: a row for each write through the triggers or library of 0.1.0; compacted automatically';

CREATE FUNCTION merge_counts()
  RETURNS TABLE (relation regclass, kind text, device text, merges bigint, merged_rows bigint,
    merge_ms float8)
  AS 'MODULE_PATHNAME', 'gpugraph_merge_counts' LANGUAGE c ROWS 10;
COMMENT ON FUNCTION merge_counts IS 'internal: the rows of the view merges';

CREATE VIEW merges AS
  SELECT copies.*, log_bytes
  FROM (SELECT pg_catalog.pg_total_relation_size('writes') + pg_catalog.pg_total_relation_size('changes')) logs (log_bytes)
  LEFT JOIN merge_counts() copies ON true;
COMMENT ON VIEW merges IS 'the merges into each resident copy since it was read, and the size of the logs';
GRANT SELECT ON merges TO PUBLIC;

-- Tracks what has become a partition of a tracked table. It is not in C, because it must work in a
-- connection that has the library of 0.1.0. It is SECURITY DEFINER so that whoever may add a
-- partition needs no right on this schema; it runs nothing that they wrote.
--
-- The catalog's statistics lag while many partitions are made, and a plan that scanned or joined it
-- would slow each one more. So every lookup is a scalar subquery, held to its index.
CREATE FUNCTION track_new_partitions() RETURNS event_trigger
  LANGUAGE plpgsql SECURITY DEFINER
  SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
  tracking oid := (SELECT p.oid FROM pg_proc p JOIN pg_extension e ON e.extnamespace = p.pronamespace
                   WHERE e.extname = 'gpugraph' AND p.proname = 'tracking_trigger' AND p.pronargs = 0);
  pending oid[];
  in_use oid[] := '{}';
  is_nested boolean := false;
  added record;
  tag text;
BEGIN
  -- A level at a time, from the catalog alone: pg_partition_tree would lock every partition.
  pending := ARRAY(SELECT objid FROM pg_event_trigger_ddl_commands() WHERE classid = 'pg_class'::regclass);
  IF NOT EXISTS (SELECT FROM pg_class WHERE oid = ANY (pending) AND (relispartition OR relkind = 'p')) THEN
    RETURN;
  END IF;
  -- The first level must be newly attached: a parallel restore alters partitions whose triggers it has
  -- yet to create.
  WHILE pending <> '{}' LOOP
    pending := ARRAY(
      SELECT id FROM (SELECT unnest(pending) UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = ANY (pending)) near (id)
      WHERE id <> ALL (in_use) AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = id)
        AND (SELECT count(*) = 0 FROM pg_trigger WHERE tgrelid = id AND tgfoid = tracking)
        AND (SELECT bool_or((SELECT count(*) > 0 FROM pg_trigger WHERE tgrelid = inhparent AND tgfoid = tracking AND tgtype = 32))
             FROM pg_inherits WHERE inhrelid = id AND NOT inhdetachpending AND (is_nested OR age(xmin) <= 0)));
    is_nested := true;
    FOR added IN SELECT oid::regclass AS name, relkind FROM pg_class WHERE oid = ANY (pending) LOOP
      tag := left(replace(gen_random_uuid()::text, '-', ''), 16);
      BEGIN
        EXECUTE format(CASE added.relkind WHEN 'p' THEN
          'CREATE TRIGGER gpugraph_parent_%2$s AFTER TRUNCATE ON %1$s WHEN (false) EXECUTE FUNCTION %3$s.tracking_trigger()'
        ELSE
          'CREATE TRIGGER gpugraph_new_%2$s AFTER INSERT OR UPDATE ON %1$s FOR EACH ROW
             WHEN (%3$s.note_row(new.tableoid, new.ctid)) EXECUTE FUNCTION %3$s.tracking_trigger();
           CREATE TRIGGER gpugraph_old_%2$s AFTER UPDATE OR DELETE ON %1$s FOR EACH ROW
             WHEN (%3$s.note_row(old.tableoid, old.ctid)) EXECUTE FUNCTION %3$s.tracking_trigger();
           ALTER TABLE %1$s ENABLE ALWAYS TRIGGER gpugraph_new_%2$s, ENABLE ALWAYS TRIGGER gpugraph_old_%2$s'
        END, added.name, tag, (SELECT pronamespace::regnamespace FROM pg_proc WHERE oid = tracking));
      EXCEPTION WHEN object_in_use THEN
        -- ATTACH PARTITION takes a table with an open cursor or deferred checks, but ALTER TABLE does not.
        RAISE WARNING 'partition % is in use, so it was not tracked', added.name
          USING HINT = 'Run gpugraph.track for its parent after this transaction.';
        in_use := in_use || added.name::oid;
      END;
    END LOOP;
  END LOOP;
END $$;
COMMENT ON FUNCTION track_new_partitions IS 'internal: tracks the new partitions of tracked tables';

CREATE EVENT TRIGGER gpugraph_track_new_partitions ON ddl_command_end
  WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE', 'CREATE SCHEMA') EXECUTE FUNCTION track_new_partitions();
ALTER EVENT TRIGGER gpugraph_track_new_partitions ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER gpugraph_track_new_partitions IS 'tracks the new partitions of tracked tables';
-- Whole mini-batches. Their lists are polymorphic, since each node type has its own type of key.

CREATE FUNCTION gpugraph.mini_batch(graph jsonb, input_type text, nodes anyarray,
    targets anycompatiblearray DEFAULT NULL::bigint[], times bigint[] DEFAULT NULL,
    time_unit text DEFAULT 'second', strategy text DEFAULT 'uniform', replace boolean DEFAULT false,
    disjoint boolean DEFAULT false, negatives float8 DEFAULT 0, triplets boolean DEFAULT false,
    exclude_labels boolean DEFAULT true, dtype text DEFAULT 'float32',
    with_keys boolean DEFAULT false, random_seed bigint DEFAULT NULL)
  RETURNS SETOF bytea
  AS 'MODULE_PATHNAME', 'gpugraph_mini_batch'
  LANGUAGE c VOLATILE COST 10000 ROWS 100 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.mini_batch IS
  'a mini-batch of any node and edge types, with features, as the pieces of a safetensors file';

CREATE FUNCTION gpugraph.lend_mini_batch(graph jsonb, input_type text, nodes anyarray,
    targets anycompatiblearray DEFAULT NULL::bigint[], times bigint[] DEFAULT NULL,
    time_unit text DEFAULT 'second', strategy text DEFAULT 'uniform', replace boolean DEFAULT false,
    disjoint boolean DEFAULT false, negatives float8 DEFAULT 0, triplets boolean DEFAULT false,
    exclude_labels boolean DEFAULT true, dtype text DEFAULT 'float32',
    with_keys boolean DEFAULT false, random_seed bigint DEFAULT NULL,
    OUT header bytea, OUT handle bytea)
  AS 'MODULE_PATHNAME', 'gpugraph_lend_mini_batch'
  LANGUAGE c VOLATILE COST 10000;
COMMENT ON FUNCTION gpugraph.lend_mini_batch IS
  'the same mini-batch, left in GPU memory that the client may map; needs a grant';
-- Samples in time, features and negatives. sample_at has an overload for each type of time, since a
-- polymorphic `since` could have no default.

CREATE FUNCTION gpugraph.sample_at(graph regclass, nodes bigint[], times bigint[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since bigint[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src bigint, dst bigint, weight float8, id bigint, "time" bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sample_at(regclass, bigint[], bigint[], bigint[], text, text,
    bigint[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph.sample_at(graph regclass, nodes bigint[], times timestamptz[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamptz[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src bigint, dst bigint, weight float8, id bigint, "time" timestamptz,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sample_at(regclass, bigint[], timestamptz[], bigint[], text, text,
    timestamptz[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph.sample_at(graph regclass, nodes bigint[], times timestamp[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamp[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src bigint, dst bigint, weight float8, id bigint, "time" timestamp,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sample_at(regclass, bigint[], timestamp[], bigint[], text, text,
    timestamp[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph.sample_at(graph regclass, nodes bigint[], times date[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since date[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src bigint, dst bigint, weight float8, id bigint, "time" date,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sample_at(regclass, bigint[], date[], bigint[], text, text,
    date[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph.gather(features regclass, nodes bigint[], dtype text DEFAULT 'float32')
  RETURNS bytea
  AS 'MODULE_PATHNAME', 'gpugraph_gather'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.gather IS 'the features of the listed nodes, as a little-endian matrix';

CREATE FUNCTION gpugraph.negative_sample(graph regclass, src bigint[], amount bigint DEFAULT 1,
    candidates regclass DEFAULT NULL, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src bigint, dst bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_negative_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.negative_sample IS
  'for each listed node, random nodes that it has no edge to';
-- Products of a graph with vectors and features.

CREATE OR REPLACE FUNCTION gpugraph.spmv(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node bigint, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spmv'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.spmv IS
  'for every node, the sum of weight times value over its neighbours';

CREATE OR REPLACE FUNCTION gpugraph.spmm(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1,
    dtype text DEFAULT 'float32')
  RETURNS TABLE (node bigint, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.spmm IS
  'for every node, the sum, mean, min, max or graph convolution of the features of its neighbours';

CREATE OR REPLACE FUNCTION gpugraph.spmm64(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1)
  RETURNS TABLE (node bigint, features float8[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm64'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.spmm64 IS
  'as spmm, in double precision';

CREATE FUNCTION gpugraph.neighbour_stats(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node bigint, count bigint, sum float8, mean float8, min float8, max float8)
  AS 'MODULE_PATHNAME', 'gpugraph_neighbour_stats'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.neighbour_stats IS
  'for every node, the count, sum, mean, min and max of the values of its distinct neighbours';

CREATE OR REPLACE FUNCTION gpugraph.sddmm(graph regclass, a regclass, b regclass,
    alpha float8 DEFAULT 1, beta float8 DEFAULT 0)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sddmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sddmm IS
  'for each pair, alpha times the dot product of a[src] and b[dst], plus beta times its weight';
-- Features of links and nodes.

CREATE OR REPLACE FUNCTION gpugraph.similarity(graph regclass, src bigint[], dst bigint[])
  RETURNS TABLE (src bigint, dst bigint, common bigint, jaccard float8, adamic_adar float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similarity'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.similarity IS
  'common neighbours, Jaccard and Adamic-Adar scores for each listed pair';

CREATE OR REPLACE FUNCTION gpugraph.similar_nodes(graph regclass, nodes bigint[],
    top bigint DEFAULT 10, metric text DEFAULT 'common')
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similar_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.similar_nodes IS
  'for each listed node, the best-scoring nodes that are two steps away but not neighbours';

CREATE OR REPLACE FUNCTION gpugraph.triangles(graph regclass)
  RETURNS TABLE (node bigint, triangles bigint, clustering float8)
  AS 'MODULE_PATHNAME', 'gpugraph_triangles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.triangles IS
  'for every node, its triangles and its clustering coefficient';

CREATE OR REPLACE FUNCTION gpugraph.components(graph regclass)
  RETURNS TABLE (node bigint, component bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.components IS
  'for every node, the smallest node that it is connected to, in any direction';

CREATE OR REPLACE FUNCTION gpugraph.pagerank(graph regclass, damping float8 DEFAULT 0.85,
    tolerance float8 DEFAULT 1e-9, max_iterations bigint DEFAULT 200,
    weighted boolean DEFAULT false, personalize bigint[] DEFAULT NULL)
  RETURNS TABLE (node bigint, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_pagerank'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.pagerank IS
  'the PageRank of every node, optionally weighted or personalized';
-- Listing a graph or a part of it.

CREATE OR REPLACE FUNCTION gpugraph.nodes(graph regclass)
  RETURNS TABLE (node bigint, idx bigint, out_degree bigint, in_degree bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.nodes IS
  'every node with its number and degrees, ascending';

CREATE OR REPLACE FUNCTION gpugraph.edges(graph regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_edges'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.edges IS
  'every edge with the numbers of its ends';

CREATE OR REPLACE FUNCTION gpugraph.subgraph(graph regclass, nodes bigint[])
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.subgraph IS
  'the edges with both ends in the list, numbered as the list is';

CREATE OR REPLACE FUNCTION gpugraph.bipartite_subgraph(graph regclass, src_nodes bigint[],
    dst_nodes bigint[])
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_bipartite_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.bipartite_subgraph IS
  'the edges from one list to the other, each list numbered on its own';

CREATE OR REPLACE FUNCTION gpugraph.array_subgraph(src bigint[], dst bigint[], nodes bigint[])
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_subgraph'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.array_subgraph IS
  'as subgraph, for edges given as two arrays; id is the position from 0';

CREATE OR REPLACE FUNCTION gpugraph.csr(graph regclass, OUT nodes bigint[], OUT indptr bigint[],
    OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.csr IS
  'the graph as one row of CSR arrays, as SciPy and PyTorch take them';

CREATE OR REPLACE FUNCTION gpugraph.subgraph_csr(graph regclass, nodes bigint[], OUT nodes bigint[],
    OUT indptr bigint[], OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.subgraph_csr IS
  'the induced subgraph as one row of CSR arrays';
-- Maps of keys to numbers.

CREATE OR REPLACE FUNCTION gpugraph.renumber(map regclass)
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_renumber'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.renumber IS
  'the keys of a map or graph with their numbers from 0, by idx';

CREATE OR REPLACE FUNCTION gpugraph.array_renumber(keys bigint[], sorted boolean DEFAULT false)
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_renumber'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.array_renumber IS
  'the distinct keys of a list, numbered from 0 by first occurrence, or ascending if sorted';

CREATE OR REPLACE FUNCTION gpugraph.remap(map regclass, queries bigint[])
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_remap'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.remap IS
  'a row for each query with its number in the map, or NULL';

CREATE OR REPLACE FUNCTION gpugraph.array_remap(keys bigint[], queries bigint[],
    sorted boolean DEFAULT false)
  RETURNS TABLE (key bigint, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_remap'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.array_remap IS
  'a row for each query with its number in the list of keys, or NULL';

CREATE OR REPLACE FUNCTION gpugraph.lookup(map regclass, queries bigint[],
    missing bigint DEFAULT NULL)
  RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'gpugraph_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.lookup IS
  'the number of each query in the map, as one array, with missing for absent ones';

CREATE OR REPLACE FUNCTION gpugraph.reverse_lookup(map regclass, idx bigint[])
  RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'gpugraph_reverse_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.reverse_lookup IS
  'the key that has each number in the map, as one array';

CREATE OR REPLACE FUNCTION gpugraph.count_keys(map regclass, top bigint DEFAULT NULL)
  RETURNS TABLE (key bigint, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_count_keys'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.count_keys IS
  'exact counts of the keys of a map or the edge ends of a graph, most frequent first';

CREATE OR REPLACE FUNCTION gpugraph.array_count_keys(keys bigint[], top bigint DEFAULT NULL)
  RETURNS TABLE (key bigint, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_count_keys'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.array_count_keys IS
  'exact counts of the keys in a list, most frequent first';
-- Walking outwards from listed nodes.

CREATE OR REPLACE FUNCTION gpugraph.k_hop(graph regclass, nodes bigint[], hops bigint,
    direction text DEFAULT 'out')
  RETURNS TABLE (node bigint, hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_k_hop'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.k_hop IS
  'the nodes within that many steps of the list, with their fewest steps';

CREATE OR REPLACE FUNCTION gpugraph.sample(graph regclass, nodes bigint[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL)
  RETURNS TABLE (src bigint, dst bigint, weight float8, id bigint, src_idx bigint, dst_idx bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sample IS
  'a neighbourhood sample, drawing fanouts[h] edges for each new node at hop h';

CREATE OR REPLACE FUNCTION gpugraph.sample_batch(graph regclass, nodes bigint[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL, OUT nodes bigint[], OUT src_idx bigint[], OUT dst_idx bigint[],
    OUT weights float8[], OUT ids bigint[], OUT nodes_per_hop bigint[], OUT edges_per_hop bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_sample_batch'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sample_batch IS
  'the same sample as one row of arrays: a mini-batch for a GNN';
-- Distances, shortest paths, cycles and random walks.

CREATE OR REPLACE FUNCTION gpugraph.distances(graph regclass, nodes bigint[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL,
    per_start boolean DEFAULT false, max_degree bigint DEFAULT NULL)
  RETURNS TABLE (start bigint, node bigint, distance float8, parent bigint, id bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_distances'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.distances IS
  'each node within reach of the list, with its distance and the last step of its shortest path';

CREATE OR REPLACE FUNCTION gpugraph.shortest_paths(graph regclass, src bigint[], dst bigint[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL)
  RETURNS TABLE (pair bigint, src bigint, dst bigint, step bigint, node bigint, id bigint,
    distance float8)
  AS 'MODULE_PATHNAME', 'gpugraph_shortest_paths'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.shortest_paths IS
  'the steps of one shortest path for each position of the two lists';

CREATE OR REPLACE FUNCTION gpugraph.cycles(graph regclass, nodes bigint[], max_length bigint,
    top bigint DEFAULT 1000)
  RETURNS TABLE (start bigint, nodes bigint[], ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_cycles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.cycles IS
  'the shortest simple directed cycles through each listed node';

CREATE OR REPLACE FUNCTION gpugraph.random_walks(graph regclass, nodes bigint[], length bigint,
    direction text DEFAULT 'out', weighted boolean DEFAULT false, p float8 DEFAULT 1,
    q float8 DEFAULT 1, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (walk bigint, nodes bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_random_walks'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.random_walks IS
  'a random walk from each element of the list, with node2vec''s p and q';
-- Sparse matrices.

CREATE OR REPLACE FUNCTION gpugraph.sparse_coalesce(a regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_coalesce'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sparse_coalesce IS
  'each pair of the matrix once, with repeats summed';

CREATE OR REPLACE FUNCTION gpugraph.sparse_mul(a regclass, b regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mul'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sparse_mul IS
  'the pairs in both matrices, with the product';

CREATE OR REPLACE FUNCTION gpugraph.sparse_mask(a regclass, mask regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mask'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sparse_mask IS
  'each pair of the mask, with its value in the matrix or 0';

CREATE OR REPLACE FUNCTION gpugraph.sparse_add(a regclass, b regclass)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_add'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.sparse_add IS
  'the pairs in either matrix, with the sum';

CREATE OR REPLACE FUNCTION gpugraph.spgemm(a regclass, b regclass, mask regclass DEFAULT NULL)
  RETURNS TABLE (src bigint, dst bigint, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spgemm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.spgemm IS
  'the matrix product, or only its entries on the pairs of the mask';
-- The structure of a whole graph: its groups, its order and its central nodes.

CREATE OR REPLACE FUNCTION gpugraph.communities(graph regclass, resolution float8 DEFAULT 1,
    weighted boolean DEFAULT false, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node bigint, community bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_communities'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.communities IS
  'for every node, the smallest node of its community, by the Leiden method';

CREATE OR REPLACE FUNCTION gpugraph.label_propagation(graph regclass, iterations bigint DEFAULT 10)
  RETURNS TABLE (node bigint, community bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_label_propagation'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.label_propagation IS
  'for every node, its label after repeatedly taking the most frequent among its neighbours';

CREATE OR REPLACE FUNCTION gpugraph.strong_components(graph regclass)
  RETURNS TABLE (node bigint, component bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_strong_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.strong_components IS
  'for every node, the smallest node that it both reaches and is reached by';

CREATE OR REPLACE FUNCTION gpugraph.topological_order(graph regclass)
  RETURNS TABLE (node bigint, level bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_topological_order'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.topological_order IS
  'every node by the longest path that ends at it, which is NULL on or after a cycle';

CREATE OR REPLACE FUNCTION gpugraph.core_numbers(graph regclass)
  RETURNS TABLE (node bigint, core bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_core_numbers'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.core_numbers IS
  'for every node, the largest k for which it is in a subgraph whose degrees are all at least k';

CREATE OR REPLACE FUNCTION gpugraph.betweenness(graph regclass, direction text DEFAULT 'out',
    nodes bigint[] DEFAULT NULL, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node bigint, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_betweenness'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.betweenness IS
  'for every node, its share of the shortest paths between others, exactly or from a sample';

CREATE OR REPLACE FUNCTION gpugraph.node_features(graph regclass)
  RETURNS TABLE (node bigint, out_degree bigint, in_degree bigint, out_weight float8,
    in_weight float8, pagerank float8, component bigint, strong_component bigint, core bigint,
    triangles bigint, clustering float8, community bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_node_features'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph.node_features IS
  'the usual features of every node at once; only the columns that the query uses are computed';
-- Samples in time, features and negatives. sample_at has an overload for each type of time, since a
-- polymorphic `since` could have no default.

CREATE FUNCTION gpugraph_uuid.sample_at(graph regclass, nodes uuid[], times bigint[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since bigint[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src uuid, dst uuid, weight float8, id bigint, "time" bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sample_at(regclass, uuid[], bigint[], bigint[], text, text,
    bigint[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_uuid.sample_at(graph regclass, nodes uuid[], times timestamptz[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamptz[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src uuid, dst uuid, weight float8, id bigint, "time" timestamptz,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sample_at(regclass, uuid[], timestamptz[], bigint[], text, text,
    timestamptz[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_uuid.sample_at(graph regclass, nodes uuid[], times timestamp[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamp[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src uuid, dst uuid, weight float8, id bigint, "time" timestamp,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sample_at(regclass, uuid[], timestamp[], bigint[], text, text,
    timestamp[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_uuid.sample_at(graph regclass, nodes uuid[], times date[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since date[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src uuid, dst uuid, weight float8, id bigint, "time" date,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sample_at(regclass, uuid[], date[], bigint[], text, text,
    date[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_uuid.gather(features regclass, nodes uuid[], dtype text DEFAULT 'float32')
  RETURNS bytea
  AS 'MODULE_PATHNAME', 'gpugraph_gather'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.gather IS 'the features of the listed nodes, as a little-endian matrix';

CREATE FUNCTION gpugraph_uuid.negative_sample(graph regclass, src uuid[], amount bigint DEFAULT 1,
    candidates regclass DEFAULT NULL, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src uuid, dst uuid)
  AS 'MODULE_PATHNAME', 'gpugraph_negative_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.negative_sample IS
  'for each listed node, random nodes that it has no edge to';
-- Products of a graph with vectors and features.

CREATE OR REPLACE FUNCTION gpugraph_uuid.spmv(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node uuid, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spmv'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.spmv IS
  'for every node, the sum of weight times value over its neighbours';

CREATE OR REPLACE FUNCTION gpugraph_uuid.spmm(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1,
    dtype text DEFAULT 'float32')
  RETURNS TABLE (node uuid, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.spmm IS
  'for every node, the sum, mean, min, max or graph convolution of the features of its neighbours';

CREATE OR REPLACE FUNCTION gpugraph_uuid.spmm64(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1)
  RETURNS TABLE (node uuid, features float8[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm64'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.spmm64 IS
  'as spmm, in double precision';

CREATE FUNCTION gpugraph_uuid.neighbour_stats(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node uuid, count bigint, sum float8, mean float8, min float8, max float8)
  AS 'MODULE_PATHNAME', 'gpugraph_neighbour_stats'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.neighbour_stats IS
  'for every node, the count, sum, mean, min and max of the values of its distinct neighbours';

CREATE OR REPLACE FUNCTION gpugraph_uuid.sddmm(graph regclass, a regclass, b regclass,
    alpha float8 DEFAULT 1, beta float8 DEFAULT 0)
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sddmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sddmm IS
  'for each pair, alpha times the dot product of a[src] and b[dst], plus beta times its weight';
-- Features of links and nodes.

CREATE OR REPLACE FUNCTION gpugraph_uuid.similarity(graph regclass, src uuid[], dst uuid[])
  RETURNS TABLE (src uuid, dst uuid, common bigint, jaccard float8, adamic_adar float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similarity'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.similarity IS
  'common neighbours, Jaccard and Adamic-Adar scores for each listed pair';

CREATE OR REPLACE FUNCTION gpugraph_uuid.similar_nodes(graph regclass, nodes uuid[],
    top bigint DEFAULT 10, metric text DEFAULT 'common')
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similar_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.similar_nodes IS
  'for each listed node, the best-scoring nodes that are two steps away but not neighbours';

CREATE OR REPLACE FUNCTION gpugraph_uuid.triangles(graph regclass)
  RETURNS TABLE (node uuid, triangles bigint, clustering float8)
  AS 'MODULE_PATHNAME', 'gpugraph_triangles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.triangles IS
  'for every node, its triangles and its clustering coefficient';

CREATE OR REPLACE FUNCTION gpugraph_uuid.components(graph regclass)
  RETURNS TABLE (node uuid, component uuid)
  AS 'MODULE_PATHNAME', 'gpugraph_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.components IS
  'for every node, the smallest node that it is connected to, in any direction';

CREATE OR REPLACE FUNCTION gpugraph_uuid.pagerank(graph regclass, damping float8 DEFAULT 0.85,
    tolerance float8 DEFAULT 1e-9, max_iterations bigint DEFAULT 200,
    weighted boolean DEFAULT false, personalize uuid[] DEFAULT NULL)
  RETURNS TABLE (node uuid, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_pagerank'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.pagerank IS
  'the PageRank of every node, optionally weighted or personalized';
-- Listing a graph or a part of it.

CREATE OR REPLACE FUNCTION gpugraph_uuid.nodes(graph regclass)
  RETURNS TABLE (node uuid, idx bigint, out_degree bigint, in_degree bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.nodes IS
  'every node with its number and degrees, ascending';

CREATE OR REPLACE FUNCTION gpugraph_uuid.edges(graph regclass)
  RETURNS TABLE (src uuid, dst uuid, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_edges'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.edges IS
  'every edge with the numbers of its ends';

CREATE OR REPLACE FUNCTION gpugraph_uuid.subgraph(graph regclass, nodes uuid[])
  RETURNS TABLE (src uuid, dst uuid, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.subgraph IS
  'the edges with both ends in the list, numbered as the list is';

CREATE OR REPLACE FUNCTION gpugraph_uuid.bipartite_subgraph(graph regclass, src_nodes uuid[],
    dst_nodes uuid[])
  RETURNS TABLE (src uuid, dst uuid, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_bipartite_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.bipartite_subgraph IS
  'the edges from one list to the other, each list numbered on its own';

CREATE OR REPLACE FUNCTION gpugraph_uuid.array_subgraph(src uuid[], dst uuid[], nodes uuid[])
  RETURNS TABLE (src uuid, dst uuid, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_subgraph'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.array_subgraph IS
  'as subgraph, for edges given as two arrays; id is the position from 0';

CREATE OR REPLACE FUNCTION gpugraph_uuid.csr(graph regclass, OUT nodes uuid[], OUT indptr bigint[],
    OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.csr IS
  'the graph as one row of CSR arrays, as SciPy and PyTorch take them';

CREATE OR REPLACE FUNCTION gpugraph_uuid.subgraph_csr(graph regclass, nodes uuid[], OUT nodes uuid[],
    OUT indptr bigint[], OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.subgraph_csr IS
  'the induced subgraph as one row of CSR arrays';
-- Maps of keys to numbers.

CREATE OR REPLACE FUNCTION gpugraph_uuid.renumber(map regclass)
  RETURNS TABLE (key uuid, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_renumber'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.renumber IS
  'the keys of a map or graph with their numbers from 0, by idx';

CREATE OR REPLACE FUNCTION gpugraph_uuid.array_renumber(keys uuid[], sorted boolean DEFAULT false)
  RETURNS TABLE (key uuid, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_renumber'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.array_renumber IS
  'the distinct keys of a list, numbered from 0 by first occurrence, or ascending if sorted';

CREATE OR REPLACE FUNCTION gpugraph_uuid.remap(map regclass, queries uuid[])
  RETURNS TABLE (key uuid, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_remap'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.remap IS
  'a row for each query with its number in the map, or NULL';

CREATE OR REPLACE FUNCTION gpugraph_uuid.array_remap(keys uuid[], queries uuid[],
    sorted boolean DEFAULT false)
  RETURNS TABLE (key uuid, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_remap'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.array_remap IS
  'a row for each query with its number in the list of keys, or NULL';

CREATE OR REPLACE FUNCTION gpugraph_uuid.lookup(map regclass, queries uuid[],
    missing bigint DEFAULT NULL)
  RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'gpugraph_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.lookup IS
  'the number of each query in the map, as one array, with missing for absent ones';

CREATE OR REPLACE FUNCTION gpugraph_uuid.reverse_lookup(map regclass, idx bigint[])
  RETURNS uuid[]
  AS 'MODULE_PATHNAME', 'gpugraph_reverse_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.reverse_lookup IS
  'the key that has each number in the map, as one array';

CREATE OR REPLACE FUNCTION gpugraph_uuid.count_keys(map regclass, top bigint DEFAULT NULL)
  RETURNS TABLE (key uuid, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_count_keys'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.count_keys IS
  'exact counts of the keys of a map or the edge ends of a graph, most frequent first';

CREATE OR REPLACE FUNCTION gpugraph_uuid.array_count_keys(keys uuid[], top bigint DEFAULT NULL)
  RETURNS TABLE (key uuid, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_count_keys'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.array_count_keys IS
  'exact counts of the keys in a list, most frequent first';
-- Walking outwards from listed nodes.

CREATE OR REPLACE FUNCTION gpugraph_uuid.k_hop(graph regclass, nodes uuid[], hops bigint,
    direction text DEFAULT 'out')
  RETURNS TABLE (node uuid, hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_k_hop'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.k_hop IS
  'the nodes within that many steps of the list, with their fewest steps';

CREATE OR REPLACE FUNCTION gpugraph_uuid.sample(graph regclass, nodes uuid[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL)
  RETURNS TABLE (src uuid, dst uuid, weight float8, id bigint, src_idx bigint, dst_idx bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sample IS
  'a neighbourhood sample, drawing fanouts[h] edges for each new node at hop h';

CREATE OR REPLACE FUNCTION gpugraph_uuid.sample_batch(graph regclass, nodes uuid[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL, OUT nodes uuid[], OUT src_idx bigint[], OUT dst_idx bigint[],
    OUT weights float8[], OUT ids bigint[], OUT nodes_per_hop bigint[], OUT edges_per_hop bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_sample_batch'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sample_batch IS
  'the same sample as one row of arrays: a mini-batch for a GNN';
-- Distances, shortest paths, cycles and random walks.

CREATE OR REPLACE FUNCTION gpugraph_uuid.distances(graph regclass, nodes uuid[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL,
    per_start boolean DEFAULT false, max_degree bigint DEFAULT NULL)
  RETURNS TABLE (start uuid, node uuid, distance float8, parent uuid, id bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_distances'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.distances IS
  'each node within reach of the list, with its distance and the last step of its shortest path';

CREATE OR REPLACE FUNCTION gpugraph_uuid.shortest_paths(graph regclass, src uuid[], dst uuid[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL)
  RETURNS TABLE (pair bigint, src uuid, dst uuid, step bigint, node uuid, id bigint,
    distance float8)
  AS 'MODULE_PATHNAME', 'gpugraph_shortest_paths'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.shortest_paths IS
  'the steps of one shortest path for each position of the two lists';

CREATE OR REPLACE FUNCTION gpugraph_uuid.cycles(graph regclass, nodes uuid[], max_length bigint,
    top bigint DEFAULT 1000)
  RETURNS TABLE (start uuid, nodes uuid[], ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_cycles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.cycles IS
  'the shortest simple directed cycles through each listed node';

CREATE OR REPLACE FUNCTION gpugraph_uuid.random_walks(graph regclass, nodes uuid[], length bigint,
    direction text DEFAULT 'out', weighted boolean DEFAULT false, p float8 DEFAULT 1,
    q float8 DEFAULT 1, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (walk bigint, nodes uuid[])
  AS 'MODULE_PATHNAME', 'gpugraph_random_walks'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.random_walks IS
  'a random walk from each element of the list, with node2vec''s p and q';
-- Sparse matrices.

CREATE OR REPLACE FUNCTION gpugraph_uuid.sparse_coalesce(a regclass)
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_coalesce'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sparse_coalesce IS
  'each pair of the matrix once, with repeats summed';

CREATE OR REPLACE FUNCTION gpugraph_uuid.sparse_mul(a regclass, b regclass)
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mul'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sparse_mul IS
  'the pairs in both matrices, with the product';

CREATE OR REPLACE FUNCTION gpugraph_uuid.sparse_mask(a regclass, mask regclass)
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mask'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sparse_mask IS
  'each pair of the mask, with its value in the matrix or 0';

CREATE OR REPLACE FUNCTION gpugraph_uuid.sparse_add(a regclass, b regclass)
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_add'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.sparse_add IS
  'the pairs in either matrix, with the sum';

CREATE OR REPLACE FUNCTION gpugraph_uuid.spgemm(a regclass, b regclass, mask regclass DEFAULT NULL)
  RETURNS TABLE (src uuid, dst uuid, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spgemm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.spgemm IS
  'the matrix product, or only its entries on the pairs of the mask';
-- The structure of a whole graph: its groups, its order and its central nodes.

CREATE OR REPLACE FUNCTION gpugraph_uuid.communities(graph regclass, resolution float8 DEFAULT 1,
    weighted boolean DEFAULT false, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node uuid, community uuid)
  AS 'MODULE_PATHNAME', 'gpugraph_communities'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.communities IS
  'for every node, the smallest node of its community, by the Leiden method';

CREATE OR REPLACE FUNCTION gpugraph_uuid.label_propagation(graph regclass, iterations bigint DEFAULT 10)
  RETURNS TABLE (node uuid, community uuid)
  AS 'MODULE_PATHNAME', 'gpugraph_label_propagation'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.label_propagation IS
  'for every node, its label after repeatedly taking the most frequent among its neighbours';

CREATE OR REPLACE FUNCTION gpugraph_uuid.strong_components(graph regclass)
  RETURNS TABLE (node uuid, component uuid)
  AS 'MODULE_PATHNAME', 'gpugraph_strong_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.strong_components IS
  'for every node, the smallest node that it both reaches and is reached by';

CREATE OR REPLACE FUNCTION gpugraph_uuid.topological_order(graph regclass)
  RETURNS TABLE (node uuid, level bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_topological_order'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.topological_order IS
  'every node by the longest path that ends at it, which is NULL on or after a cycle';

CREATE OR REPLACE FUNCTION gpugraph_uuid.core_numbers(graph regclass)
  RETURNS TABLE (node uuid, core bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_core_numbers'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.core_numbers IS
  'for every node, the largest k for which it is in a subgraph whose degrees are all at least k';

CREATE OR REPLACE FUNCTION gpugraph_uuid.betweenness(graph regclass, direction text DEFAULT 'out',
    nodes uuid[] DEFAULT NULL, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node uuid, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_betweenness'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.betweenness IS
  'for every node, its share of the shortest paths between others, exactly or from a sample';

CREATE OR REPLACE FUNCTION gpugraph_uuid.node_features(graph regclass)
  RETURNS TABLE (node uuid, out_degree bigint, in_degree bigint, out_weight float8,
    in_weight float8, pagerank float8, component uuid, strong_component uuid, core bigint,
    triangles bigint, clustering float8, community uuid)
  AS 'MODULE_PATHNAME', 'gpugraph_node_features'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_uuid.node_features IS
  'the usual features of every node at once; only the columns that the query uses are computed';
-- Samples in time, features and negatives. sample_at has an overload for each type of time, since a
-- polymorphic `since` could have no default.

CREATE FUNCTION gpugraph_text.sample_at(graph regclass, nodes text[], times bigint[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since bigint[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src text, dst text, weight float8, id bigint, "time" bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sample_at(regclass, text[], bigint[], bigint[], text, text,
    bigint[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_text.sample_at(graph regclass, nodes text[], times timestamptz[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamptz[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src text, dst text, weight float8, id bigint, "time" timestamptz,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sample_at(regclass, text[], timestamptz[], bigint[], text, text,
    timestamptz[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_text.sample_at(graph regclass, nodes text[], times timestamp[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamp[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src text, dst text, weight float8, id bigint, "time" timestamp,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sample_at(regclass, text[], timestamp[], bigint[], text, text,
    timestamp[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_text.sample_at(graph regclass, nodes text[], times date[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since date[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src text, dst text, weight float8, id bigint, "time" date,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sample_at(regclass, text[], date[], bigint[], text, text,
    date[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE FUNCTION gpugraph_text.gather(features regclass, nodes text[], dtype text DEFAULT 'float32')
  RETURNS bytea
  AS 'MODULE_PATHNAME', 'gpugraph_gather'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.gather IS 'the features of the listed nodes, as a little-endian matrix';

CREATE FUNCTION gpugraph_text.negative_sample(graph regclass, src text[], amount bigint DEFAULT 1,
    candidates regclass DEFAULT NULL, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src text, dst text)
  AS 'MODULE_PATHNAME', 'gpugraph_negative_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.negative_sample IS
  'for each listed node, random nodes that it has no edge to';
-- Products of a graph with vectors and features.

CREATE OR REPLACE FUNCTION gpugraph_text.spmv(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node text, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spmv'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.spmv IS
  'for every node, the sum of weight times value over its neighbours';

CREATE OR REPLACE FUNCTION gpugraph_text.spmm(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1,
    dtype text DEFAULT 'float32')
  RETURNS TABLE (node text, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.spmm IS
  'for every node, the sum, mean, min, max or graph convolution of the features of its neighbours';

CREATE OR REPLACE FUNCTION gpugraph_text.spmm64(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1)
  RETURNS TABLE (node text, features float8[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm64'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.spmm64 IS
  'as spmm, in double precision';

CREATE FUNCTION gpugraph_text.neighbour_stats(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node text, count bigint, sum float8, mean float8, min float8, max float8)
  AS 'MODULE_PATHNAME', 'gpugraph_neighbour_stats'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.neighbour_stats IS
  'for every node, the count, sum, mean, min and max of the values of its distinct neighbours';

CREATE OR REPLACE FUNCTION gpugraph_text.sddmm(graph regclass, a regclass, b regclass,
    alpha float8 DEFAULT 1, beta float8 DEFAULT 0)
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sddmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sddmm IS
  'for each pair, alpha times the dot product of a[src] and b[dst], plus beta times its weight';
-- Features of links and nodes.

CREATE OR REPLACE FUNCTION gpugraph_text.similarity(graph regclass, src text[], dst text[])
  RETURNS TABLE (src text, dst text, common bigint, jaccard float8, adamic_adar float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similarity'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.similarity IS
  'common neighbours, Jaccard and Adamic-Adar scores for each listed pair';

CREATE OR REPLACE FUNCTION gpugraph_text.similar_nodes(graph regclass, nodes text[],
    top bigint DEFAULT 10, metric text DEFAULT 'common')
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_similar_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.similar_nodes IS
  'for each listed node, the best-scoring nodes that are two steps away but not neighbours';

CREATE OR REPLACE FUNCTION gpugraph_text.triangles(graph regclass)
  RETURNS TABLE (node text, triangles bigint, clustering float8)
  AS 'MODULE_PATHNAME', 'gpugraph_triangles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.triangles IS
  'for every node, its triangles and its clustering coefficient';

CREATE OR REPLACE FUNCTION gpugraph_text.components(graph regclass)
  RETURNS TABLE (node text, component text)
  AS 'MODULE_PATHNAME', 'gpugraph_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.components IS
  'for every node, the smallest node that it is connected to, in any direction';

CREATE OR REPLACE FUNCTION gpugraph_text.pagerank(graph regclass, damping float8 DEFAULT 0.85,
    tolerance float8 DEFAULT 1e-9, max_iterations bigint DEFAULT 200,
    weighted boolean DEFAULT false, personalize text[] DEFAULT NULL)
  RETURNS TABLE (node text, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_pagerank'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.pagerank IS
  'the PageRank of every node, optionally weighted or personalized';
-- Listing a graph or a part of it.

CREATE OR REPLACE FUNCTION gpugraph_text.nodes(graph regclass)
  RETURNS TABLE (node text, idx bigint, out_degree bigint, in_degree bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_nodes'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.nodes IS
  'every node with its number and degrees, ascending';

CREATE OR REPLACE FUNCTION gpugraph_text.edges(graph regclass)
  RETURNS TABLE (src text, dst text, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_edges'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.edges IS
  'every edge with the numbers of its ends';

CREATE OR REPLACE FUNCTION gpugraph_text.subgraph(graph regclass, nodes text[])
  RETURNS TABLE (src text, dst text, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.subgraph IS
  'the edges with both ends in the list, numbered as the list is';

CREATE OR REPLACE FUNCTION gpugraph_text.bipartite_subgraph(graph regclass, src_nodes text[],
    dst_nodes text[])
  RETURNS TABLE (src text, dst text, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_bipartite_subgraph'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.bipartite_subgraph IS
  'the edges from one list to the other, each list numbered on its own';

CREATE OR REPLACE FUNCTION gpugraph_text.array_subgraph(src text[], dst text[], nodes text[])
  RETURNS TABLE (src text, dst text, weight float8, id bigint, src_idx bigint, dst_idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_subgraph'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.array_subgraph IS
  'as subgraph, for edges given as two arrays; id is the position from 0';

CREATE OR REPLACE FUNCTION gpugraph_text.csr(graph regclass, OUT nodes text[], OUT indptr bigint[],
    OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.csr IS
  'the graph as one row of CSR arrays, as SciPy and PyTorch take them';

CREATE OR REPLACE FUNCTION gpugraph_text.subgraph_csr(graph regclass, nodes text[], OUT nodes text[],
    OUT indptr bigint[], OUT indices bigint[], OUT weights float8[], OUT ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_subgraph_csr'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.subgraph_csr IS
  'the induced subgraph as one row of CSR arrays';
-- Maps of keys to numbers.

CREATE OR REPLACE FUNCTION gpugraph_text.renumber(map regclass)
  RETURNS TABLE (key text, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_renumber'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.renumber IS
  'the keys of a map or graph with their numbers from 0, by idx';

CREATE OR REPLACE FUNCTION gpugraph_text.array_renumber(keys text[], sorted boolean DEFAULT false)
  RETURNS TABLE (key text, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_renumber'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.array_renumber IS
  'the distinct keys of a list, numbered from 0 by first occurrence, or ascending if sorted';

CREATE OR REPLACE FUNCTION gpugraph_text.remap(map regclass, queries text[])
  RETURNS TABLE (key text, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_remap'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.remap IS
  'a row for each query with its number in the map, or NULL';

CREATE OR REPLACE FUNCTION gpugraph_text.array_remap(keys text[], queries text[],
    sorted boolean DEFAULT false)
  RETURNS TABLE (key text, idx bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_remap'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.array_remap IS
  'a row for each query with its number in the list of keys, or NULL';

CREATE OR REPLACE FUNCTION gpugraph_text.lookup(map regclass, queries text[],
    missing bigint DEFAULT NULL)
  RETURNS bigint[]
  AS 'MODULE_PATHNAME', 'gpugraph_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.lookup IS
  'the number of each query in the map, as one array, with missing for absent ones';

CREATE OR REPLACE FUNCTION gpugraph_text.reverse_lookup(map regclass, idx bigint[])
  RETURNS text[]
  AS 'MODULE_PATHNAME', 'gpugraph_reverse_lookup'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.reverse_lookup IS
  'the key that has each number in the map, as one array';

CREATE OR REPLACE FUNCTION gpugraph_text.count_keys(map regclass, top bigint DEFAULT NULL)
  RETURNS TABLE (key text, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_count_keys'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.count_keys IS
  'exact counts of the keys of a map or the edge ends of a graph, most frequent first';

CREATE OR REPLACE FUNCTION gpugraph_text.array_count_keys(keys text[], top bigint DEFAULT NULL)
  RETURNS TABLE (key text, count bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_array_count_keys'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.array_count_keys IS
  'exact counts of the keys in a list, most frequent first';
-- Walking outwards from listed nodes.

CREATE OR REPLACE FUNCTION gpugraph_text.k_hop(graph regclass, nodes text[], hops bigint,
    direction text DEFAULT 'out')
  RETURNS TABLE (node text, hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_k_hop'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.k_hop IS
  'the nodes within that many steps of the list, with their fewest steps';

CREATE OR REPLACE FUNCTION gpugraph_text.sample(graph regclass, nodes text[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL)
  RETURNS TABLE (src text, dst text, weight float8, id bigint, src_idx bigint, dst_idx bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sample IS
  'a neighbourhood sample, drawing fanouts[h] edges for each new node at hop h';

CREATE OR REPLACE FUNCTION gpugraph_text.sample_batch(graph regclass, nodes text[], fanouts bigint[],
    direction text DEFAULT 'in', replace boolean DEFAULT false, weighted boolean DEFAULT false,
    random_seed bigint DEFAULT NULL, OUT nodes text[], OUT src_idx bigint[], OUT dst_idx bigint[],
    OUT weights float8[], OUT ids bigint[], OUT nodes_per_hop bigint[], OUT edges_per_hop bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_sample_batch'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sample_batch IS
  'the same sample as one row of arrays: a mini-batch for a GNN';
-- Distances, shortest paths, cycles and random walks.

CREATE OR REPLACE FUNCTION gpugraph_text.distances(graph regclass, nodes text[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL,
    per_start boolean DEFAULT false, max_degree bigint DEFAULT NULL)
  RETURNS TABLE (start text, node text, distance float8, parent text, id bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_distances'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.distances IS
  'each node within reach of the list, with its distance and the last step of its shortest path';

CREATE OR REPLACE FUNCTION gpugraph_text.shortest_paths(graph regclass, src text[], dst text[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL)
  RETURNS TABLE (pair bigint, src text, dst text, step bigint, node text, id bigint,
    distance float8)
  AS 'MODULE_PATHNAME', 'gpugraph_shortest_paths'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.shortest_paths IS
  'the steps of one shortest path for each position of the two lists';

CREATE OR REPLACE FUNCTION gpugraph_text.cycles(graph regclass, nodes text[], max_length bigint,
    top bigint DEFAULT 1000)
  RETURNS TABLE (start text, nodes text[], ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_cycles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.cycles IS
  'the shortest simple directed cycles through each listed node';

CREATE OR REPLACE FUNCTION gpugraph_text.random_walks(graph regclass, nodes text[], length bigint,
    direction text DEFAULT 'out', weighted boolean DEFAULT false, p float8 DEFAULT 1,
    q float8 DEFAULT 1, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (walk bigint, nodes text[])
  AS 'MODULE_PATHNAME', 'gpugraph_random_walks'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.random_walks IS
  'a random walk from each element of the list, with node2vec''s p and q';
-- Sparse matrices.

CREATE OR REPLACE FUNCTION gpugraph_text.sparse_coalesce(a regclass)
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_coalesce'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sparse_coalesce IS
  'each pair of the matrix once, with repeats summed';

CREATE OR REPLACE FUNCTION gpugraph_text.sparse_mul(a regclass, b regclass)
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mul'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sparse_mul IS
  'the pairs in both matrices, with the product';

CREATE OR REPLACE FUNCTION gpugraph_text.sparse_mask(a regclass, mask regclass)
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_mask'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sparse_mask IS
  'each pair of the mask, with its value in the matrix or 0';

CREATE OR REPLACE FUNCTION gpugraph_text.sparse_add(a regclass, b regclass)
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sparse_add'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.sparse_add IS
  'the pairs in either matrix, with the sum';

CREATE OR REPLACE FUNCTION gpugraph_text.spgemm(a regclass, b regclass, mask regclass DEFAULT NULL)
  RETURNS TABLE (src text, dst text, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spgemm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.spgemm IS
  'the matrix product, or only its entries on the pairs of the mask';
-- The structure of a whole graph: its groups, its order and its central nodes.

CREATE OR REPLACE FUNCTION gpugraph_text.communities(graph regclass, resolution float8 DEFAULT 1,
    weighted boolean DEFAULT false, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node text, community text)
  AS 'MODULE_PATHNAME', 'gpugraph_communities'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.communities IS
  'for every node, the smallest node of its community, by the Leiden method';

CREATE OR REPLACE FUNCTION gpugraph_text.label_propagation(graph regclass, iterations bigint DEFAULT 10)
  RETURNS TABLE (node text, community text)
  AS 'MODULE_PATHNAME', 'gpugraph_label_propagation'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.label_propagation IS
  'for every node, its label after repeatedly taking the most frequent among its neighbours';

CREATE OR REPLACE FUNCTION gpugraph_text.strong_components(graph regclass)
  RETURNS TABLE (node text, component text)
  AS 'MODULE_PATHNAME', 'gpugraph_strong_components'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.strong_components IS
  'for every node, the smallest node that it both reaches and is reached by';

CREATE OR REPLACE FUNCTION gpugraph_text.topological_order(graph regclass)
  RETURNS TABLE (node text, level bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_topological_order'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.topological_order IS
  'every node by the longest path that ends at it, which is NULL on or after a cycle';

CREATE OR REPLACE FUNCTION gpugraph_text.core_numbers(graph regclass)
  RETURNS TABLE (node text, core bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_core_numbers'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.core_numbers IS
  'for every node, the largest k for which it is in a subgraph whose degrees are all at least k';

CREATE OR REPLACE FUNCTION gpugraph_text.betweenness(graph regclass, direction text DEFAULT 'out',
    nodes text[] DEFAULT NULL, samples bigint DEFAULT NULL, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node text, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_betweenness'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.betweenness IS
  'for every node, its share of the shortest paths between others, exactly or from a sample';

CREATE OR REPLACE FUNCTION gpugraph_text.node_features(graph regclass)
  RETURNS TABLE (node text, out_degree bigint, in_degree bigint, out_weight float8,
    in_weight float8, pagerank float8, component text, strong_component text, core bigint,
    triangles bigint, clustering float8, community text)
  AS 'MODULE_PATHNAME', 'gpugraph_node_features'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION gpugraph_text.node_features IS
  'the usual features of every node at once; only the columns that the query uses are computed';
-- Everyone may call the new functions, whatever the default privileges are. But where a released
-- function was revoked from PUBLIC, so are its twins for the other key types. And lending GPU memory
-- is for the roles that are granted it.
DO $$
DECLARE
  old_functions oid[] := pg_catalog.current_setting('gpugraph_update.old_functions');
  added record;
BEGIN
  FOR added IN
    SELECT p.oid::pg_catalog.regprocedure AS signature,
           p.proname = 'lend_mini_batch' OR
           EXISTS (SELECT FROM pg_catalog.pg_proc twin
                   WHERE twin.oid = ANY (old_functions) AND twin.proname = p.proname
                     AND NOT pg_catalog.has_function_privilege('public', twin.oid, 'EXECUTE'))
             AS is_withheld
    FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname IN ('gpugraph', 'gpugraph_uuid', 'gpugraph_text')
      AND p.oid <> ALL (old_functions)
  LOOP
    EXECUTE pg_catalog.format(
      CASE WHEN added.is_withheld THEN 'REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC'
           ELSE 'GRANT EXECUTE ON FUNCTION %s TO PUBLIC' END, added.signature);
  END LOOP;
  IF pg_catalog.has_schema_privilege('public', 'gpugraph', 'USAGE') THEN
    GRANT USAGE ON SCHEMA gpugraph_uuid, gpugraph_text TO PUBLIC;
  END IF;
END $$;
