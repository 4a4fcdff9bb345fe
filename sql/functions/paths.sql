-- Distances, shortest paths, cycles and random walks.

CREATE OR REPLACE FUNCTION @schema@.distances(graph regclass, nodes @key@[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL,
    per_start boolean DEFAULT false, max_degree bigint DEFAULT NULL)
  RETURNS TABLE (start @key@, node @key@, distance float8, parent @key@, id bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_distances'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.distances IS
  'each node within reach of the list, with its distance and the last step of its shortest path';

CREATE OR REPLACE FUNCTION @schema@.shortest_paths(graph regclass, src @key@[], dst @key@[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL)
  RETURNS TABLE (pair bigint, src @key@, dst @key@, step bigint, node @key@, id bigint,
    distance float8)
  AS 'MODULE_PATHNAME', 'gpugraph_shortest_paths'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.shortest_paths IS
  'the steps of one shortest path for each position of the two lists';

CREATE OR REPLACE FUNCTION @schema@.cycles(graph regclass, nodes @key@[], max_length bigint,
    top bigint DEFAULT NULL)
  RETURNS TABLE (start @key@, nodes @key@[], ids bigint[])
  AS 'MODULE_PATHNAME', 'gpugraph_cycles'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.cycles IS
  'the simple directed cycles through each listed node, shortest first';

CREATE OR REPLACE FUNCTION @schema@.random_walks(graph regclass, nodes @key@[], length bigint,
    direction text DEFAULT 'out', weighted boolean DEFAULT false, p float8 DEFAULT 1,
    q float8 DEFAULT 1, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (walk bigint, nodes @key@[])
  AS 'MODULE_PATHNAME', 'gpugraph_random_walks'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.random_walks IS
  'a random walk from each element of the list, with node2vec''s p and q';
