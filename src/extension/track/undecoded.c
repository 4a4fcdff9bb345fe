/*
 * heap_insert has a flag that keeps a tuple from logical decoding, but heap_delete has none. So
 * this file borrows the mark that PostgreSQL puts on the transient table of a rewrite, and relies
 * on this: decoding reads pg_class.relrewrite as the writing transaction saw it at each change, and
 * skips the change if it is set, unless the plugin asks for rewrites.
 *
 * The mark is removed before the commit, so no other session ever sees it. If a later PostgreSQL
 * ignored it, plugins would get deletions that have no columns.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/catalog.h"
#include "catalog/indexing.h"
#include "track/undecoded.h"
#include "utils/rel.h"
#include "utils/syscache.h"

void
hide_changes_from_decoding(Relation table, bool is_hidden)
{
	if (!RelationIsLogicallyLogged(table))
		return;

	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table->rd_id));

	((Form_pg_class) GETSTRUCT(row))->relrewrite = is_hidden ? table->rd_id : InvalidOid;
	CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}
