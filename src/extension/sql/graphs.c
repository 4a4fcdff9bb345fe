/* The SQL functions that list a graph or a part of it. */
#include "postgres.h"

#include "call/function.h"
#include "plan/estimates.h"

#define EDGE_ORDER "src_idx, dst_idx, id, weight"

static double
edges_in_subgraph(const PlannedCall *call)
{
	double nodes = estimate_size(call, "nodes");

	return estimate_induced(call, nodes, nodes);
}

static double
edges_between_lists(const PlannedCall *call)
{
	return estimate_induced(call, estimate_size(call, "src_nodes"),
							estimate_size(call, "dst_nodes"));
}

SQL_FUNCTION(nodes, .order = "node; idx", .unique = "node; idx", .rows = {"graph", 1, true})
(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

SQL_FUNCTION(edges, .order = EDGE_ORDER "; src, dst, id, weight", .rows = {"graph", 1})(Call *call)
{
	pass_graph_with_weights(call, "graph");
}

SQL_FUNCTION(subgraph, .order = EDGE_ORDER, .estimate = edges_in_subgraph)(Call *call)
{
	pass_graph_with_weights(call, "graph");
	pass_list(call, "nodes");
}

SQL_FUNCTION(bipartite_subgraph, .order = EDGE_ORDER, .estimate = edges_between_lists)(Call *call)
{
	pass_graph_with_weights(call, "graph");
	pass_list(call, "src_nodes");
	pass_list(call, "dst_nodes");
}

SQL_FUNCTION(array_subgraph, .order = EDGE_ORDER, .rows = {"nodes", 2})(Call *call)
{
	pass_list_pair(call, "src", "dst");
	pass_list(call, "nodes");
}

SQL_FUNCTION(csr, )(Call *call)
{
	pass_graph_with_weights(call, "graph");
}

SQL_FUNCTION(subgraph_csr, )(Call *call)
{
	pass_graph_with_weights(call, "graph");
	pass_list(call, "nodes");
}
