/* The SQL functions for training: samples in time, features, negatives and whole mini-batches. */
#include "postgres.h"

#include "call/function.h"
#include "catalog/pg_type.h"
#include "plan/estimates.h"
#include "sql/batch_arguments.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

/* Times are compared as they are stored, so the list and the column must be of one kind. */
static void
require_time_type(Input *graph, Oid listed)
{
	Oid stored = input_projection(graph)->time_type;

	if (listed != stored)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"time\" of relation \"%s\" holds %s, but argument \"times\" holds %s",
				   get_rel_name(graph->relid), format_type_be(stored), format_type_be(listed)),
			errhint("Cast the times to %s[].", format_type_be(stored)));
}

/* The seeds share nothing, so each has the draws of a list of one. */
static double
edges_drawn_apart(const PlannedCall *call)
{
	return estimate_size(call, "nodes") * estimate_draws(call, 1);
}

static double
negatives_drawn(const PlannedCall *call)
{
	return estimate_size(call, "src") * estimate_limit(call, "amount");
}

SQL_FUNCTION(sample_at, .order = "seed, hop, src, dst, time, id, weight",
			 .estimate = edges_drawn_apart)
(Call *call)
{
	Input *graph = pass_relation(call, "graph", INPUT_GRAPH);

	if (graph != NULL)
		graph->wanted.with_time = true;
	pass_list_pair(call, "nodes", "times");
	pass_limits(call, "fanouts");

	int64 since = pass_optional_list(call, "since");

	pass_direction(call);
	pass_choice(call, "strategy", CHOICE_NAMES(STRATEGY_CHOICES));
	pass_flag(call, "inclusive");
	pass_random_seed(call);
	if (graph == NULL || call->is_null)
		return;

	ArrayType *times = DatumGetArrayTypeP(required_value(call, "times"));
	int count = ArrayGetNItems(ARR_NDIM(times), ARR_DIMS(times));

	if (since >= 0 && since != count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"times\" has %d elements, but \"since\" has " INT64_FORMAT, count,
					   since));
	require_time_type(graph, ARR_ELEMTYPE(times));
}

SQL_FUNCTION(gather, )(Call *call)
{
	pass_relation(call, "features", INPUT_FEATURES);
	pass_list(call, "nodes");
	pass_choice(call, "dtype", CHOICE_NAMES(DTYPE_CHOICES));
}

SQL_FUNCTION(negative_sample, .order = "seed", .estimate = negatives_drawn)(Call *call)
{
	pass_relation(call, "graph", INPUT_GRAPH);
	pass_list(call, "src");
	pass_integer(call, "amount", 0, PG_INT64_MAX);
	pass_optional_relation(call, "candidates", INPUT_MAP);
	pass_random_seed(call);
}

SQL_FUNCTION(mini_batch, )(Call *call)
{
	pass_batch_arguments(call);
}
