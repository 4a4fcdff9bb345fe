/* Which statement a call belongs to, so that a statement reads each relation once. */
#ifndef GPUGRAPH_STATEMENT_H
#define GPUGRAPH_STATEMENT_H

#include "fmgr.h"
#include "nodes/plannodes.h"

extern void statement_install_hook(void);

/*
 * The memory of the statement that may reuse rows which this call has read, or NULL.
 *
 * Rows that depend only on the snapshot serve the outermost statement that has the snapshot. Other
 * rows serve only the statement that makes the call directly, since a nested function may have
 * state of its own.
 */
extern MemoryContext statement_memory(const FmgrInfo *caller, bool depends_only_on_snapshot);

/* Whether a running statement that has the active snapshot reads one of these tables itself. */
extern bool statement_reads_any(const List *relids);

/* While a statement's executor is being started: whether that is to open a cursor on it. */
extern bool is_opening_cursor(const PlannedStmt *statement);

#endif
