/* The SQL functions on the structure of a whole graph. */
#include "postgres.h"

#include <float.h>

#include "call/function.h"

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

/* `samples` is a limit, but one of 0 could not be scaled up. */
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
