/* Loads on first use; nothing needs shared_preload_libraries. */
#include "postgres.h"

#include "changes.h"
#include "fmgr.h"
#include "scan.h"
#include "settings.h"
#include "statement.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	settings_define();
	changes_install_callbacks();
	statement_install_hook();
	scan_install_hook();
}
