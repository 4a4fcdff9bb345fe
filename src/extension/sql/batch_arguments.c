/*
 * Checking and passing a mini-batch's arguments: its inputs, their times and negatives, and its
 * options. batch_graph.c parses the argument `graph`, and batch_types.c passes what that describes.
 */
#include "postgres.h"

#include <math.h>

#include "call/arguments.h"
#include "catalog/pg_type.h"
#include "datatype/timestamp.h"
#include "sql/batch_arguments.h"
#include "sql/batch_types.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#define SECONDS_FROM_1970_TO_2000 ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)

static ArrayType *
list_without_nulls(const Call *call, const char *name)
{
	ArrayType *list = DatumGetArrayTypeP(required_value(call, name));

	if (array_contains_nulls(list))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not contain NULL", name));
	return list;
}

/* A polymorphic argument gets no implicit cast, so smaller integers and varchar are cast here. */
static ArrayType *
cast_keys(ArrayType *list, const KeyType *keys)
{
	Oid type = ARR_ELEMTYPE(list);
	int16 length;
	bool by_value;
	char alignment;
	Datum *values;
	int count;

	if (type == keys->type)
		return list;
	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	deconstruct_array(list, type, length, by_value, alignment, &values, NULL, &count);
	for (int i = 0; i < count && type != VARCHAROID; i++)
		values[i] =
			Int64GetDatum(type == INT2OID ? DatumGetInt16(values[i]) : DatumGetInt32(values[i]));
	get_typlenbyvalalign(keys->type, &length, &by_value, &alignment);
	return construct_md_array(values, NULL, ARR_NDIM(list), ARR_DIMS(list), ARR_LBOUND(list),
							  keys->type, length, by_value, alignment);
}

static int64
pass_keys(Batch *batch, const char *name, const NodeType *node)
{
	ArrayType *list = list_without_nulls(batch->call, name);
	Oid type = ARR_ELEMTYPE(list);

	if (type != INT2OID && type != INT4OID && type != INT8OID && type != UUIDOID &&
		type != TEXTOID && type != VARCHAROID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("argument \"%s\" must be an array of integers, uuid or text, not of %s",
					   name, format_type_be(type)));
	note_key_type(batch, node, key_type_of_column(type), psprintf("argument \"%s\"", name));
	return pass_array(batch->call, name, cast_keys(list, key_type_of_column(type)));
}

static void
require_one_for_each_input(const Batch *batch, const char *name, int64 count)
{
	if (count != batch->input_count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"nodes\" has " INT64_FORMAT
					   " elements, but \"%s\" has " INT64_FORMAT,
					   batch->input_count, name, count));
}

static void
pass_inputs(Batch *batch)
{
	Call *call = batch->call;
	char *type = TextDatumGetCString(required_value(call, "input_type"));

	if (argument_value(call, "targets").isnull)
	{
		batch->seeds = node_type_named(&batch->graph, type);
		batch->input_count = pass_keys(batch, "nodes", batch->seeds);
		call_add(call, "targets", ARGUMENT_NULL);
		call_add_integer(call, "input_type", batch->seeds->number);
		return;
	}
	batch->labels = link_type_named(&batch->graph, type);
	batch->input_count = pass_keys(batch, "nodes", batch->labels->src);
	require_one_for_each_input(batch, "targets", pass_keys(batch, "targets", batch->labels->dst));
	call_add_integer(call, "input_type", batch->labels->number);
	call_add_integer(call, "link_src", batch->labels->src->number);
	call_add_integer(call, "link_dst", batch->labels->dst->number);
}

/* Returns how many negatives there are to be. */
static int64
pass_negatives(const Batch *batch)
{
	Call *call = batch->call;
	double each = pass_number(call, "negatives", 0, PG_INT32_MAX);
	double count = ceil(each * (double) batch->input_count);

	if (each > 0 && batch->labels == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"negatives\" needs \"targets\""));
	if (pass_flag(call, "triplets") && each != floor(each))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("argument \"negatives\" must be a whole number with triplets, not %g", each));
	if (2 * (count + (double) batch->input_count) >= PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%.0f negatives would make more than %d seeds", count, PG_INT32_MAX));
	call_add_integer(call, "negative_count", (int64) count);
	return (int64) count;
}

/* The engine counts dates and timestamps in microseconds from 2000, and the caller from 1970. */
static void
pass_clock(const Batch *batch)
{
	Call *call = batch->call;

	pass_choice(call, "time_unit", "second, microsecond");

	const char *unit = TextDatumGetCString(required_value(call, "time_unit"));
	bool has_dates = batch->first_timed != NULL && !has_integer_times(batch);
	int64 scale = has_dates && pg_strcasecmp(unit, "second") == 0 ? USECS_PER_SEC : 1;

	call_add_integer(call, "clock_scale", scale);
	call_add_integer(call, "clock_epoch",
					 has_dates ? SECONDS_FROM_1970_TO_2000 * (USECS_PER_SEC / scale) : 0);
}

/* Missing times are an error. So are times that nothing would use, since the future would leak. */
static void
pass_times(const Batch *batch)
{
	Call *call = batch->call;
	bool is_timed = batch->first_timed != NULL;

	if (!argument_value(call, "times").isnull)
	{
		if (!is_timed)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("argument \"times\" is given, but no node or edge type has times"),
					errhint("Give an edge type \"timed\": true, or a node type \"times\"."));
		require_one_for_each_input(batch, "times",
								   pass_array(call, "times", list_without_nulls(call, "times")));
	}
	else if (!is_timed || (batch->seeds != NULL &&
						   (OidIsValid(batch->seeds->times) || batch->seeds->inherits_time)))
		call_add(call, "times", ARGUMENT_NULL);
	else
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"times\" must not be NULL, since %s has times",
					   describe_relation(batch->first_timed)));
	pass_clock(batch);
	call_add_integer(call, "is_timed", is_timed);
	call_add_integer(call, "disjoint", DatumGetBool(required_value(call, "disjoint")) || is_timed);
}

void
pass_batch_arguments(Call *call)
{
	call->is_null = argument_value(call, "graph").isnull || argument_value(call, "nodes").isnull;
	if (call->is_null)
		return;

	Batch batch = {call, parse_batch_graph(DatumGetJsonbP(required_value(call, "graph")))};

	batch.keys = palloc0(list_length(batch.graph.nodes) * sizeof(KeysSeen));
	pass_inputs(&batch);
	pass_choice(call, "strategy", CHOICE_NAMES(STRATEGY_CHOICES));
	pass_choice(call, "dtype", CHOICE_NAMES(DTYPE_CHOICES));
	pass_flag(call, "replace");
	pass_random_seed(call);
	batch.with_keys = pass_flag(call, "with_keys");
	batch.has_negatives = pass_negatives(&batch) > 0;
	batch.excludes_labels =
		DatumGetBool(required_value(call, "exclude_labels")) && batch.labels != NULL;
	pass_batch_types(&batch);
	pass_times(&batch);
	call_add_integer(call, "inclusive", batch.graph.inclusive);
	call_add_integer(call, "induced", batch.graph.induced);
}
