/* Simplifying a source's query, and checking that its writes can be merged. See shape.h. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "compat.h"
#include "joins/shape.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "source/table_scans.h"
#include "source/view_columns.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

/* WITH queries that each use the previous one twice would otherwise double the query each time. */
#define MOST_WITH_REFERENCES 256

static bool
collect_table_entries(Node *node, void *entries)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_table_entries, entries,
								 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, collect_table_entries, entries);

	RangeTblEntry *entry = (RangeTblEntry *) node;

	/* An expanded view may leave an entry, which serves only to check privileges. */
	if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW)
		*(List **) entries = lappend(*(List **) entries, entry);
	return false;
}

List *
table_entries_in(Node *tree)
{
	List *entries = NIL;

	if (tree != NULL && IsA(tree, RangeTblEntry))
		range_table_entry_walker((RangeTblEntry *) tree, collect_table_entries, &entries,
								 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	else
		collect_table_entries(tree, &entries);
	return entries;
}

typedef struct Inlining
{
	const CommonTableExpr *with;
	Index depth; /* of the query that is being walked, below the query that has the WITH */
	int *references;
} Inlining;

/* Returns whether there are too many references. */
static bool
inline_references(Node *node, void *context)
{
	Inlining inlining = *(Inlining *) context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		inlining.depth++;
		return query_tree_walker((Query *) node, inline_references, &inlining,
								 QTW_EXAMINE_RTES_AFTER);
	}
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, inline_references, context);

	RangeTblEntry *entry = (RangeTblEntry *) node;

	if (entry->rtekind != RTE_CTE || entry->ctelevelsup != inlining.depth ||
		strcmp(entry->ctename, inlining.with->ctename) != 0)
		return false;
	*entry = (RangeTblEntry){.type = T_RangeTblEntry,
							 .rtekind = RTE_SUBQUERY,
							 .subquery = copyObjectImpl(inlining.with->ctequery),
							 .eref = entry->eref};
	IncrementVarSublevelsUp((Node *) entry->subquery, (int) inlining.depth, 1);
	return ++*inlining.references > MOST_WITH_REFERENCES;
}

/*
 * Puts each WITH query in the place of its references, and drops a DISTINCT that cannot matter.
 * Returns whether there are too many references.
 */
static bool
simplify(Node *node, void *references)
{
	if (node == NULL)
		return false;
	if (IsA(node, SubLink) && (((SubLink *) node)->subLinkType == EXISTS_SUBLINK ||
							   ((SubLink *) node)->subLinkType == ANY_SUBLINK ||
							   ((SubLink *) node)->subLinkType == ALL_SUBLINK))
		castNode(Query, ((SubLink *) node)->subselect)->distinctClause = NIL;
	if (!IsA(node, Query))
		return expression_tree_walker(node, simplify, references);

	Query *query = (Query *) node;

	while (query->cteList != NIL && !query->hasRecursive)
	{
		Inlining inlining = {llast(query->cteList), 0, references};

		query->cteList = list_delete_last(query->cteList);
		if (query_tree_walker(query, inline_references, &inlining, QTW_EXAMINE_RTES_AFTER))
			return true;
	}
	return query_tree_walker(query, simplify, references, QTW_IGNORE_JOINALIASES);
}

static const char *
obstacle_of_node(Node *node)
{
	const Query *query = (Query *) node;
	const RangeTblEntry *entry = (RangeTblEntry *) node;
	const SetOperationStmt *operation = (SetOperationStmt *) node;

	if (IsA(node, Query) && (query->hasAggs || query->groupClause != NIL ||
							 query->groupingSets != NIL || query->havingQual != NULL))
		return "it groups or aggregates rows";
	if (IsA(node, Query) && query->distinctClause != NIL)
		return "it uses DISTINCT";
	if (IsA(node, Query) && query->hasRecursive)
		return "it uses WITH RECURSIVE";
	if (IsA(node, SetOperationStmt) && (operation->op != SETOP_UNION || !operation->all))
		return "it uses INTERSECT, EXCEPT, or UNION without ALL";
	if (IsA(node, JoinExpr) && ((JoinExpr *) node)->jointype == JOIN_FULL)
		return "it uses FULL JOIN";
	if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ARRAY_SUBLINK)
		return "it makes an array of a subquery's rows";
	if (IsA(node, RangeTblEntry) && entry->rtekind != RTE_RELATION &&
		entry->rtekind != RTE_SUBQUERY && table_entries_in(node) != NIL)
		return "it has a subquery in VALUES, or in the arguments of a function in FROM";
	return NULL;
}

static bool
find_obstacle(Node *node, void *obstacle)
{
	if (node == NULL)
		return false;
	*(const char **) obstacle = obstacle_of_node(node);
	if (*(const char **) obstacle != NULL)
		return true;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_obstacle, obstacle,
								 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
	return !IsA(node, RangeTblEntry) && expression_tree_walker(node, find_obstacle, obstacle);
}

/*
 * A child's columns match its parent's by name. A child may have an expression of its own for a
 * virtual column, but the planner uses that of the table which the query names.
 */
static TableScan *
scan_of_leaf(const JoinedTable *table, Oid relid)
{
	Relation named = table_open(table->relid, NoLock);
	Relation leaf = table_open(relid, NoLock);
	TableScan *scan = palloc(sizeof(TableScan));
	List *outputs = NIL;

	for (int i = 0; i < table->column_count; i++)
	{
		AttrNumber number = table->columns[i].number;
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(named), number - 1);

		outputs =
			lappend(outputs, is_virtual(column)
								 ? expression_planner((Expr *) build_column_default(named, number))
								 : (Expr *) makeVar(1, number, column->atttypid, column->atttypmod,
													column->attcollation, 0));
	}
	*scan =
		(TableScan){.relid = relid, .outputs = map_partition_varattnos(outputs, 1, leaf, named)};
	table_close(leaf, NoLock);
	table_close(named, NoLock);
	return scan;
}

/* A partition that the planner has pruned is not among the source's leaves, and does not matter. */
static JoinedTable *
describe_table(const RangeTblEntry *entry, Query *query, List *leaves)
{
	JoinedTable *table = palloc(sizeof(JoinedTable));
	Bitmapset *used = columns_behind_outputs(
		query, bms_add_range(NULL, 1, list_length(query->targetList)), entry->relid);
	ListCell *cell;

	*table = (JoinedTable){.relid = entry->relid,
						   .has_children = entry->inh,
						   .columns = palloc(bms_num_members(used) * sizeof(PackedColumn))};
	for (int number = 0; (number = bms_next_member(used, number)) > 0;)
		table->columns[table->column_count++] =
			packed_column(get_atttype(entry->relid, (AttrNumber) number), number);
	foreach (cell, entry->inh ? find_all_inheritors(entry->relid, NoLock, NULL)
							  : list_make1_oid(entry->relid))
		if (list_member_oid(leaves, lfirst_oid(cell)))
			table->scans = lappend(table->scans, scan_of_leaf(table, lfirst_oid(cell)));
	return table;
}

static bool
is_described(const RangeTblEntry *entry, List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
		if (entry_names_table(entry, lfirst(cell)))
			return true;
	return false;
}

static JoinShape
find_shape(const Source *source)
{
	JoinShape shape = {.query = copyObject(source->query)};
	int references = 0;
	ListCell *cell;

	if (simplify((Node *) shape.query, &references))
		return (JoinShape){
			psprintf("it refers to WITH queries more than %d times", MOST_WITH_REFERENCES)};
	erase_unused_outputs(shape.query);
	if (find_obstacle((Node *) shape.query, &shape.obstacle))
		return shape;
	foreach (cell, table_entries_in((Node *) shape.query))
		if (!is_described(lfirst(cell), shape.tables))
			shape.tables =
				lappend(shape.tables, describe_table(lfirst(cell), shape.query, source->leaves));
	return shape;
}

const JoinShape *
join_shape_of(Source *source)
{
	if (source->join_shape != NULL)
		return source->join_shape;

	MemoryContext memory = AllocSetContextCreate(CurrentMemoryContext, "gpugraph join shape",
												 ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	JoinShape *shape = palloc(sizeof(JoinShape));

	*shape = find_shape(source);
	MemoryContextSwitchTo(caller);
	MemoryContextSetParent(memory, source->memory);
	return source->join_shape = shape;
}
