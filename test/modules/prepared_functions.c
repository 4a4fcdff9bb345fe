/* Sends a notice with the name of each function that the executor prepares to call. */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "fmgr.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static void
report_function(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE)
		elog(NOTICE, "%s", get_func_name(object));
}

void
_PG_init(void)
{
	object_access_hook = report_function;
}
