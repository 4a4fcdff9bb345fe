/* Getting the shared query's copy as any other, and a filter over it. See filtered.h. */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "input/filtered.h"
#include "input/shared.h"
#include "miscadmin.h"
#include "source/condition_program.h"
#include "utils/acl.h"
#include "utils/guc.h"

/*
 * The counts in `resident`, `merges` and `progress` are shown to the role in a copy's label. That
 * the caller has a copy of its own would show that the whole read failed, so that is hidden too.
 */
static void
withhold_if_rows_are_hidden(Acquisition *whole)
{
	Acquisition *alone = whole->alone;

	if (may_read_all_rows(alone->source->split->tables, GetUserId()) ||
		has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS))
		return;
	alone->input->is_withheld = true;
	alone->label.role = whole->label.role = InvalidOid;
}

/* A built-in function may raise a notice or a warning about a row, in a read or in a merge. */
static bool
obtain_quietly(const Acquisition *whole)
{
	int level = client_min_messages;
	volatile bool obtained = false;

	client_min_messages = ERROR;
	PG_TRY();
	{
		obtained = obtain_shared_copy(whole);
	}
	PG_FINALLY();
	{
		client_min_messages = level;
	}
	PG_END_TRY();
	return obtained;
}

/* The filter's pin is newer than the copy's, so the memory context releases it first. */
static uint64
filter(const Acquisition *whole, const StringInfoData *program)
{
	Operation operation = {.name = "filter", .argument_count = 2};
	Argument arguments[] = {
		{.name = "base", .kind = ARGUMENT_OBJECT, .value.integer = (int64) whole->input->handle},
		{.name = "condition",
		 .kind = ARGUMENT_COLUMN,
		 .column = {.type = TYPE_INT64, .rows = program->len / (int64) sizeof(int64)}}};
	Argument *condition = &arguments[1];
	Reply reply;

	place_column(&condition->column, condition->column.rows, 0, 0, &condition->placement);
	memcpy(lease_buffer(whole->lease) + condition->placement.values, program->data, program->len);
	lease_call(whole->lease, &operation, arguments, &reply);
	pin_handle(whole->lease, reply.handle, CurrentMemoryContext);
	return reply.handle;
}

/* Writes the condition only once for a call. Returns whether the device can test it. */
static bool
write_condition(const Acquisition *alone)
{
	Input *input = alone->input;

	if (input->condition.data == NULL)
	{
		initStringInfo(&input->condition);
		input->why_alone = write_condition_program(alone->source->split->condition,
												   alone->freshness.values, &input->condition);
	}
	return input->why_alone == NULL;
}

bool
name_condition(const Acquisition *acquisition)
{
	Acquisition whole = *acquisition;

	withhold_if_rows_are_hidden(&whole);
	return write_condition(whole.alone);
}

bool
obtain_filtered_copy(const Acquisition *acquisition)
{
	Acquisition whole = *acquisition;
	Input *input = whole.alone->input;

	withhold_if_rows_are_hidden(&whole);
	if (!input->only_if_resident && !write_condition(whole.alone))
		return false;
	if (!obtain_quietly(&whole))
	{
		input->why_alone = whole.input->obstacle;
		return false;
	}

	Input found = *whole.input;

	found.projection = input->projection;
	found.is_withheld = input->is_withheld;
	found.condition = input->condition;
	*input = found;
	if (!input->only_if_resident)
		input->handle = filter(&whole, &input->condition);
	return true;
}
