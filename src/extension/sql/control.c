/* gpugraph.status, prewarm and evict, and the functions under the views of copies. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "call/function.h"
#include "catalog.h"
#include "client/copies.h"
#include "client/device.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

PG_FUNCTION_INFO_V1(gpugraph_status);
PG_FUNCTION_INFO_V1(gpugraph_prewarm);
PG_FUNCTION_INFO_V1(gpugraph_evict);
PG_FUNCTION_INFO_V1(gpugraph_copies);
PG_FUNCTION_INFO_V1(gpugraph_merge_counts);

Datum
gpugraph_status(PG_FUNCTION_ARGS)
{
	Lease *lease = lease_selected_device();
	Reply reply;
	const EngineStatus *status = &reply.status;

	list_all_copies(lease);
	lease_exchange(lease, &(Request){.kind = REQUEST_STATUS}, &reply);

	Datum values[] = {CStringGetTextDatum(device_name(lease_device_of(lease))),
					  CStringGetTextDatum(
						  gpu_obstacle() ? psprintf("%s (no GPU: %s)", status->name, gpu_obstacle())
										 : status->name),
					  Int32GetDatum(status->pid),
					  Int64GetDatum(status->memory_used),
					  Int64GetDatum(status->memory_limit),
					  Int64GetDatum(status->builds),
					  Int64GetDatum(status->hits),
					  Int64GetDatum(status->evictions)};
	bool nulls[lengthof(values)] = {0};

	lease_end(lease);
	return HeapTupleGetDatum(
		heap_form_tuple(function_columns(fcinfo->flinfo->fn_expr), values, nulls));
}

Datum
gpugraph_prewarm(PG_FUNCTION_ARGS)
{
	Relation relation = open_readable(PG_GETARG_OID(0));
	Input input = {
		.relid = PG_GETARG_OID(0), .wanted.kind = likely_kind(relation), .only_if_resident = true};

	relation_close(relation, NoLock);

	Lease *lease = lease_selected_device();

	finish_acquiring(begin_acquiring(list_make1(&input), lease, fcinfo->flinfo));
	lease_end(lease);
	/* The copy's size, and whether there is one, depend on rows that the caller may not see. */
	if (input.is_withheld)
		PG_RETURN_NULL();
	if (input.obstacle == NULL && input.why_alone != NULL)
		ereport(WARNING, errmsg("relation \"%s\" has a copy for the current values alone: %s",
								get_rel_name(input.relid), input.why_alone));
	if (input.obstacle == NULL)
		PG_RETURN_INT64(input.bytes);
	ereport(WARNING,
			errmsg("relation \"%s\" cannot stay resident: %s", get_rel_name(input.relid),
				   input.obstacle),
			errhint("An untracked table stays once gpugraph.track for it has committed. For other "
					"reasons, see \"Why is it not resident?\" in gpugraph's manual."));
	PG_RETURN_INT64(0);
}

Datum
gpugraph_evict(PG_FUNCTION_ARGS)
{
	require_owner(PG_GETARG_OID(0));
	PG_RETURN_INT64(evict_everywhere(PG_GETARG_OID(0)));
}

static void
put_copy(ReturnSetInfo *set, Device device, const CopyInfo *copy)
{
	Datum values[] = {BoolGetDatum(copy->resident != 0),
					  ObjectIdGetDatum(copy->label.relation),
					  CStringGetTextDatum(copy->label.kind),
					  CStringGetTextDatum(device_name(device)),
					  Int64GetDatum(copy->rows),
					  Int64GetDatum(copy->expected_rows),
					  Int64GetDatum(copy->bytes),
					  Int64GetDatum(copy->hits),
					  TimestampTzGetDatum(time_t_to_timestamptz(0) + copy->unix_microseconds),
					  Float8GetDatum(copy->build_milliseconds),
					  Int32GetDatum(copy->label.client)};
	bool nulls[lengthof(values)] = {0};

	tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
}

static void
put_merge_counts(ReturnSetInfo *set, Device device, const CopyInfo *copy)
{
	Datum values[] = {
		ObjectIdGetDatum(copy->label.relation),	  CStringGetTextDatum(copy->label.kind),
		CStringGetTextDatum(device_name(device)), Int64GetDatum(copy->merges),
		Int64GetDatum(copy->merged_rows),		  Float8GetDatum(copy->merge_milliseconds)};
	bool nulls[lengthof(values)] = {0};

	if (copy->resident)
		tuplestore_putvalues(set->setResult, set->setDesc, values, nulls);
}

static Datum
list_copies(FunctionCallInfo fcinfo, void (*put)(ReturnSetInfo *, Device, const CopyInfo *))
{
	InitMaterializedSRF(fcinfo, 0);
	for (Device device = 0; device < DEVICE_COUNT; device++)
	{
		Lease *lease = lease_if_running(device);
		ListCell *cell;

		if (lease == NULL)
			continue;
		foreach (cell, list_all_copies(lease))
			if (may_see_copy(lfirst(cell)))
				put((ReturnSetInfo *) fcinfo->resultinfo, device, lfirst(cell));
		lease_end(lease);
	}
	return (Datum) 0;
}

Datum
gpugraph_copies(PG_FUNCTION_ARGS)
{
	return list_copies(fcinfo, put_copy);
}

Datum
gpugraph_merge_counts(PG_FUNCTION_ARGS)
{
	return list_copies(fcinfo, put_merge_counts);
}
