/* Small questions to the system catalogs. */
#ifndef GPUGRAPH_CATALOG_H
#define GPUGRAPH_CATALOG_H

#include "access/htup.h"
#include "nodes/parsenodes.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* The extension's own objects, whatever the search path. A function has one argument or none. */
extern Oid extension_schema(void);
extern Oid extension_function(const char *name, Oid argument_type);

/*
 * A copy of the extension's row in pg_extension, or NULL if that is of another release than this
 * library. A NULL snapshot means the latest.
 */
extern HeapTuple current_extension_row(Snapshot snapshot);

/* The relation's name with its schema, quoted for SQL. */
extern char *qualified_name(Oid relid);

extern void report_missing_relation(Oid relid) pg_attribute_cold;

/* Opens and locks a relation that a SELECT could read, or raises an error. */
extern Relation open_readable(Oid relid);

extern void require_owner(Oid relid);

/* A copy of the relation's pg_class row as the active snapshot sees it, or NULL. */
extern HeapTuple class_row_in_snapshot(Relation relation);
/* Whether the relation now has other storage than `class_row` says, as after TRUNCATE. */
extern bool was_rewritten_since(Relation relation, HeapTuple class_row);

/* The relations that a query names, or a view's own query. Each is listed once. */
extern List *relations_in_query(Query *query);
extern List *relations_in_view(Relation view);
/* Those that the table's policies name, for whichever role or command, if it has row security. */
extern List *relations_in_policies(Relation table);

/* A hash that changes when the relation, or a view under it, is redefined. All must be locked. */
extern uint64 view_definitions_hash(Oid relid);

/* Whether the role may read every column, whatever rows it then sees. Never waits for a lock. */
extern bool may_select(Oid relid, Oid role);

/*
 * Whether the role may read every row of the relation, and view_definitions_hash still gives
 * `definitions`. Returns false rather than wait for a lock.
 */
extern bool may_read_whole(Oid relid, Oid role, uint64 definitions);

#endif
