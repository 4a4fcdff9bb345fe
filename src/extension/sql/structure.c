/* The SQL functions on a graph's structure, and the features of nodes and links that it gives. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "call/function.h"
#include "plan/estimates.h"

SQL_FUNCTION(communities, ONE_ROW_PER_NODE)(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_number(call, "resolution", 0, DBL_MAX);
	pass_weighted(call, graph);
	pass_random_seed(call);
}

SQL_FUNCTION(label_propagation, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_integer(call, "iterations", 0, PG_INT64_MAX);
}

SQL_FUNCTION(strong_components, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

SQL_FUNCTION(topological_order, .order = "level, node", .unique = "node",
			 .rows = {"graph", 1, true})
(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

SQL_FUNCTION(core_numbers, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

/* Unlike other limits, `samples` may not be 0: the estimate is scaled by nodes / samples. */
static void
check_samples(const Call *call)
{
	NullableDatum samples = argument_value(call, "samples");

	if (samples.isnull || DatumGetInt64(samples.value) == -1)
		return;
	if (DatumGetInt64(samples.value) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"samples\" must be at least 1, not %lld",
					   (long long) DatumGetInt64(samples.value)),
				errhint("Leave it out to start paths at every node."));
	if (!argument_value(call, "nodes").isnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("arguments \"nodes\" and \"samples\" cannot both be given"));
}

SQL_FUNCTION(betweenness, ONE_ROW_PER_NODE)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_direction(call);
	pass_optional_list(call, "nodes");
	check_samples(call);
	pass_limit(call, "samples");
	pass_random_seed(call);
}

SQL_FUNCTION(node_features, ONE_ROW_PER_NODE)(Call *call)
{
	pass_graph_with_weights(call, "graph");
}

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

SQL_FUNCTION(spanning_forest, .order = "src, dst", .unique = "src, dst", .rows = {"graph", 1, true})
(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	/* The weights are listed even if they do not count. */
	if (graph != NULL)
		graph->wanted.weight = WEIGHT_OPTIONAL;
	pass_weighted(call, graph);
}

SQL_FUNCTION(bridges, .order = "src, dst", .unique = "src, dst", .rows = {"graph", 0.2, true})
(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
}

SQL_FUNCTION(articulation_points, .order = "node", .unique = "node", .rows = {"graph", 0.1, true})
(Call *call)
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
