/* The SQL functions on sparse matrices. */
#include "postgres.h"

#include "call/function.h"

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
