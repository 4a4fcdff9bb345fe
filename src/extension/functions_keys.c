/* The SQL functions on keys and maps. */
#include "postgres.h"

#include "function.h"

SQL_FUNCTION(renumber, .order = {2}, .rows = {0, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_MAP);
}

SQL_FUNCTION(array_renumber, .order = {2}, .rows = {0, 1})(Call *call)
{
	pass_list(call, 0);
	pass_flag(call, 1);
}

SQL_FUNCTION(remap, .rows = {1, 1})(Call *call)
{
	pass_relation(call, 0, INPUT_MAP);
	pass_list(call, 1);
}

SQL_FUNCTION(array_remap, .rows = {1, 1})(Call *call)
{
	pass_list(call, 0);
	pass_list(call, 1);
	pass_flag(call, 2);
}

SQL_FUNCTION(lookup, )(Call *call)
{
	pass_relation(call, 0, INPUT_MAP);
	pass_list(call, 1);
	pass_optional_integer(call, 2);
}

SQL_FUNCTION(reverse_lookup, )(Call *call)
{
	pass_relation(call, 0, INPUT_MAP);
	pass_list(call, 1);
}

SQL_FUNCTION(count_keys, .rows = {0, 0.1})(Call *call)
{
	pass_relation(call, 0, INPUT_MAP);
	pass_limit(call, 1);
}

SQL_FUNCTION(array_count_keys, .rows = {0, 0.5})(Call *call)
{
	pass_list(call, 0);
	pass_limit(call, 1);
}
