/* The SQL functions that take a graph as a sparse matrix, with vectors, features or another. */
#include "postgres.h"

#include <math.h>

#include "call/function.h"
#include "utils/builtins.h"

SQL_FUNCTION(spmv, ONE_ROW_PER_NODE)(Call *call)
{
	pass_graph_with_weights(call, "graph");
	pass_relation(call, "vector", INPUT_VECTOR);
	pass_direction(call);
}

static void
pass_spmm_arguments(Call *call)
{
	const char *reduce = TextDatumGetCString(required_value(call, "reduce"));

	if (pg_strcasecmp(reduce, "min") == 0 || pg_strcasecmp(reduce, "max") == 0)
		pass_relation(call, "graph", INPUT_GRAPH);
	else
		pass_graph_with_weights(call, "graph");
	pass_relation(call, "features", INPUT_FEATURES);
	pass_direction(call);
	pass_choice(call, "reduce", CHOICE_NAMES(REDUCE_CHOICES));
	pass_integer(call, "hops", 1, PG_INT32_MAX);
}

SQL_FUNCTION(spmm, ONE_ROW_PER_NODE)(Call *call)
{
	pass_spmm_arguments(call);
	pass_choice(call, "dtype", CHOICE_NAMES(DTYPE_CHOICES));
}

SQL_FUNCTION(spmm64, ONE_ROW_PER_NODE)(Call *call)
{
	pass_spmm_arguments(call);
}

SQL_FUNCTION(neighbour_stats, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_relation(call, "vector", INPUT_VECTOR);
	pass_direction(call);
}

SQL_FUNCTION(sddmm, .order = "src, dst", .unique = "src, dst", .rows = {"graph", 1})(Call *call)
{
	pass_graph_with_weights(call, "graph");
	pass_relation(call, "a", INPUT_FEATURES);
	pass_relation(call, "b", INPUT_FEATURES);
	pass_number(call, "alpha", -INFINITY, INFINITY);
	pass_number(call, "beta", -INFINITY, INFINITY);
}

SQL_FUNCTION(sparse_coalesce, .order = "src, dst", .unique = "src, dst", .rows = {"a", 1})
(Call *call)
{
	pass_graph_with_weights(call, "a");
}

SQL_FUNCTION(sparse_mul, .order = "src, dst", .unique = "src, dst", .rows = {"a", 1})(Call *call)
{
	pass_graph_with_weights(call, "a");
	pass_graph_with_weights(call, "b");
}

SQL_FUNCTION(sparse_mask, .order = "src, dst", .unique = "src, dst", .rows = {"mask", 1})
(Call *call)
{
	pass_graph_with_weights(call, "a");
	pass_relation(call, "mask", INPUT_GRAPH);
}

SQL_FUNCTION(sparse_add, .order = "src, dst", .unique = "src, dst", .rows = {"a", 2})(Call *call)
{
	pass_graph_with_weights(call, "a");
	pass_graph_with_weights(call, "b");
}

SQL_FUNCTION(spgemm, .order = "src, dst", .unique = "src, dst", .rows = {"a", 10})(Call *call)
{
	pass_graph_with_weights(call, "a");
	pass_graph_with_weights(call, "b");
	pass_optional_relation(call, "mask", INPUT_GRAPH);
}
