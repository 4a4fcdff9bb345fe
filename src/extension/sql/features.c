/* The SQL functions that compute features of links and nodes. */
#include "postgres.h"

#include <math.h>

#include "call/function.h"
#include "plan/estimates.h"

SQL_FUNCTION(similarity, .rows = {"src", 1})(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_list_pair(call, "src", "dst");
}

static double
similar_pairs(const PlannedCall *call)
{
	return estimate_size(call, "nodes") *
		   fmin(estimate_limit(call, "top"), estimate_nodes(call, "graph"));
}

SQL_FUNCTION(similar_nodes, .unique = "src, dst", .estimate = similar_pairs)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_list(call, "nodes");
	pass_limit(call, "top");
	pass_choice(call, "metric", CHOICE_NAMES(METRIC_CHOICES));
}

SQL_FUNCTION(triangles, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

SQL_FUNCTION(components, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

SQL_FUNCTION(pagerank, ONE_ROW_PER_NODE)(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_number(call, "damping", 0, 1);
	pass_number(call, "tolerance", 0, INFINITY);
	pass_integer(call, "max_iterations", 0, PG_INT32_MAX);
	pass_weighted(call, graph);
	pass_optional_list(call, "personalize");
}
