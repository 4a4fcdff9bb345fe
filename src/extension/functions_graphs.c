/* The SQL functions that list a graph or a part of it. */
#include "postgres.h"

#include "function.h"

/* src_idx, dst_idx, id, weight */
#define EDGE_ORDER 5, 6, 4, 3

SQL_FUNCTION(nodes, .order = {1}, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
}

SQL_FUNCTION(edges, .order = {EDGE_ORDER}, .rows = {0, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
}

SQL_FUNCTION(subgraph, .order = {EDGE_ORDER}, .rows = {1, 2})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
}

SQL_FUNCTION(bipartite_subgraph, .order = {EDGE_ORDER}, .rows = {1, 2})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
	pass_list(call, 2);
}

SQL_FUNCTION(array_subgraph, .order = {EDGE_ORDER}, .rows = {2, 2})(Call *call)
{
	pass_list_pair(call, 0);
	pass_list(call, 2);
}

SQL_FUNCTION(csr, )(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
}

SQL_FUNCTION(subgraph_csr, )(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
}
