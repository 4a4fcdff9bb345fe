-- Sparse tensors, as arrays of coordinates and values.

CREATE OR REPLACE FUNCTION array_sparse_coalesce(coords bigint[], vals anycompatiblearray)
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_coalesce'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_coalesce IS
  'each entry of a sparse tensor once, with repeats summed';

CREATE OR REPLACE FUNCTION array_sparse_mul(a_coords bigint[], a_vals anycompatiblearray, b_coords bigint[],
    b_vals anycompatiblearray)
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_mul'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_mul IS
  'the entries in both sparse tensors, with the product';

CREATE OR REPLACE FUNCTION array_sparse_add(a_coords bigint[], a_vals anycompatiblearray, b_coords bigint[],
    b_vals anycompatiblearray)
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_add'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_add IS
  'the entries in either sparse tensor, with the sum';

CREATE OR REPLACE FUNCTION array_sparse_mask(coords bigint[], vals anycompatiblearray, mask_coords bigint[])
  RETURNS TABLE (coords bigint[], value anycompatible)
  AS 'MODULE_PATHNAME', 'gpugraph_array_sparse_mask'
  LANGUAGE c IMMUTABLE PARALLEL RESTRICTED COST 10000 SUPPORT planner_support;
COMMENT ON FUNCTION array_sparse_mask IS
  'each entry of the mask, with its value in the sparse tensor or 0';
