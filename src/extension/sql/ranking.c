/* The SQL functions that rank nodes, embed them, and find the nearest embeddings. */
#include "postgres.h"

#include <float.h>
#include <math.h>

#include "call/function.h"
#include "plan/estimates.h"

/* Pushes end only because each loses mass, and with this damping they take 400,000 rounds. */
#define MAX_PUSH_DAMPING 0.9999
#define POWER_TOLERANCE 1e-12
#define MAX_POWER_ITERATIONS 10000
#define MAX_HOPS 100
/* Keeps the sum over the hops within the range of a real. */
#define MAX_HOP_WEIGHT 1e30

static double
best_of_each_start(const PlannedCall *call)
{
	return estimate_size(call, "nodes") *
		   fmin(estimate_limit(call, "top"), estimate_nodes(call, "graph"));
}

SQL_FUNCTION(personalized_pagerank, .unique = "start, node", .estimate = best_of_each_start)
(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	pass_list(call, "nodes");
	pass_limit(call, "top");
	pass_direction(call);
	pass_weighted(call, graph);
	pass_number(call, "damping", 0, MAX_PUSH_DAMPING);
	pass_number(call, "tolerance", 0, INFINITY);
	pass_flag(call, "bipartite");
	pass_flag(call, "exclude_neighbours");
}

static void
pass_power_iteration(Call *call)
{
	pass_weighted(call, pass_relation(call, "graph", INPUT_GRAPH));
	call_add(call, "tolerance", ARGUMENT_NUMBER)->value.number = POWER_TOLERANCE;
	call_add_integer(call, "max_iterations", MAX_POWER_ITERATIONS);
}

SQL_FUNCTION(eigenvector, ONE_ROW_PER_NODE)(Call *call)
{
	pass_power_iteration(call);
	pass_direction(call);
}

SQL_FUNCTION(katz, ONE_ROW_PER_NODE)(Call *call)
{
	pass_power_iteration(call);
	pass_number(call, "alpha", 0, DBL_MAX);
	pass_direction(call);
}

SQL_FUNCTION(hits, ONE_ROW_PER_NODE)(Call *call)
{
	pass_power_iteration(call);
}

/* The rows of a call that takes all the nodes of a relation unless it has the list `nodes`. */
static double
listed_or_all(const PlannedCall *call, const char *relation)
{
	return estimate_is_null(call, "nodes") ? estimate_nodes(call, relation)
										   : estimate_size(call, "nodes");
}

static double
closeness_rows(const PlannedCall *call)
{
	return listed_or_all(call, "graph");
}

SQL_FUNCTION(closeness, .unique = "node", .estimate = closeness_rows)(Call *call)
{
	pass_weighted(call, pass_relation(call, "graph", INPUT_GRAPH));
	pass_optional_list(call, "nodes");
	pass_direction(call);
}

/* Each element becomes an argument of that name. */
static void
pass_hop_weights(Call *call)
{
	NullableDatum argument = argument_value(call, "hop_weights");

	call->is_null |= argument.isnull;
	if (argument.isnull)
		return;

	ArrayType *array = DatumGetArrayTypeP(argument.value);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));

	if (ARR_NDIM(array) > 1)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"hop_weights\" must have 1 dimension, not %d", ARR_NDIM(array)));
	if (count < 1 || count > MAX_HOPS)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"hop_weights\" must have between 1 and %d elements, not %d",
					   MAX_HOPS, count));
	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"hop_weights\" must not have a NULL element"));
	for (int i = 0; i < count; i++)
	{
		double weight = ((const double *) ARR_DATA_PTR(array))[i];

		if (!(fabs(weight) <= MAX_HOP_WEIGHT))
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("element %d of argument \"hop_weights\" must be between %g and %g, not %g",
					   i + 1, -MAX_HOP_WEIGHT, MAX_HOP_WEIGHT, weight));
		call_add(call, "hop_weights", ARGUMENT_NUMBER)->value.number = weight;
	}
}

SQL_FUNCTION(fastrp, ONE_ROW_PER_NODE)(Call *call)
{
	pass_weighted(call, pass_relation(call, "graph", INPUT_GRAPH));
	pass_integer(call, "dimensions", 1, MAX_ROW_ELEMENTS);
	pass_hop_weights(call);
	pass_direction(call);
	pass_random_seed(call);
}

SQL_FUNCTION(propagate, ONE_ROW_PER_NODE)(Call *call)
{
	pass_weighted(call, pass_relation(call, "graph", INPUT_GRAPH));
	pass_relation(call, "features", INPUT_FEATURES);
	pass_number(call, "alpha", 0, 1);
	pass_integer(call, "iterations", 0, PG_INT32_MAX);
	pass_direction(call);
}

static double
nearest_rows(const PlannedCall *call)
{
	return listed_or_all(call, "queries") *
		   fmin(estimate_limit(call, "top"), estimate_size(call, "candidates"));
}

SQL_FUNCTION(nearest, .order = "src", .unique = "src, dst", .estimate = nearest_rows)(Call *call)
{
	pass_relation(call, "queries", INPUT_FEATURES);
	pass_relation(call, "candidates", INPUT_FEATURES);
	pass_limit(call, "top");
	pass_choice(call, "metric", CHOICE_NAMES(LIKENESS_CHOICES));
	pass_optional_relation(call, "exclude", INPUT_GRAPH);
	pass_optional_list(call, "nodes");
}
