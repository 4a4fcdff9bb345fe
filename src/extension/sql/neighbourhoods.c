/* The SQL functions that walk outwards from listed nodes. */
#include "postgres.h"

#include "call/function.h"
#include "plan/estimates.h"

static void
pass_sampling_arguments(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_list(call, "nodes");
	pass_limits(call, "fanouts");
	pass_direction(call);
	pass_flag(call, "replace");
	pass_weighted(call, graph);
	pass_random_seed(call);
}

static double
nodes_within_hops(const PlannedCall *call)
{
	return estimate_reach(call, estimate_size(call, "nodes"), estimate_limit(call, "hops"));
}

static double
edges_drawn(const PlannedCall *call)
{
	return estimate_draws(call, estimate_size(call, "nodes"));
}

SQL_FUNCTION(k_hop, .order = "hop, node", .unique = "node", .estimate = nodes_within_hops)
(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_list(call, "nodes");
	pass_limit(call, "hops");
	pass_direction(call);
}

SQL_FUNCTION(sample, .order = "hop, src_idx, dst_idx, id, weight", .estimate = edges_drawn)
(Call *call)
{
	pass_sampling_arguments(call);
}

SQL_FUNCTION(sample_batch, )(Call *call)
{
	pass_sampling_arguments(call);
}
