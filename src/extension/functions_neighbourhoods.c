/* The SQL functions that walk outwards from listed nodes. */
#include "postgres.h"

#include "function.h"

SQL_FUNCTION(k_hop, .order = {2, 1}, .rows = {1, 100})(Call *call)
{
	pass_relation(call, 0, INPUT_GRAPH);
	pass_list(call, 1);
	pass_limit(call, 2);
	pass_direction(call, 3);
}

SQL_FUNCTION(sample, .order = {7, 5, 6, 4, 3}, .rows = {1, 100})(Call *call)
{
}

SQL_FUNCTION(sample_batch, )(Call *call)
{
}
