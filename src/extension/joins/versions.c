/* Building the range table entries for a table's other versions. See versions.h. */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "fmgr.h"
#include "joins/terms.h"
#include "joins/versions.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "port/pg_bitutils.h"
#include "rewrite/rewriteManip.h"
#include "source/outer_values.h"
#include "source/running.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

/* A plan may be kept, so it gets the Versions as a reserved parameter and not as a constant. */
#define VERSIONS_PARAMETER 1

/* The arguments of is_old_row that come before the row's columns. */
enum
{
	VERSIONS_ARGUMENT,
	TABLE_ARGUMENT, /* the position in Versions.tables */
	LEAF_ARGUMENT,
	ADDRESS_ARGUMENT, /* is among the variadic arguments, so that there is always one */
	FIRST_COLUMN_ARGUMENT
};

typedef struct ChangedTable
{
	const JoinedTable *table;
	Bag *rows;
	TupleDesc layout;
	int position;
	EphemeralNamedRelation stores[ADDED_AND_REMOVED_ROWS + 1]; /* by version, from ADDED_ROWS on */

	/* For is_old_row. */
	int *taken;		  /* for each of the bag's rows, how many stored rows count as its additions */
	HTAB *added_rows; /* the StoredRow of each of those */
} ChangedTable;

/* It has no padding, since it is a hash key. */
typedef struct StoredRow
{
	Oid leaf;
	BlockNumber block;
	uint32 offset;
} StoredRow;

struct Versions
{
	List *tables; /* of ChangedTable */
	QueryEnvironment *environment;
	ParamListInfo parameters;
	bool has_empty_version;
};

PG_FUNCTION_INFO_V1(gpugraph_is_old_row);

/*
 * Whether a row of the new table is in the old table too. The log does not say where a row is
 * stored, but rows that are identical in the columns that are used can stand in for each other. So
 * of n identical added rows, the first n that any scan meets count as added, and stay so.
 */
Datum
gpugraph_is_old_row(PG_FUNCTION_ARGS)
{
	/* SQL cannot make any other value of the type internal. */
	if (PG_ARGISNULL(VERSIONS_ARGUMENT))
		PG_RETURN_NULL();

	const Versions *versions = (Versions *) PG_GETARG_POINTER(VERSIONS_ARGUMENT);
	ChangedTable *changed = list_nth(versions->tables, PG_GETARG_INT32(TABLE_ARGUMENT));
	ItemPointer address = (ItemPointer) PG_GETARG_POINTER(ADDRESS_ARGUMENT);
	StoredRow row = {PG_GETARG_OID(LEAF_ARGUMENT), ItemPointerGetBlockNumber(address),
					 ItemPointerGetOffsetNumber(address)};
	bool is_added;

	for (int i = 0; i < changed->table->column_count; i++)
		pack_value(&changed->rows->bytes, &changed->table->columns[i],
				   PG_GETARG_DATUM(FIRST_COLUMN_ARGUMENT + i),
				   PG_ARGISNULL(FIRST_COLUMN_ARGUMENT + i));

	int same = bag_find_row(changed->rows);

	if (same < 0)
		PG_RETURN_BOOL(true);
	hash_search(changed->added_rows, &row, HASH_FIND, &is_added);
	if (is_added || changed->taken[same] >= changed->rows->rows[same].count)
		PG_RETURN_BOOL(!is_added);
	hash_search(changed->added_rows, &row, HASH_ENTER, NULL);
	changed->taken[same]++;
	PG_RETURN_BOOL(false);
}

/* The columns that the query does not use are NULL. */
static void
fill_store(EphemeralNamedRelation store, const ChangedTable *changed, TableVersion version)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "gpugraph row", ALLOCSET_DEFAULT_SIZES);
	Datum *values = palloc0(changed->layout->natts * sizeof(Datum));
	bool *nulls = memset(palloc(changed->layout->natts), true, changed->layout->natts);
	MemoryContext caller = MemoryContextSwitchTo(memory);

	for (int i = 0; i < changed->rows->count; i++)
	{
		Unread row = bag_row(changed->rows, i);
		int count = changed->rows->rows[i].count;
		int copies = version == ADDED_ROWS ? count : version == REMOVED_ROWS ? -count : count != 0;

		CHECK_FOR_INTERRUPTS();
		for (int k = 0; copies > 0 && k < changed->table->column_count; k++)
		{
			const PackedColumn *column = &changed->table->columns[k];

			values[column->number - 1] = unpack_value(&row, column, &nulls[column->number - 1]);
		}
		for (; copies > 0; copies--)
		{
			tuplestore_putvalues(store->reldata, changed->layout, values, nulls);
			store->md.enrtuples++;
		}
		MemoryContextReset(memory);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

static void
add_changed_table(Versions *versions, const JoinedTable *table, Bag *rows)
{
	ChangedTable *changed = palloc(sizeof(ChangedTable));
	Relation relation = table_open(table->relid, NoLock);
	HASHCTL options = {
		.keysize = sizeof(StoredRow), .entrysize = sizeof(StoredRow), .hcxt = CurrentMemoryContext};

	*changed = (ChangedTable){.table = table,
							  .rows = rows,
							  .layout = CreateTupleDescCopy(RelationGetDescr(relation)),
							  .position = list_length(versions->tables),
							  .taken = palloc0(rows->count * sizeof(int)),
							  .added_rows = hash_create("gpugraph added rows", 16, &options,
														HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	table_close(relation, NoLock);
	versions->tables = lappend(versions->tables, changed);
	bag_index(rows);
	for (TableVersion version = ADDED_ROWS; version <= ADDED_AND_REMOVED_ROWS; version++)
	{
		EphemeralNamedRelation store = palloc(sizeof(EphemeralNamedRelationData));

		*store = (EphemeralNamedRelationData){
			.md = {.name = psprintf("%d %d", changed->position, (int) version),
				   .tupdesc = changed->layout,
				   .enrtype = ENR_NAMED_TUPLESTORE},
			.reldata = tuplestore_begin_heap(false, false, work_mem)};
		fill_store(store, changed, version);
		register_ENR(versions->environment, store);
		changed->stores[version] = store;
	}
}

Versions *
versions_begin(const JoinShape *shape, List *changes, ParamListInfo values)
{
	Versions *versions = palloc0(sizeof(Versions));
	ListCell *table, *rows;

	versions->environment = create_queryEnv();
	versions->parameters = values != NULL ? copyParamList(values) : null_outer_values(NULL);
	versions->parameters->params[VERSIONS_PARAMETER - 1] =
		(ParamExternData){.value = PointerGetDatum(versions), .ptype = INTERNALOID};
	forboth(table, shape->tables, rows, changes) if (!bag_is_empty(lfirst(rows)))
		add_changed_table(versions, lfirst(table), lfirst(rows));
	return versions;
}

/* 0 for no rows, 1 for up to 3, 2 for up to 15, and so on. */
static int
magnitude_of(EphemeralNamedRelation store)
{
	return store->md.enrtuples > 0 ? pg_leftmost_one_pos32((uint32) store->md.enrtuples) / 2 + 1
								   : 0;
}

List *
summary_of_changes(const Versions *versions)
{
	List *summary = NIL;
	ListCell *cell;

	foreach (cell, versions->tables)
	{
		const ChangedTable *changed = lfirst(cell);

		summary = list_concat(summary, list_make4_int((int) changed->table->relid,
													  changed->table->has_children,
													  magnitude_of(changed->stores[ADDED_ROWS]),
													  magnitude_of(changed->stores[REMOVED_ROWS])));
	}
	return summary;
}

static ChangedTable *
changed_table_of(const Versions *versions, const RangeTblEntry *entry)
{
	ListCell *cell;

	foreach (cell, versions->tables)
		if (entry_names_table(entry, ((ChangedTable *) lfirst(cell))->table))
			return lfirst(cell);
	return NULL;
}

bool
table_has_changed(const Versions *versions, const RangeTblEntry *entry)
{
	return changed_table_of(versions, entry) != NULL;
}

static RangeTblEntry *
entry_of_store(const ChangedTable *changed, TableVersion version)
{
	EphemeralNamedRelation store = changed->stores[version];
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_NAMEDTUPLESTORE;
	entry->enrname = store->md.name;
	entry->enrtuples = store->md.enrtuples;
	entry->eref = makeAlias("logged", NIL);
	for (int i = 0; i < changed->layout->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(changed->layout, i);

		entry->eref->colnames =
			lappend(entry->eref->colnames, makeString(column->attisdropped ? "" : "column"));
		entry->coltypes = lappend_oid(entry->coltypes, column->atttypid);
		entry->coltypmods = lappend_int(entry->coltypmods, column->atttypmod);
		entry->colcollations = lappend_oid(entry->colcollations, column->attcollation);
	}
	return entry;
}

/* The used columns of relation 1, which has the table's layout. */
static List *
used_columns(const ChangedTable *changed)
{
	List *columns = NIL;

	for (int i = 0; i < changed->table->column_count; i++)
	{
		AttrNumber number = changed->table->columns[i].number;
		Form_pg_attribute column = TupleDescAttr(changed->layout, number - 1);

		columns = lappend(columns, makeVar(1, number, column->atttypid, column->atttypmod,
										   column->attcollation, 0));
	}
	return columns;
}

static Node *
reference_to(int index)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = index;
	return (Node *) reference;
}

/*
 * Selects the table's columns in their places, and then `last`. Those that are not used are NULL,
 * so that no scan has to fetch them.
 */
static Query *
select_columns(const ChangedTable *changed, RangeTblEntry *from, Node *last)
{
	Query *query = makeNode(Query);
	List *used = used_columns(changed);

	query->commandType = CMD_SELECT;
	query->rtable = list_make1(from);
	query->jointree = makeFromExpr(list_make1(reference_to(1)), NULL);
	for (int number = 1; number <= changed->layout->natts + 1; number++)
	{
		Node *value = number > changed->layout->natts ? last : makeBoolConst(false, true);

		if (used != NIL && linitial_node(Var, used)->varattno == number)
		{
			value = linitial(used);
			used = list_delete_first(used);
		}
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry((Expr *) value, (AttrNumber) number, "column", false));
	}
	return query;
}

static RangeTblEntry *
entry_of_subquery(Query *query)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = query;
	entry->eref = makeAlias("old", NIL);
	for (int i = 0; i < list_length(query->targetList); i++)
		entry->eref->colnames = lappend(entry->eref->colnames, makeString("column"));
	return entry;
}

static Query *
union_all(Query *first, Query *second)
{
	Query *query = makeNode(Query);
	SetOperationStmt *operation = makeNode(SetOperationStmt);
	ListCell *cell;

	operation->op = SETOP_UNION;
	operation->all = true;
	operation->larg = reference_to(1);
	operation->rarg = reference_to(2);
	query->commandType = CMD_SELECT;
	query->rtable = list_make2(entry_of_subquery(first), entry_of_subquery(second));
	query->jointree = makeFromExpr(NIL, NULL);
	query->setOperations = (Node *) operation;
	foreach (cell, first->targetList)
	{
		Var *column = makeVarFromTargetEntry(1, lfirst(cell));

		operation->colTypes = lappend_oid(operation->colTypes, column->vartype);
		operation->colTypmods = lappend_int(operation->colTypmods, column->vartypmod);
		operation->colCollations = lappend_oid(operation->colCollations, column->varcollid);
		query->targetList = lappend(
			query->targetList, makeTargetEntry((Expr *) column, column->varattno, "column", false));
	}
	return query;
}

static Node *
call_is_old_row(const ChangedTable *changed)
{
	Oid types[] = {INTERNALOID, INT4OID, OIDOID, ANYOID};
	Oid function = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("is_old_row"),
								   PointerGetDatum(buildoidvector(types, lengthof(types))),
								   ObjectIdGetDatum(extension_schema()));
	Param *versions = makeNode(Param);
	List *arguments =
		list_make4(versions,
				   makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
							 Int32GetDatum(changed->position), false, true),
				   makeVar(1, TableOidAttributeNumber, OIDOID, -1, InvalidOid, 0),
				   makeVar(1, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0));

	versions->paramkind = PARAM_EXTERN;
	versions->paramid = VERSIONS_PARAMETER;
	versions->paramtype = INTERNALOID;
	versions->paramtypmod = versions->location = -1;
	return (Node *) makeFuncExpr(function, BOOLOID, list_concat(arguments, used_columns(changed)),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

/*
 * SELECT * FROM (SELECT *, is_old_row(...) AS is_old FROM table
 *                UNION ALL (SELECT *, true FROM removed OFFSET 0)) WHERE is_old
 *
 * The planner can pass a join's key down to the table's index only if the first branch has no WHERE
 * of its own, and the second stays a subquery, which is what OFFSET is for.
 */
static RangeTblEntry *
entry_of_old_table(const ChangedTable *changed, Query *around, int index)
{
	RangeTblEntry *table = copyObjectImpl(list_nth(around->rtable, index - 1));
	AttrNumber last = (AttrNumber) (changed->layout->natts + 1);
	Query *kept = select_columns(changed, table, call_is_old_row(changed));
	Query *removed =
		select_columns(changed, entry_of_store(changed, REMOVED_ROWS), makeBoolConst(true, false));
	RangeTblEntry *both = entry_of_subquery(union_all(kept, removed));
	Query *old = select_columns(changed, both, makeBoolConst(true, false));

	set_version(table, NEW_TABLE);
	share_permissions(kept, around);
	removed->limitOffset =
		(Node *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(0), false, true);
	removed->limitOption = LIMIT_OPTION_COUNT;
	old->jointree->quals = (Node *) makeVar(1, last, BOOLOID, -1, InvalidOid, 0);
	old->hasSubLinks = around->hasSubLinks;
	both->relid = table->relid; /* for lend_statistics */
	both->securityQuals = table->securityQuals;
	table->securityQuals = NIL;
	ChangeVarNodes((Node *) both->securityQuals, index, 1, 0);
	return entry_of_subquery(old);
}

static void
substitute_entry(Versions *versions, Query *query, int index)
{
	RangeTblEntry *entry = list_nth(query->rtable, index - 1);
	ChangedTable *changed = changed_table_of(versions, entry);
	RangeTblEntry *substitute;

	if (version_of(entry) == OLD_TABLE)
		substitute = entry_of_old_table(changed, query, index);
	else
	{
		substitute = entry_of_store(changed, version_of(entry));
		substitute->securityQuals = entry->securityQuals;
		versions->has_empty_version |= substitute->enrtuples == 0;
	}
	*entry = *substitute;
}

static bool
substitute_under(Node *node, void *versions)
{
	if (node == NULL)
		return false;
	if (!IsA(node, Query))
		return expression_tree_walker(node, substitute_under, versions);

	Query *query = (Query *) node;
	ListCell *cell;

	query_tree_walker(query, substitute_under, versions, QTW_IGNORE_JOINALIASES);
	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_RELATION &&
			version_of(lfirst(cell)) != NEW_TABLE)
			substitute_entry(versions, query, foreach_current_index(cell) + 1);
	return false;
}

bool
substitute_versions(Versions *versions, Query *query)
{
	versions->has_empty_version = false;
	substitute_under((Node *) query, versions);
	return !versions->has_empty_version;
}

static get_relation_stats_hook_type previous_statistics_hook;

/*
 * The planner has no statistics for a UNION ALL, so it would expect each key to match a 200th of an
 * old table, and would then scan whole tables for so many rows. This gives it the new table's.
 */
static bool
lend_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber number,
				VariableStatData *column)
{
	if (entry->rtekind != RTE_SUBQUERY || !OidIsValid(entry->relid) ||
		entry->relkind == RELKIND_VIEW)
		return previous_statistics_hook != NULL &&
			   previous_statistics_hook(root, entry, number, column);
	column->statsTuple =
		SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(entry->relid), Int16GetDatum(number),
						BoolGetDatum(has_subclass(entry->relid)));
	column->freefunc = ReleaseSysCache;
	column->acl_ok = false;
	return true;
}

PlannedStmt *
plan_over_versions(Query *query, const char *sql, ParamListInfo values)
{
	get_relation_stats_hook_type before = get_relation_stats_hook;
	PlannedStmt *volatile plan = NULL;

	/* The planner may evaluate an index's expression, and so reach any function at all. */
	if (before != lend_statistics)
		previous_statistics_hook = before;
	get_relation_stats_hook = lend_statistics;
	PG_TRY();
	{
		plan = plan_for_reading(query, sql, values, false);
	}
	PG_FINALLY();
	{
		get_relation_stats_hook = before;
	}
	PG_END_TRY();
	return plan;
}

void
run_over_versions(const Versions *versions, PlannedStmt *plan, const char *sql,
				  DestReceiver *receiver)
{
	run_plan_in(versions->environment, plan, sql, versions->parameters, receiver);
}

void
versions_end(Versions *versions)
{
	ListCell *cell;

	foreach (cell, versions->tables)
		for (TableVersion version = ADDED_ROWS; version <= ADDED_AND_REMOVED_ROWS; version++)
			tuplestore_end(((ChangedTable *) lfirst(cell))->stores[version]->reldata);
}
