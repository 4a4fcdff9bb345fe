/* The SQL functions that walk outwards from listed nodes. */
#include "postgres.h"

#include "access/tupmacs.h"
#include "function.h"

/* A list of limits. NULL and -1 both reach the operator as -1. */
static void
pass_fanouts(Call *call, int number)
{
	int position = call->request.argument_count;
	int64 count = pass_list(call, number);

	if (count <= 0)
		return;

	Elements *elements = &call->elements[position];
	const int64 *given = (const int64 *) elements->data;
	int64 *fanouts = palloc(count * sizeof(int64));

	for (int64 i = 0; i < count; i++)
	{
		bool present = elements->present == NULL || !att_isnull((int) i, elements->present);

		fanouts[i] = present ? *given++ : -1;
		if (fanouts[i] < -1)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("element " INT64_FORMAT
						   " of argument \"%s\" must be at least -1, not " INT64_FORMAT,
						   i + 1, argument_name(call, number), fanouts[i]));
	}
	*elements = (Elements){(const char *) fanouts, NULL};
	call->request.arguments[position].column.storage = STORAGE_VALUES;
}

static void
pass_sampling_arguments(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
	pass_fanouts(call, 2);
	pass_direction(call, 3);
	pass_flag(call, 4);
	pass_flag(call, 5);
	pass_optional_integer(call, 6);
}

SQL_FUNCTION(k_hop, .order = {2, 1}, .rows = {1, 100})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
	pass_limit(call, 2);
	pass_direction(call, 3);
}

SQL_FUNCTION(sample, .order = {7, 5, 6, 4, 3}, .rows = {1, 100})(Call *call)
{
	pass_sampling_arguments(call);
}

SQL_FUNCTION(sample_batch, )(Call *call)
{
	pass_sampling_arguments(call);
}
