/* The SQL functions that compute features of links and nodes. */
#include "postgres.h"

#include <math.h>

#include "function.h"

SQL_FUNCTION(similarity, .rows = {1, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list_pair(call, 1);
}

SQL_FUNCTION(similar_nodes, .rows = {1, 10})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
	pass_limit(call, 2);
	pass_choice(call, 3, "common, jaccard, adamic_adar");
}

SQL_FUNCTION(triangles, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
}

SQL_FUNCTION(components, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
}

SQL_FUNCTION(pagerank, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_number(call, 1, 0, 1);
	pass_number(call, 2, 0, INFINITY);
	pass_integer(call, 3, 0, PG_INT32_MAX);
	pass_flag(call, 4);
	pass_optional_list(call, 5);
}
