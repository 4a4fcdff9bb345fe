/* The SQL functions that find distances, shortest paths, totals, cycles and random walks. */
#include "postgres.h"

#include <math.h>

#include "call/function.h"
#include "plan/estimates.h"
#include "utils/float.h"

#define MAX_CYCLE_LENGTH 12
/* Keeps every product of a bias and a weight within the range of a float8. */
#define MAX_WALK_BIAS 1e100
/* For the planner, which does not know the weights: the edges within a weighted limit. */
#define USUAL_WEIGHTED_HOPS 3

static void
pass_search_arguments(Call *call, Input *graph)
{
	NullableDatum limit = argument_value(call, "max_distance");

	pass_weighted(call, graph);
	pass_direction(call);
	if (limit.isnull || DatumGetFloat8(limit.value) == -1)
		call_add(call, "max_distance", ARGUMENT_NUMBER)->value.number = get_float8_infinity();
	else
		pass_number(call, "max_distance", 0, get_float8_infinity());
}

static double
nodes_within_distance(const PlannedCall *call)
{
	double starts = estimate_size(call, "nodes");
	double hops = estimate_number_limit(call, "max_distance");

	if (estimate_flag(call, "weighted") && !isinf(hops))
		hops = USUAL_WEIGHTED_HOPS;
	return estimate_flag(call, "per_start") ? starts * estimate_reach(call, 1, hops)
											: estimate_reach(call, starts, hops);
}

SQL_FUNCTION(distances, .order = "distance, node", .unique = "node",
			 .unless = {"per_start", "start, node"}, .estimate = nodes_within_distance)
(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_list(call, "nodes");
	pass_search_arguments(call, graph);
	pass_flag(call, "per_start");
	pass_limit(call, "max_degree");
}

SQL_FUNCTION(shortest_paths, .order = "pair, step", .unique = "pair, step", .rows = {"src", 10})
(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_list_pair(call, "src", "dst");
	pass_search_arguments(call, graph);
}

static double
all_pairs(const PlannedCall *call)
{
	return estimate_size(call, "sources") * estimate_size(call, "targets");
}

SQL_FUNCTION(cost_matrix, .unique = "src, dst", .estimate = all_pairs)(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_list(call, "sources");
	pass_list(call, "targets");
	pass_search_arguments(call, graph);
}

static double
nodes_below_each(const PlannedCall *call)
{
	return estimate_size(call, "nodes") * estimate_reach(call, 1, INFINITY);
}

SQL_FUNCTION(roll_up, .unique = "start, node", .estimate = nodes_below_each)(Call *call)
{
	pass_graph_with_weights(call, "graph");
	pass_list(call, "nodes");
	pass_choice(call, "along", CHOICE_NAMES(ALONG_CHOICES));
	pass_choice(call, "across", CHOICE_NAMES(ACROSS_CHOICES));
	pass_direction(call);
}

SQL_FUNCTION(cycles, .rows = {"nodes", 10})(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_list(call, "nodes");
	pass_integer(call, "max_length", 1, MAX_CYCLE_LENGTH);
	pass_limit(call, "top");
}

SQL_FUNCTION(random_walks, .order = "walk", .unique = "walk", .rows = {"nodes", 1})(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_list(call, "nodes");
	pass_integer(call, "length", 0, PG_INT64_MAX);
	pass_direction(call);
	pass_weighted(call, graph);
	pass_number(call, "p", 1 / MAX_WALK_BIAS, MAX_WALK_BIAS);
	pass_number(call, "q", 1 / MAX_WALK_BIAS, MAX_WALK_BIAS);
	pass_random_seed(call);
}
