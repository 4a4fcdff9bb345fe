/* The library's start-up. It is loaded on first use, and needs no shared_preload_libraries. */
#include "postgres.h"

#include "client/connect.h"
#include "fmgr.h"
#include "input/statement.h"
#include "plan/planner_support.h"
#include "plan/scan.h"
#include "plan/scan_parallel.h"
#include "settings.h"
#include "track/commit.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* First, since a cancel during its wait makes PostgreSQL call this function again later. */
	retire_other_releases();
	settings_define();
	commit_install_callbacks();
	planner_support_install_hook();
	scan_install_hook();
	scan_parallel_install_hooks();
	/* A later hook wraps an earlier one, so a call that runs early is within its statement. */
	scan_start_install_hooks();
	statement_install_hook();
}
