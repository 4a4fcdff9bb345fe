/* Finding outer values in a query, and evaluating them. See outer_values.h. */
#include "postgres.h"

#include "access/htup_details.h"
#include "attempt.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "columns/packing.h"
#include "compat.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "source/outer_values.h"
#include "source/running.h"
#include "source/stability.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#define MAX_PACKED_BYTES 262144

typedef struct Extractor
{
	List *expressions; /* the outer values so far, in the order of their parameters */
	bool in_policy;
	bool has_inlined;
} Extractor;

/* `context` counts the subqueries between the node and the expression that is being asked about. */
static bool
depends_on_row(Node *node, void *context)
{
	uintptr_t depth = (uintptr_t) context;

	if (node == NULL)
		return false;
	if (!node_is_known(node))
		return true;
	if (IsA(node, Var))
		return ((Var *) node)->varlevelsup >= depth;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_CTE &&
			   ((RangeTblEntry *) node)->ctelevelsup >= depth;
	if (IsA(node, Query))
		return ((Query *) node)->rowMarks != NIL ||
			   query_tree_walker((Query *) node, depends_on_row, (void *) (depth + 1),
								 QTW_EXAMINE_RTES_BEFORE);
	/* The cast of each element refers only to that element. */
	if (IsA(node, ArrayCoerceExpr))
		return depends_on_row((Node *) ((ArrayCoerceExpr *) node)->arg, context);
	if (IsA(node, GroupingFunc) || (IsA(node, Aggref) && ((Aggref *) node)->agglevelsup >= depth) ||
		(IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN) ||
		(depth == 0 && (IsA(node, WindowFunc) || IsA(node, Param) || IsA(node, CaseTestExpr))))
		return true;
	return expression_tree_walker(node, depends_on_row, context);
}

/* Other nodes, such as the arm of a CASE, cannot stand alone. */
static bool
is_whole_expression(const Node *node)
{
	return IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, SQLValueFunction) ||
		   IsA(node, SubLink) || IsA(node, CoerceViaIO) || IsA(node, CoerceToDomain) ||
		   IsA(node, RelabelType) || IsA(node, NullIfExpr) || IsA(node, CoalesceExpr) ||
		   IsA(node, CaseExpr) || IsA(node, BoolExpr) || IsA(node, ScalarArrayOpExpr) ||
		   IsA(node, ArrayExpr) || IsA(node, ArrayCoerceExpr) || IsA(node, FieldSelect) ||
		   IsA(node, NullTest) || IsA(node, BooleanTest) || IsA(node, DistinctExpr) ||
		   IsA(node, MinMaxExpr) || IsA(node, SubscriptingRef) || is_json_syntax(node);
}

/*
 * A subquery that depends only on its tables stays in the query, since its result may be too large
 * for a fingerprint. A subquery in a policy is taken out all the same, because `track` does not
 * reach its tables.
 */
static bool
is_outer_value(Node *node, const Extractor *extractor)
{
	if (!is_whole_expression(node) || depends_on_row(node, 0) || expression_returns_set(node))
		return false;

	Oid type = exprType(node);
	Stability stability = assess_stability(node);

	return get_typtype(type) != TYPTYPE_PSEUDO && !type_is_rowtype(type) &&
		   !contain_volatile_functions(node) &&
		   (stability.obstacle != NULL || stability.has_policies || stability.uses_time_zone ||
			(extractor->in_policy && IsA(node, SubLink)));
}

static Node *
parameter_for(Node *expression, Extractor *extractor)
{
	Param *parameter = makeNode(Param);
	int position = 0;

	extractor->expressions = list_append_unique(extractor->expressions, copyObjectImpl(expression));
	while (!equal(list_nth(extractor->expressions, position), expression))
		position++;
	parameter->paramkind = PARAM_EXTERN;
	parameter->paramid = RESERVED_PARAMETERS + position + 1;
	parameter->paramtype = exprType(expression);
	parameter->paramtypmod = exprTypmod(expression);
	parameter->paramcollid = exprCollation(expression);
	parameter->location = -1;
	return (Node *) parameter;
}

static bool
find_subquery_column(Node *node, void *column)
{
	if (node != NULL && IsA(node, Param))
		*(Node **) column = node;
	return node != NULL &&
		   (IsA(node, Param) || expression_tree_walker(node, find_subquery_column, column));
}

static Node *
column_as_element(Node *node, void *context)
{
	if (node == NULL || !IsA(node, Param))
		return expression_tree_mutator(node, column_as_element, context);

	CaseTestExpr *element = makeNode(CaseTestExpr);

	element->typeId = exprType(node);
	element->typeMod = exprTypmod(node);
	element->collation = exprCollation(node);
	return (Node *) element;
}

/* `member` is the subquery's column, under any casts that the comparison needs. */
static Node *
cast_like_member(SubLink *array, Node *member)
{
	if (IsA(member, Param))
		return (Node *) array;

	ArrayCoerceExpr *cast = makeNode(ArrayCoerceExpr);

	cast->arg = (Expr *) array;
	cast->elemexpr = (Expr *) column_as_element(member, NULL);
	cast->resulttype = get_array_type(exprType(member));
	cast->resulttypmod = exprTypmod(member);
	cast->resultcollid = exprCollation(member);
	cast->coerceformat = COERCE_IMPLICIT_CAST;
	cast->location = -1;
	return (Node *) cast;
}

static bool
can_be_array_element(Oid type)
{
	return !type_is_array_domain(type) && OidIsValid(get_array_type(type));
}

/*
 * Turns `x IN (SELECT ...)` into `x = ANY (ARRAY(SELECT ...))`, and likewise for ALL, if that array
 * is an outer value. Otherwise returns NULL.
 */
static ScalarArrayOpExpr *
membership_in_array(const SubLink *link, const Extractor *extractor)
{
	const OpExpr *test = (OpExpr *) link->testexpr;

	if ((link->subLinkType != ANY_SUBLINK && link->subLinkType != ALL_SUBLINK) ||
		!IsA(test, OpExpr) || list_length(test->args) != 2)
		return NULL;

	Node *member = lsecond(test->args);
	Node *column = NULL;
	SubLink *array = makeNode(SubLink);

	if (!find_subquery_column(member, &column) || !can_be_array_element(exprType(column)) ||
		!can_be_array_element(exprType(member)) || contain_volatile_functions(member))
		return NULL;
	array->subLinkType = ARRAY_SUBLINK;
	array->subselect = copyObjectImpl(link->subselect);
	array->location = -1;
	if (!is_outer_value((Node *) array, extractor))
		return NULL;

	Query *rows = (Query *) array->subselect;
	ScalarArrayOpExpr *membership = makeNode(ScalarArrayOpExpr);

	/* A result of this many rows is refused whatever they are, so the rest need not be read. */
	if (rows->limitCount == NULL && rows->limitOffset == NULL)
	{
		rows->limitCount =
			(Node *) makeConst(INT8OID, -1, InvalidOid, 8,
							   Int64GetDatum(INT64CONST(8) * MAX_PACKED_BYTES), false, true);
		rows->limitOption = LIMIT_OPTION_COUNT;
	}
	membership->opno = test->opno;
	membership->opfuncid = test->opfuncid;
	membership->useOr = link->subLinkType == ANY_SUBLINK;
	membership->inputcollid = test->inputcollid;
	membership->args = list_make2(linitial(test->args), cast_like_member(array, member));
	membership->location = -1;
	return membership;
}

static bool
is_sql_function(Oid function, void *context)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool is_sql = row != NULL && ((Form_pg_proc) GETSTRUCT(row))->prolang == SQLlanguageId;

	if (row != NULL)
		ReleaseSysCache(row);
	return is_sql;
}

static Node *extract(Node *node, void *context);

/* The policies go first and apart, since every subquery in a policy is an outer value. */
static Node *
extract_from_query(Query *query, Extractor *extractor)
{
	bool in_policy = extractor->in_policy;
	ListCell *cell;

	/* Grouping sets make a grouped expression NULL in some rows, even one that ignores the row. */
	if (query->groupingSets != NIL)
		return (Node *) query;
	extractor->in_policy = true;
	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		entry->securityQuals = (List *) extract((Node *) entry->securityQuals, extractor);
	}
	extractor->in_policy = in_policy;
	return (Node *) query_tree_mutator(query, extract, extractor, QTW_IGNORE_JOINALIASES);
}

static Node *
extract(Node *node, void *context)
{
	Extractor *extractor = context;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
		return extract_from_query((Query *) node, extractor);
	if (is_outer_value(node, extractor))
		return parameter_for(node, extractor);

	ScalarArrayOpExpr *membership =
		IsA(node, SubLink) ? membership_in_array((SubLink *) node, extractor) : NULL;

	if (membership != NULL)
	{
		Node *member = extract(linitial(membership->args), extractor);

		membership->args = list_make2(member, parameter_for(lsecond(membership->args), extractor));
		return (Node *) membership;
	}
	node = expression_tree_mutator(node, extract, extractor);

	/* A function in SQL may have a body that is allowed, as the || of text and a number has. */
	if ((IsA(node, FuncExpr) || IsA(node, OpExpr)) && !node_is_stable(node) &&
		check_functions_in_node(node, is_sql_function, NULL) && !expression_returns_set(node))
	{
		Node *inlined = eval_const_expressions(NULL, node);

		extractor->has_inlined = true;
		return expression_tree_mutator(inlined, extract, extractor);
	}
	return node;
}

static Query *
select_of(List *expressions)
{
	Query *query = makeNode(Query);
	ListCell *cell;

	query->commandType = CMD_SELECT;
	query->canSetTag = true;
	query->hasSubLinks = true;
	query->jointree = makeFromExpr(NIL, NULL);
	foreach (cell, expressions)
		query->targetList =
			lappend(query->targetList,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									"value", false));
	return query;
}

Extraction
extract_outer_values(const Query *query)
{
	Extractor extractor = {0};
	Extraction extraction = {.query = (Query *) extract(copyObjectImpl(query), &extractor)};

	extraction.values = extractor.expressions != NIL ? select_of(extractor.expressions) : NULL;
	extraction.has_inlined = extractor.has_inlined;
	return extraction;
}

Node *
outer_value_expression(const Query *values, int number)
{
	return (Node *) list_nth_node(TargetEntry, values->targetList, number - RESERVED_PARAMETERS - 1)
		->expr;
}

static bool
renumber(Node *node, void *context)
{
	List **kept = context;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, renumber, kept, 0);
	if (!IsA(node, Param) || ((Param *) node)->paramkind != PARAM_EXTERN)
		return expression_tree_walker(node, renumber, kept);

	Param *parameter = (Param *) node;
	int position = 0;

	*kept = list_append_unique_int(*kept, parameter->paramid);
	while (list_nth_int(*kept, position) != parameter->paramid)
		position++;
	parameter->paramid = RESERVED_PARAMETERS + position + 1;
	return false;
}

Query *
renumber_outer_values(Query *query, const Query *values, List **kept)
{
	List *expressions = NIL;
	ListCell *cell;

	*kept = NIL;
	renumber((Node *) query, kept);
	foreach (cell, *kept)
		expressions = lappend(expressions, outer_value_expression(values, lfirst_int(cell)));
	return expressions != NIL ? select_of(expressions) : NULL;
}

ParamListInfo
some_outer_values(ParamListInfo values, const List *kept)
{
	ListCell *cell;

	if (kept == NIL)
		return NULL;

	ParamListInfo some = makeParamList(RESERVED_PARAMETERS + list_length(kept));

	memcpy(some->params, values->params, RESERVED_PARAMETERS * sizeof(ParamExternData));
	foreach (cell, kept)
		some->params[RESERVED_PARAMETERS + foreach_current_index(cell)] =
			values->params[lfirst_int(cell) - 1];
	return some;
}

void
pack_outer_values(StringInfo packed, ParamListInfo values)
{
	for (int i = RESERVED_PARAMETERS; values != NULL && i < values->numParams; i++)
	{
		PackedColumn column = packed_column(values->params[i].ptype, i);

		pack_value(packed, &column, values->params[i].value, values->params[i].isnull);
	}
}

ParamListInfo
null_outer_values(const Query *query)
{
	List *columns = query != NULL ? query->targetList : NIL;
	ParamListInfo values = makeParamList(RESERVED_PARAMETERS + list_length(columns));

	for (int i = 0; i < values->numParams; i++)
	{
		Oid type =
			i < RESERVED_PARAMETERS
				? INT8OID
				: exprType(
					  (Node *) list_nth_node(TargetEntry, columns, i - RESERVED_PARAMETERS)->expr);

		values->params[i] = (ParamExternData){.isnull = true, .ptype = type};
	}
	return values;
}

typedef struct Evaluation
{
	DestReceiver receiver;
	const Query *query;
	const char *sql;
	MemoryContext memory;
	StringInfo packed;
	ParamListInfo values;
} Evaluation;

static bool
keep_values(TupleTableSlot *slot, DestReceiver *receiver)
{
	Evaluation *evaluation = (Evaluation *) receiver;
	MemoryContext caller = MemoryContextSwitchTo(evaluation->memory);
	int count = slot->tts_tupleDescriptor->natts;

	slot_getallattrs(slot);
	evaluation->values = null_outer_values(evaluation->query);
	for (int i = 0; i < count; i++)
	{
		ParamExternData *value = &evaluation->values->params[RESERVED_PARAMETERS + i];
		PackedColumn column =
			packed_column(TupleDescAttr(slot->tts_tupleDescriptor, i)->atttypid, i);
		int start = evaluation->packed->len;

		/* The value is read back from its packed bytes, so that the two cannot differ. */
		pack_value(evaluation->packed, &column, slot->tts_values[i], slot->tts_isnull[i]);
		value->pflags = PARAM_FLAG_CONST;
		value->value = unpack_value(&(Unread){evaluation->packed->data + start,
											  evaluation->packed->data + evaluation->packed->len},
									&column, &value->isnull);
	}
	MemoryContextSwitchTo(caller);
	return true;
}

/* Planned each time, since the planner calls the functions that are marked IMMUTABLE. */
static void
evaluate(void *argument)
{
	Evaluation *evaluation = argument;
	PlannedStmt *plan = run_planner(copyObjectImpl(evaluation->query), evaluation->sql, 0, NULL);

	run_plan(plan, evaluation->sql, NULL, &evaluation->receiver);
}

ParamListInfo
evaluate_outer_values(const Query *values, const char *sql, StringInfo packed)
{
	Evaluation evaluation = {*None_Receiver, values, sql, CurrentMemoryContext, packed, NULL};

	evaluation.receiver.receiveSlot = keep_values;
	return attempt(evaluate, &evaluation) && packed->len <= MAX_PACKED_BYTES ? evaluation.values
																			 : NULL;
}

static Node *
bind_values(Node *node, void *values)
{
	if (node == NULL)
		return NULL;
	if (!IsA(node, Param))
		return expression_tree_mutator(node, bind_values, values);

	const Param *parameter = (Param *) node;
	const ParamExternData *value = &((ParamListInfo) values)->params[parameter->paramid - 1];
	PackedColumn type = packed_column(parameter->paramtype, 0);

	Assert(parameter->paramkind == PARAM_EXTERN);
	return (Node *) makeConst(type.type, parameter->paramtypmod, parameter->paramcollid,
							  type.length, value->value, value->isnull, type.by_value);
}

Node *
bind_outer_values(Node *expression, ParamListInfo values)
{
	return bind_values(expression, values);
}
