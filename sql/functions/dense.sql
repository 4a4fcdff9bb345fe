-- Products of a graph with vectors and features.

CREATE OR REPLACE FUNCTION @schema@.spmv(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node @key@, value float8)
  AS 'MODULE_PATHNAME', 'gpugraph_spmv'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.spmv IS
  'for every node, the sum of weight times value over its neighbours';

CREATE OR REPLACE FUNCTION @schema@.spmm(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1,
    dtype text DEFAULT 'float32')
  RETURNS TABLE (node @key@, features real[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.spmm IS
  'for every node, the sum, mean, min, max or graph convolution of the features of its neighbours';

CREATE OR REPLACE FUNCTION @schema@.spmm64(graph regclass, features regclass,
    direction text DEFAULT 'out', reduce text DEFAULT 'sum', hops bigint DEFAULT 1)
  RETURNS TABLE (node @key@, features float8[])
  AS 'MODULE_PATHNAME', 'gpugraph_spmm64'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.spmm64 IS
  'as spmm, in double precision';

CREATE OR REPLACE FUNCTION @schema@.neighbour_stats(graph regclass, vector regclass,
    direction text DEFAULT 'out')
  RETURNS TABLE (node @key@, count bigint, sum float8, mean float8, min float8, max float8)
  AS 'MODULE_PATHNAME', 'gpugraph_neighbour_stats'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.neighbour_stats IS
  'for every node, the count, sum, mean, min and max of the values of its distinct neighbours';

CREATE OR REPLACE FUNCTION @schema@.sddmm(graph regclass, a regclass, b regclass,
    alpha float8 DEFAULT 1, beta float8 DEFAULT 0)
  RETURNS TABLE (src @key@, dst @key@, weight float8)
  AS 'MODULE_PATHNAME', 'gpugraph_sddmm'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.sddmm IS
  'for each pair, alpha times the dot product of a[src] and b[dst], plus beta times its weight';
