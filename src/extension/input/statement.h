/* Which statement a call belongs to, so that a statement reads each relation once. */
#ifndef GPUGRAPH_STATEMENT_H
#define GPUGRAPH_STATEMENT_H

#include "fmgr.h"
#include "nodes/pg_list.h"

extern void statement_install_hook(void);

/*
 * The memory of the statement within which a relation's rows stay the same, or NULL.
 *
 * Rows that depend only on the snapshot do so throughout the outermost statement that has it.
 * Others may depend on settings, which a nested function can change, so for them only the
 * statement that makes the call directly counts.
 */
extern MemoryContext statement_memory(const FmgrInfo *caller, bool depends_only_on_snapshot);

/* Whether a running statement that has the active snapshot reads one of these tables itself. */
extern bool statement_reads_any(const List *relids);

#endif
