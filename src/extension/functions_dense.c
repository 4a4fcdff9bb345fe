/* The SQL functions that multiply a graph by vectors or features. */
#include "postgres.h"

#include <math.h>

#include "function.h"

SQL_FUNCTION(spmv, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_VECTOR);
	pass_direction(call, 2);
}

SQL_FUNCTION(spmm, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_FEATURES);
	pass_direction(call, 2);
	pass_choice(call, 3, "sum, mean, min, max");
	pass_integer(call, 4, 1, PG_INT32_MAX);
	pass_choice(call, 5, "float32, float16, bfloat16");
}

SQL_FUNCTION(spmm64, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_FEATURES);
	pass_direction(call, 2);
	pass_choice(call, 3, "sum, mean, min, max");
	pass_integer(call, 4, 1, PG_INT32_MAX);
}

SQL_FUNCTION(sddmm, .order = {1, 2}, .rows = {0, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_FEATURES);
	pass_relation(call, 2, INPUT_FEATURES);
	pass_number(call, 3, -INFINITY, INFINITY);
	pass_number(call, 4, -INFINITY, INFINITY);
}
