/* The SQL functions on keys and maps. */
#include "postgres.h"

#include <math.h>

#include "call/function.h"
#include "plan/estimates.h"

static double
keys_counted_in_map(const PlannedCall *call)
{
	return fmin(estimate_nodes(call, "map"), estimate_limit(call, "top"));
}

static double
keys_counted_in_list(const PlannedCall *call)
{
	return fmin(estimate_size(call, "keys") / 2, estimate_limit(call, "top"));
}

SQL_FUNCTION(renumber, .order = "idx", .unique = "key; idx", .rows = {"map", 1, true})(Call *call)
{
	pass_relation(call, "map", INPUT_MAP);
}

SQL_FUNCTION(array_renumber, .order = "idx", .unique = "key; idx", .rows = {"keys", 1})(Call *call)
{
	pass_list(call, "keys");
	pass_flag(call, "sorted");
}

SQL_FUNCTION(remap, .rows = {"queries", 1})(Call *call)
{
	pass_relation(call, "map", INPUT_MAP);
	pass_list(call, "queries");
}

SQL_FUNCTION(array_remap, .rows = {"queries", 1})(Call *call)
{
	pass_list(call, "keys");
	pass_list(call, "queries");
	pass_flag(call, "sorted");
}

SQL_FUNCTION(lookup, )(Call *call)
{
	pass_relation(call, "map", INPUT_MAP);
	pass_list(call, "queries");
	pass_optional_integer(call, "missing");
}

SQL_FUNCTION(reverse_lookup, )(Call *call)
{
	pass_relation(call, "map", INPUT_MAP);
	pass_list(call, "idx");
}

SQL_FUNCTION(count_keys, .unique = "key", .estimate = keys_counted_in_map)(Call *call)
{
	pass_relation(call, "map", INPUT_MAP);
	pass_limit(call, "top");
}

SQL_FUNCTION(array_count_keys, .unique = "key", .estimate = keys_counted_in_list)(Call *call)
{
	pass_list(call, "keys");
	pass_limit(call, "top");
}
