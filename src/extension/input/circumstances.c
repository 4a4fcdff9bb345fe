/*
 * Circumstances are described as bytes, and hold while a new description has the same bytes.
 *
 * Built-in functions read only settings, and so do most others. Since no one can tell which
 * settings a function reads, the description has all of them. A user's function may also keep state
 * of its own, and two more parts of the description catch the usual ways to do so.
 */
#include "postgres.h"

#include "access/xact.h"
#include "input/circumstances.h"
#include "optimizer/optimizer.h"
#include "source/outer_values.h"
#include "utils/guc.h"
#include "utils/memutils.h"

struct Circumstances
{
	/* A user's volatile function sees what the statement has written since its snapshot. */
	bool sees_later_writes;
	/* The query for the outer values if a user's function computes any of them, or else NULL. */
	Query *values;
	char *sql;

	StringInfoData description;
};

/* Appends every setting that is not at its default, as a parallel worker would be sent them. */
static void
describe_settings(StringInfo description)
{
	Size bytes = EstimateGUCStateSpace();

	enlargeStringInfo(description, (int) bytes);
	SerializeGUCState(bytes, memset(description->data + description->len, 0, bytes));
	description->len += (int) bytes;
}

/* A volatile function advances the command counter before it reads, and so must this. */
static void
describe_writes(StringInfo description)
{
	if (!IsInParallelMode())
		CommandCounterIncrement();
	appendStringInfo(description, "%u", GetCurrentCommandId(false));
}

/* Appends nothing if the values cannot be evaluated, which leaves it to the settings. */
static void
describe_values(StringInfo description, const Circumstances *circumstances, ParamListInfo values)
{
	if (values == NULL)
		values = evaluate_outer_values(circumstances->values, circumstances->sql, makeStringInfo());
	pack_outer_values(description, values);
}

static StringInfoData
describe(const Circumstances *circumstances, ParamListInfo values)
{
	StringInfoData description;

	initStringInfo(&description);
	describe_settings(&description);
	if (circumstances->sees_later_writes)
		describe_writes(&description);
	if (circumstances->values != NULL)
		describe_values(&description, circumstances, values);
	return description;
}

/* A plan depends on the catalog rows of the functions that it uses, unless they are built in. */
static bool
has_user_functions(const PlannedStmt *plan)
{
	return plan->invalItems != NIL;
}

Circumstances *
note_circumstances(const Source *source, ParamListInfo values)
{
	if (source->stability.obstacle == NULL && !source->stability.uses_time_zone &&
		source->values == NULL && !source->has_inlined)
		return NULL;

	Circumstances *noted = palloc0(sizeof(Circumstances));

	noted->sees_later_writes = source->stability.obstacle != NULL &&
							   has_user_functions(source->plan) &&
							   contain_volatile_functions((Node *) source->original);
	if (source->values != NULL && has_user_functions(source->values_plan))
	{
		noted->values = source->values;
		noted->sql = source->sql;
	}
	noted->description = describe(noted, values);
	return noted;
}

Circumstances *
note_settings(void)
{
	Circumstances *noted = palloc0(sizeof(Circumstances));

	noted->description = describe(noted, NULL);
	return noted;
}

Circumstances *
copy_circumstances(const Circumstances *noted, MemoryContext memory)
{
	if (noted == NULL)
		return NULL;

	MemoryContext caller = MemoryContextSwitchTo(memory);
	Circumstances *copy = palloc(sizeof(Circumstances));

	*copy = (Circumstances){.sees_later_writes = noted->sees_later_writes,
							.values = copyObject(noted->values),
							.sql = noted->sql != NULL ? pstrdup(noted->sql) : NULL};
	initStringInfo(&copy->description);
	appendBinaryStringInfo(&copy->description, noted->description.data, noted->description.len);
	MemoryContextSwitchTo(caller);
	return copy;
}

bool
circumstances_hold(const Circumstances *noted)
{
	if (noted == NULL)
		return true;

	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "gpugraph circumstances",
												  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	StringInfoData now = describe(noted, NULL);
	bool hold = now.len == noted->description.len &&
				memcmp(now.data, noted->description.data, now.len) == 0;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return hold;
}
