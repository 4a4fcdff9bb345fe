-- Whole mini-batches. Their lists are polymorphic, since each node type has its own type of key.

CREATE OR REPLACE FUNCTION gpugraph.mini_batch(graph jsonb, input_type text, nodes anyarray,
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

CREATE OR REPLACE FUNCTION gpugraph.lend_mini_batch(graph jsonb, input_type text, nodes anyarray,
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
