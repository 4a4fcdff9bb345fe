/*
 * Looking through a query for anything besides its tables that its rows could depend on.
 *
 * Only what is listed is allowed: the kinds of nodes and range table entries, the fields of a query
 * and of an entry, and in stable_functions.c the functions. So whatever a later PostgreSQL adds is
 * an obstacle until someone lists it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "source/stability.h"
#include "source/stable_functions.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define UNKNOWN_SYNTAX "it uses syntax that is not known to depend only on its tables"

static const NodeTag stable_nodes[] = {
	/* The parts of a query */
	T_List, T_Query, T_RangeTblEntry, T_RangeTblFunction, T_RangeTblRef, T_FromExpr, T_JoinExpr,
	T_TargetEntry, T_SortGroupClause, T_SetOperationStmt, T_CommonTableExpr, T_CTESearchClause,
	T_CTECycleClause,
	/* Values and calls */
	T_Var, T_Const, T_Param, T_FuncExpr, T_NamedArgExpr, T_OpExpr, T_ScalarArrayOpExpr, T_Aggref,
	T_GroupingFunc, T_SubLink,
	/* Conditions */
	T_BoolExpr, T_BooleanTest, T_NullTest, T_DistinctExpr, T_NullIfExpr, T_CoalesceExpr,
	T_MinMaxExpr, T_CaseExpr, T_CaseWhen, T_CaseTestExpr,
	/* Casts, arrays and rows */
	T_RelabelType, T_CollateExpr, T_CoerceViaIO, T_ArrayCoerceExpr, T_ConvertRowtypeExpr,
	T_ArrayExpr, T_SubscriptingRef, T_RowExpr, T_RowCompareExpr, T_FieldSelect,
	/* SQL/JSON */
	JSON_NODE_TAGS};

/* These are never part of a resident copy, but may be part of an outer value. */
static const NodeTag unstable_nodes[] = {T_SQLValueFunction, T_CoerceToDomain, T_XmlExpr,
										 T_TableFunc,		 T_WindowFunc,	   T_TableSampleClause};

static const RTEKind known_entries[] = {RTE_RELATION, RTE_SUBQUERY,	 RTE_JOIN,
										RTE_FUNCTION, RTE_TABLEFUNC, RTE_VALUES,
										RTE_CTE,	  RTE_RESULT,	 GROUP_ENTRY_KIND};

/*
 * A node uses only listed features if it equals a new node that has only the listed fields. The two
 * share those fields' pointers, so the comparison does not descend.
 */
#define ALLOW(field) (listed.field = node->field)

static bool
query_has_only_listed_fields(const Query *node)
{
	Query listed = {.type = T_Query, .commandType = CMD_SELECT};

	ALLOW(querySource), ALLOW(queryId), ALLOW(canSetTag), ALLOW(stmt_location), ALLOW(stmt_len);
	ALLOW(constraintDeps), ALLOW(hasRowSecurity);
	ALLOW(cteList), ALLOW(hasRecursive), ALLOW(rtable), ALLOW(jointree), ALLOW(hasSubLinks);
	ALLOW(targetList), ALLOW(hasTargetSRFs), ALLOW(distinctClause), ALLOW(setOperations);
	ALLOW(hasAggs), ALLOW(groupClause), ALLOW(groupDistinct), ALLOW(groupingSets);
	ALLOW(havingQual), ALLOW(sortClause);
	/* These two do nothing without a limit and a window function, which are not listed. */
	ALLOW(limitOption), ALLOW(windowClause);
	VERSIONED_QUERY_FIELDS(ALLOW);
	return equal(&listed, node);
}

static bool
entry_has_only_listed_fields(const RangeTblEntry *node)
{
	RangeTblEntry listed = {.type = T_RangeTblEntry};

	ALLOW(rtekind), ALLOW(alias), ALLOW(eref), ALLOW(lateral), ALLOW(inFromCl);
	ALLOW(relid), ALLOW(relkind), ALLOW(rellockmode), ALLOW(inh), ALLOW(securityQuals);
	ALLOW(subquery), ALLOW(security_barrier), ALLOW(functions), ALLOW(funcordinality);
	ALLOW(jointype), ALLOW(joinmergedcols), ALLOW(joinaliasvars), ALLOW(joinleftcols);
	ALLOW(joinrightcols), ALLOW(join_using_alias);
	ALLOW(values_lists), ALLOW(ctename), ALLOW(ctelevelsup), ALLOW(self_reference);
	ALLOW(coltypes), ALLOW(coltypmods), ALLOW(colcollations);
	VERSIONED_ENTRY_FIELDS(ALLOW);
	return equal(&listed, node);
}

static bool
has_tag_among(const Node *node, const NodeTag *tags, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (nodeTag(node) == tags[i])
			return true;
	return false;
}

bool
node_is_known(const Node *node)
{
	if (!IsA(node, RangeTblEntry))
		return has_tag_among(node, stable_nodes, lengthof(stable_nodes)) ||
			   has_tag_among(node, unstable_nodes, lengthof(unstable_nodes));
	for (size_t i = 0; i < lengthof(known_entries); i++)
		if (((const RangeTblEntry *) node)->rtekind == known_entries[i])
			return true;
	return false;
}

static bool
is_listed(const Node *node)
{
	if (IsA(node, Query))
		return query_has_only_listed_fields((const Query *) node);
	if (IsA(node, RangeTblEntry))
		return node_is_known(node) && entry_has_only_listed_fields((const RangeTblEntry *) node);
	if (IsA(node, Var))
		return ((const Var *) node)->varattno > 0;
	return has_tag_among(node, stable_nodes, lengthof(stable_nodes));
}

/* Only chooses the words for a node that is not listed. */
static const char *
describe_unlisted(const Node *node)
{
	if (IsA(node, Query))
	{
		const Query *query = (const Query *) node;

		return query->limitCount || query->limitOffset ? "it uses LIMIT or OFFSET"
			   : query->hasDistinctOn				   ? "it uses DISTINCT ON"
			   : query->hasWindowFuncs				   ? "it uses a window function"
			   : query->rowMarks					   ? "it locks rows"
													   : UNKNOWN_SYNTAX;
	}
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = (const RangeTblEntry *) node;

		return entry->tablesample ? "it uses TABLESAMPLE"
			   : entry->tablefunc ? "it uses XMLTABLE or JSON_TABLE"
								  : UNKNOWN_SYNTAX;
	}
	return IsA(node, Var) ? "it uses a system column or a whole row"
		   : IsA(node, CoerceToDomain)
			   ? "it uses a cast to a domain, which is not built in and immutable"
		   : IsA(node, SQLValueFunction) || IsA(node, XmlExpr)
			   ? "it uses a session's value or XML, which is not built in and immutable"
			   : UNKNOWN_SYNTAX;
}

/* The type under any domains, or its elements' type if it is an array. */
static Oid
scalar_type_of(Oid type)
{
	Oid element = get_base_element_type(type);

	return getBaseType(OidIsValid(element) ? element : type);
}

static bool
holds_stored_record(Oid type)
{
	return get_typtype(scalar_type_of(type)) == TYPTYPE_COMPOSITE;
}

/*
 * ALTER TYPE changes what a stored record holds, and rewrites no table. The operators on records
 * are not listed, and these are the ways to look at all of a record's fields without naming one.
 *
 * A record that a query builds is an obstacle too. ALTER TYPE may change a field's type as long as
 * no table stores the record, and a copy would then hold the record's image with the old layout.
 */
static bool
examines_stored_record(const Node *node)
{
	ListCell *cell;

	if (IsA(node, NullTest))
		return ((const NullTest *) node)->argisrow && !IsA(((const NullTest *) node)->arg, RowExpr);
	if (IsA(node, MinMaxExpr) || IsA(node, RowExpr))
		return holds_stored_record(exprType(node));
	if (IsA(node, TargetEntry) && ((const TargetEntry *) node)->ressortgroupref != 0)
		return holds_stored_record(exprType((Node *) ((const TargetEntry *) node)->expr));
	if (IsA(node, OpExpr) && list_length(((const OpExpr *) node)->args) == 2 &&
		exprType(node) == BOOLOID)
		return holds_stored_record(exprType(linitial(((const OpExpr *) node)->args)));
	if (IsA(node, SetOperationStmt) && ((const SetOperationStmt *) node)->groupClauses != NIL)
		foreach (cell, ((const SetOperationStmt *) node)->colTypes)
			if (holds_stored_record(lfirst_oid(cell)))
				return true;
	return false;
}

typedef struct FunctionCheck
{
	Stability *stability;
	bool is_explicit_cast;
} FunctionCheck;

/* Returns whether the function is an obstacle. */
static bool
check_function(Oid function, void *context)
{
	const FunctionCheck *check = context;

	check->stability->obstacle =
		function_obstacle(function, check->is_explicit_cast, &check->stability->uses_time_zone);
	return check->stability->obstacle != NULL;
}

/* SQL/JSON prints its arguments and parses its result with functions that are not in the tree. */
static bool
json_converts_by_settings(Node *node)
{
	Oid input, parameter;
	bool uses_time_zone = false;
	ListCell *cell;

	foreach (cell, json_constructor_arguments(node))
		if (!prints_without_settings(scalar_type_of(exprType(lfirst(cell)))))
			return true;
	getTypeInputInfo(scalar_type_of(exprType(node)), &input, &parameter);
	return contain_mutable_functions(node) ||
		   function_obstacle(input, false, &uses_time_zone) != NULL;
}

static const char *
syntax_obstacle(Node *node)
{
	if (!is_listed(node))
		return describe_unlisted(node);
	if (examines_stored_record(node))
		return "it builds or compares values of a composite type, or tests them for NULL";
	if (is_json_syntax(node) && json_converts_by_settings(node))
		return "it uses SQL/JSON with a conversion that may depend on settings";
	return NULL;
}

/* Returns whether there is an obstacle. */
static bool
check_node(Node *node, Stability *stability)
{
	FunctionCheck check = {stability, IsA(node, FuncExpr) &&
										  ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST};

	stability->has_policies |=
		IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->securityQuals != NIL;
	stability->obstacle = syntax_obstacle(node);
	return stability->obstacle != NULL || check_functions_in_node(node, check_function, &check);
}

typedef struct Walk
{
	Stability *stability;
	List *range_tables; /* of the queries around the node, innermost first */
} Walk;

/* The expression that the planner will put in a virtual column's place. NULL for other columns. */
static Node *
virtual_expression(const Var *column, List *range_tables)
{
	if ((int) column->varlevelsup >= list_length(range_tables))
		return NULL;

	RangeTblEntry *entry =
		rt_fetch(column->varno, list_nth(range_tables, (int) column->varlevelsup));

	if (entry->rtekind != RTE_RELATION)
		return NULL;

	Relation table = relation_open(entry->relid, NoLock);
	Node *expression = is_virtual(TupleDescAttr(RelationGetDescr(table), column->varattno - 1))
						   ? build_column_default(table, column->varattno)
						   : NULL;

	relation_close(table, NoLock);
	return expression;
}

static bool
check_tree(Node *node, void *context)
{
	Walk walk = *(Walk *) context;

	if (node == NULL)
		return false;
	if (check_node(node, walk.stability))
		return true;
	if (IsA(node, Var))
		return check_tree(virtual_expression((Var *) node, walk.range_tables),
						  &(Walk){walk.stability});
	if (!IsA(node, Query))
		return !IsA(node, RangeTblEntry) && expression_tree_walker(node, check_tree, context);
	walk.range_tables = lcons(((Query *) node)->rtable, list_copy(walk.range_tables));
	return query_tree_walker((Query *) node, check_tree, &walk, QTW_EXAMINE_RTES_BEFORE);
}

Stability
assess_stability(Node *tree)
{
	Stability stability = {0};

	check_tree(tree, &(Walk){&stability});
	return stability;
}

bool
node_is_stable(Node *node)
{
	Stability stability = {0};

	return !check_node(node, &stability);
}

char *
time_zone_settings(void)
{
	return psprintf("%s %s", GetConfigOption("TimeZone", false, false),
					GetConfigOption("timezone_abbreviations", false, false));
}
