/* Labelling a relation's rows, reading them into an upload, and having the engine build on them. */
#include "postgres.h"

#include "access/relation.h"
#include "client/copies.h"
#include "input/acquisition.h"
#include "joins/constraints.h"
#include "miscadmin.h"
#include "read/read_source.h"
#include "source/source_cache.h"
#include "utils/timestamp.h"

void
find_source(Acquisition *acquisition)
{
	const Input *input = acquisition->input;

	acquisition->source = source_for(input->relid, input->projection.sql);
}

void
assess_acquisition(Acquisition *acquisition)
{
	const Input *input = acquisition->input;

	acquisition->label = (Label){.database = MyDatabaseId,
								 .relation = input->relid,
								 .role = GetUserId(),
								 .is_wide = input->wanted.with_time};
	strlcpy(acquisition->label.kind, input_kind_name(input->projection.kind),
			sizeof acquisition->label.kind);
	acquisition->freshness = assess_freshness(acquisition->source, &acquisition->label);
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
	if (other->freshness.obstacle.reason != NULL ||
		!equal(other->source->leaves, acquisition->source->leaves) ||
		other->label.version != acquisition->label.version ||
		other->freshness.own.token != acquisition->freshness.own.token)
		return NULL;
	return other;
}

uint64
read_and_build(const Acquisition *acquisition)
{
	Input *input = acquisition->input;
	Operation build = projection_operation(&input->projection, "build");
	TimestampTz start = GetCurrentTimestamp();
	Reply reply;

	sweep_some_copies(acquisition->lease);

	ReadReport report =
		read_source(acquisition->source, acquisition->freshness.values, acquisition->lease,
					input->projection.format, &acquisition->label);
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
		input->obstacle = why_constraints_may_not_hold(acquisition->source->leaves);

	build.argument_count = 1;
	lease_call(acquisition->lease, &build, &rows, &reply);
	pin_release(report.upload);
	input->bytes = reply.bytes;
	input->build_milliseconds += reply.milliseconds;
	return reply.handle;
}
