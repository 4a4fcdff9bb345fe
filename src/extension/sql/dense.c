/* The SQL functions that multiply a graph by vectors or features. */
#include "postgres.h"

#include <math.h>

#include "call/function.h"

SQL_FUNCTION(spmv, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_relation(call, "vector", INPUT_VECTOR);
	pass_direction(call);
}

SQL_FUNCTION(spmm, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_relation(call, "features", INPUT_FEATURES);
	pass_direction(call);
	pass_choice(call, "reduce", CHOICE_NAMES(REDUCE_CHOICES));
	pass_integer(call, "hops", 1, PG_INT32_MAX);
	pass_choice(call, "dtype", CHOICE_NAMES(DTYPE_CHOICES));
}

SQL_FUNCTION(spmm64, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_relation(call, "features", INPUT_FEATURES);
	pass_direction(call);
	pass_choice(call, "reduce", CHOICE_NAMES(REDUCE_CHOICES));
	pass_integer(call, "hops", 1, PG_INT32_MAX);
}

SQL_FUNCTION(neighbour_stats, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_relation(call, "vector", INPUT_VECTOR);
	pass_direction(call);
}

SQL_FUNCTION(sddmm, .order = "src, dst", .unique = "src, dst", .rows = {"graph", 1})(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_relation(call, "a", INPUT_FEATURES);
	pass_relation(call, "b", INPUT_FEATURES);
	pass_number(call, "alpha", -INFINITY, INFINITY);
	pass_number(call, "beta", -INFINITY, INFINITY);
}
