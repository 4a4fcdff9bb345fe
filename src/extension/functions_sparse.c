/* The SQL functions on sparse matrices. */
#include "postgres.h"

#include "function.h"

SQL_FUNCTION(sparse_coalesce, .order = {1, 2}, .rows = {0, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
}

SQL_FUNCTION(sparse_mul, .order = {1, 2}, .rows = {0, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_GRAPH);
}

SQL_FUNCTION(sparse_mask, .order = {1, 2}, .rows = {1, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_GRAPH);
}

SQL_FUNCTION(sparse_add, .order = {1, 2}, .rows = {0, 2})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_GRAPH);
}

SQL_FUNCTION(spgemm, .order = {1, 2}, .rows = {0, 10})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_relation(call, 1, INPUT_GRAPH);
	pass_optional_relation(call, 2, INPUT_GRAPH);
}
