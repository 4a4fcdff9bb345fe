/* Labelling a relation's rows, reading them into an upload, and having the engine build on them. */
#include "postgres.h"

#include "access/relation.h"
#include "attempt.h"
#include "client/copies.h"
#include "input/acquisition.h"
#include "joins/constraints.h"
#include "miscadmin.h"
#include "read/read_source.h"
#include "source/outer_values.h"
#include "source/source_cache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

void
find_source(Acquisition *acquisition)
{
	const Input *input = acquisition->input;

	acquisition->source = source_for(input->relid, input->projection.sql);
}

/* Returns NULL if the source has no shared query, or if that query has an obstacle. */
static Acquisition *
assess_whole(Acquisition *alone)
{
	const Split *split = alone->source->split;
	Input *input = alone->input;

	input->conjuncts = split != NULL ? split->conjuncts : NIL;
	input->condition = (StringInfoData){0};
	if (split == NULL || alone->source->shared == NULL || alone->freshness.values == NULL)
		return NULL;

	Acquisition *whole = palloc(sizeof(Acquisition));

	*whole = (Acquisition){.input = palloc(sizeof(Input)),
						   .lease = alone->lease,
						   .source = alone->source->shared,
						   .label = alone->label,
						   .alone = alone};
	whole->freshness = assess_freshness(
		whole->source, some_outer_values(alone->freshness.values, split->kept_values),
		&whole->label);
	input->why_alone = whole->freshness.obstacle.reason;
	if (input->why_alone != NULL)
		return NULL;

	*whole->input = *input;
	for (int i = 0; i < list_length(split->attribute_types); i++)
		if (!format_add_attribute(&whole->input->projection.format,
								  list_nth_oid(split->attribute_types, i)))
			elog(ERROR, "an attribute does not fit its upload");
	return whole;
}

void
assess_alone(Acquisition *acquisition)
{
	acquisition->freshness =
		assess_freshness(acquisition->source, acquisition->freshness.values, &acquisition->label);
}

void
assess_acquisition(Acquisition *acquisition)
{
	const Input *input = acquisition->input;

	acquisition->label =
		(Label){.database = MyDatabaseId,
				.relation = input->relid,
				.role = GetUserId(),
				.is_wide = input->wanted.with_time && !has_named_columns(input->projection.kind)};
	strlcpy(acquisition->label.kind, input_kind_name(input->projection.kind),
			sizeof acquisition->label.kind);
	/* First, since the values may call gpugraph themselves, and that may replace an assessment. */
	acquisition->freshness = (Freshness){.values = current_outer_values(acquisition->source)};
	acquisition->whole = assess_whole(acquisition);
	if (acquisition->whole == NULL)
		assess_alone(acquisition);
}

Acquisition *
acquisition_of_width(const Acquisition *acquisition, bool is_wide)
{
	Input *input = palloc(sizeof(Input));
	Acquisition *other = palloc(sizeof(Acquisition));
	Relation relation = relation_open(acquisition->input->relid, NoLock);

	*input = *acquisition->input;
	input->wanted.with_time = is_wide;
	input->projection = project_relation(relation, input->wanted);
	relation_close(relation, NoLock);
	*other = (Acquisition){.input = input, .lease = acquisition->lease};
	find_source(other);
	assess_acquisition(other);
	if (acquisition->alone != NULL)
	{
		/* A call's condition must find the same attributes in a copy of either width. */
		if (other->whole == NULL ||
			!equal(other->source->split->condition, acquisition->alone->source->split->condition))
			return NULL;
		other = other->whole;
	}
	else if (other->whole != NULL)
		assess_alone(other);
	if (other->freshness.obstacle.reason != NULL ||
		!equal(other->source->leaves, acquisition->source->leaves) ||
		other->label.version != acquisition->label.version ||
		other->freshness.own.token != acquisition->freshness.own.token)
		return NULL;
	return other;
}

void
call_input_operator(const Acquisition *acquisition, const char *verb, const Argument *arguments,
					int count, Reply *reply)
{
	const Projection *projection = &acquisition->input->projection;
	Operation operation = projection_operation(projection, verb);
	Argument *all =
		memcpy(palloc((count + 2) * sizeof(Argument)), arguments, count * sizeof(Argument));

	if (acquisition->source->has_attributes)
	{
		snprintf(operation.name, sizeof operation.name, "%s_shared", verb);
		all[count] = (Argument){.name = "kind", .kind = ARGUMENT_CHOICE};
		strlcpy(all[count++].choice, engine_kind_name(projection->kind), sizeof all->choice);
		all[count++] = (Argument){.name = "attributes",
								  .kind = ARGUMENT_INTEGER,
								  .value.integer = projection->format.attribute_columns -
												   projection->property_attributes};
	}
	operation.argument_count = count;
	lease_call(acquisition->lease, &operation, all, reply);
}

uint64
read_and_build(const Acquisition *acquisition)
{
	Input *input = acquisition->input;
	TimestampTz start = GetCurrentTimestamp();
	Reply reply;

	sweep_some_copies(acquisition->lease);

	ReadReport report =
		read_source(acquisition->source, acquisition->freshness.values, acquisition->lease,
					input->projection.format, &acquisition->label);

	if (report.upload == NULL)
	{
		if (input->obstacle == NULL)
			input->obstacle = "it could not be planned with the values of its settings";
		return 0;
	}

	Argument rows = {.name = "rows",
					 .kind = ARGUMENT_OBJECT,
					 .value.integer = (int64) pinned_handle(report.upload)};

	input->origin = report.from_pages ? FROM_PAGES : FROM_PLAN;
	input->rows = report.rows;
	input->workers = report.workers;
	input->read_milliseconds += (double) (GetCurrentTimestamp() - start) / 1000;
	if (report.has_other_leaves && input->obstacle == NULL)
		input->obstacle = "its partitions changed while it was read";
	if (input->obstacle == NULL && acquisition->source->scans == NIL &&
		acquisition->freshness.merge_obstacle == NULL)
		input->obstacle = why_constraints_may_not_hold(acquisition->source);

	call_input_operator(acquisition, "build", &rows, 1, &reply);
	pin_release(report.upload);
	input->bytes = reply.bytes;
	input->build_milliseconds += reply.milliseconds;
	return reply.handle;
}

typedef struct Reading
{
	const Acquisition *acquisition;
	uint64 handle;
} Reading;

static void
run_reading(void *argument)
{
	Reading *reading = argument;

	reading->handle = read_and_build(reading->acquisition);
}

uint64
try_to_read_and_build(const Acquisition *acquisition)
{
	/* Deleting this memory frees the upload of a failed read. */
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph tried read", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Input *input = acquisition->input;
	Reading reading = {acquisition};

	attempt(run_reading, &reading);
	MemoryContextSwitchTo(caller);
	if (input->obstacle != NULL)
		input->obstacle = pstrdup(input->obstacle);
	lease_settle(acquisition->lease);
	MemoryContextDelete(memory);
	return reading.handle;
}
