/* Reading a relation's rows into an upload, and having the engine build an input of them. */
#include "postgres.h"

#include "client/copies.h"
#include "input/acquisition.h"
#include "joins/constraints.h"
#include "read/read_source.h"
#include "utils/timestamp.h"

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
