-- Samples in time, features and negatives. sample_at has an overload for each type of time, since a
-- polymorphic `since` could have no default.

CREATE OR REPLACE FUNCTION @schema@.sample_at(graph regclass, nodes @key@[], times bigint[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since bigint[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src @key@, dst @key@, weight float8, id bigint, "time" bigint,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.sample_at(regclass, @key@[], bigint[], bigint[], text, text,
    bigint[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE OR REPLACE FUNCTION @schema@.sample_at(graph regclass, nodes @key@[], times timestamptz[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamptz[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src @key@, dst @key@, weight float8, id bigint, "time" timestamptz,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.sample_at(regclass, @key@[], timestamptz[], bigint[], text, text,
    timestamptz[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE OR REPLACE FUNCTION @schema@.sample_at(graph regclass, nodes @key@[], times timestamp[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since timestamp[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src @key@, dst @key@, weight float8, id bigint, "time" timestamp,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.sample_at(regclass, @key@[], timestamp[], bigint[], text, text,
    timestamp[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE OR REPLACE FUNCTION @schema@.sample_at(graph regclass, nodes @key@[], times date[],
    fanouts bigint[], direction text DEFAULT 'in', strategy text DEFAULT 'uniform',
    since date[] DEFAULT NULL, inclusive boolean DEFAULT true, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src @key@, dst @key@, weight float8, id bigint, "time" date,
    hop bigint)
  AS 'MODULE_PATHNAME', 'gpugraph_sample_at'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.sample_at(regclass, @key@[], date[], bigint[], text, text,
    date[], boolean, bigint) IS
  'a neighbourhood sample for each listed node, from the edges up to its time';

CREATE OR REPLACE FUNCTION @schema@.gather(features regclass, nodes @key@[], dtype text DEFAULT 'float32')
  RETURNS bytea
  AS 'MODULE_PATHNAME', 'gpugraph_gather'
  LANGUAGE c STABLE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.gather IS 'the features of the listed nodes, as a little-endian matrix';

CREATE OR REPLACE FUNCTION @schema@.negative_sample(graph regclass, src @key@[], amount bigint DEFAULT 1,
    candidates regclass DEFAULT NULL, random_seed bigint DEFAULT NULL)
  RETURNS TABLE (seed bigint, src @key@, dst @key@)
  AS 'MODULE_PATHNAME', 'gpugraph_negative_sample'
  LANGUAGE c VOLATILE COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION @schema@.negative_sample IS
  'for each listed node, random nodes that it has no edge to';
