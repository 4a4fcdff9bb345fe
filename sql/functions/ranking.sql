-- Ranking nodes, embedding them, totals over paths, and the edges that hold a graph together.

CREATE OR REPLACE FUNCTION @schema@.personalized_pagerank(graph regclass, nodes @key@[],
    top bigint DEFAULT 10, direction text DEFAULT 'out', weighted boolean DEFAULT false,
    damping float8 DEFAULT 0.85, tolerance float8 DEFAULT 1e-6, bipartite boolean DEFAULT false,
    exclude_neighbours boolean DEFAULT false)
  RETURNS TABLE (start @key@, node @key@, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_personalized_pagerank'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.personalized_pagerank IS
  'for each listed node, the nodes with the highest PageRank when every jump returns to it';

CREATE OR REPLACE FUNCTION @schema@.eigenvector(graph regclass, direction text DEFAULT 'out',
    weighted boolean DEFAULT false)
  RETURNS TABLE (node @key@, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_eigenvector'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.eigenvector IS
  'for every node, a value in proportion to the sum over the nodes that lead to it';

CREATE OR REPLACE FUNCTION @schema@.katz(graph regclass, alpha float8 DEFAULT 0.1,
    direction text DEFAULT 'out', weighted boolean DEFAULT false)
  RETURNS TABLE (node @key@, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_katz'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.katz IS
  'for every node, 1 plus alpha times the sum over the nodes that lead to it';

CREATE OR REPLACE FUNCTION @schema@.hits(graph regclass, weighted boolean DEFAULT false)
  RETURNS TABLE (node @key@, hub float8, authority float8)
  AS 'MODULE_PATHNAME', 'gpugraph_hits'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.hits IS
  'for every node, its scores as a hub and as an authority';

CREATE OR REPLACE FUNCTION @schema@.closeness(graph regclass, nodes @key@[] DEFAULT NULL,
    direction text DEFAULT 'out', weighted boolean DEFAULT false)
  RETURNS TABLE (node @key@, closeness float8, harmonic float8)
  AS 'MODULE_PATHNAME', 'gpugraph_closeness'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.closeness IS
  'for the listed nodes or all, how near they are to the others';

CREATE OR REPLACE FUNCTION @schema@.fastrp(graph regclass, dimensions bigint DEFAULT 128,
    hop_weights float8[] DEFAULT '{0,1,1}', direction text DEFAULT 'both',
    weighted boolean DEFAULT false, random_seed bigint DEFAULT 0)
  RETURNS TABLE (node @key@, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_fastrp'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.fastrp IS
  'for every node, an embedding of its neighbourhood, by random projection';

CREATE OR REPLACE FUNCTION @schema@.propagate(graph regclass, features regclass,
    alpha float8 DEFAULT 0.9, iterations bigint DEFAULT 20, direction text DEFAULT 'both',
    weighted boolean DEFAULT false)
  RETURNS TABLE (node @key@, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_propagate'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.propagate IS
  'for every node, the given features or labels after spreading them along the edges';

CREATE OR REPLACE FUNCTION @schema@.nearest(queries regclass, candidates regclass,
    top bigint DEFAULT 10, metric text DEFAULT 'dot', exclude regclass DEFAULT NULL,
    nodes @key@[] DEFAULT NULL)
  RETURNS TABLE (src @key@, dst @key@, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_nearest'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.nearest IS
  'for each query, the candidates whose features have the highest dot product or cosine';

CREATE OR REPLACE FUNCTION @schema@.roll_up(graph regclass, nodes @key@[],
    along text DEFAULT 'product', across text DEFAULT 'sum', direction text DEFAULT 'out')
  RETURNS TABLE (start @key@, node @key@, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_roll_up'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.roll_up IS
  'for each node that a listed node leads to, the weights combined along and across all paths';

CREATE OR REPLACE FUNCTION @schema@.cost_matrix(graph regclass, sources @key@[], targets @key@[],
    weighted boolean DEFAULT false, direction text DEFAULT 'out', max_distance float8 DEFAULT NULL)
  RETURNS TABLE (src @key@, dst @key@, distance float8)
  AS 'MODULE_PATHNAME', 'gpugraph_cost_matrix'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.cost_matrix IS
  'the distance from each source to each target that it reaches';

CREATE OR REPLACE FUNCTION @schema@.spanning_forest(graph regclass, weighted boolean DEFAULT false)
  RETURNS TABLE (src @key@, dst @key@, weight float8, id bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_spanning_forest'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.spanning_forest IS
  'the edges of a minimum spanning forest, ignoring direction';

CREATE OR REPLACE FUNCTION @schema@.bridges(graph regclass)
  RETURNS TABLE (src @key@, dst @key@, id bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_bridges'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.bridges IS
  'the edges whose removal would split a component, ignoring direction';

CREATE OR REPLACE FUNCTION @schema@.articulation_points(graph regclass)
  RETURNS TABLE (node @key@)
  AS 'MODULE_PATHNAME', 'gpugraph_articulation_points'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.articulation_points IS
  'the nodes whose removal would split a component, ignoring direction';
