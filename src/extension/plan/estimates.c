/* The sizes of arguments, and simple models of a graph in which every node has the mean degree. */
#include "postgres.h"

#include <math.h>

#include "call/function.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "plan/estimates.h"
#include "plan/relation_size.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/selfuncs.h"

/* For arguments that are not known until the call. */
#define USUAL_LIMIT 10
#define USUAL_DRAWS 100

static bool
contains_call(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return (IsA(node, FuncExpr) && function_by_oid(((FuncExpr *) node)->funcid) != NULL) ||
		   expression_tree_walker(node, contains_call, context);
}

/* An argument, as a constant if the planner can work it out without making another call. */
static Node *
argument(const PlannedCall *call, const char *name)
{
	Node *value = list_nth(call->arguments,
						   argument_position(call->names, list_length(call->arguments), name));

	return contains_call(value, NULL) ? value : estimate_expression_value(call->root, value);
}

static bool
has_value(const Node *expression)
{
	return IsA(expression, Const) && !((const Const *) expression)->constisnull;
}

static RelationSize
size_of_relation(const Node *expression)
{
	return relation_size(has_value(expression)
							 ? DatumGetObjectId(((const Const *) expression)->constvalue)
							 : InvalidOid);
}

/* The subquery that gives an expression its value, or NULL. */
static const SubPlan *
subquery_of(PlannerInfo *root, const Node *expression)
{
	const Param *parameter = (const Param *) expression;
	ListCell *cell;

	if (IsA(expression, SubPlan))
		return (const SubPlan *) expression;
	if (!IsA(parameter, Param) || parameter->paramkind != PARAM_EXEC)
		return NULL;
	for (; root != NULL; root = root->parent_root)
		foreach (cell, root->init_plans)
			if (list_member_int(lfirst_node(SubPlan, cell)->setParam, parameter->paramid))
				return lfirst(cell);
	return NULL;
}

static bool
is_array_agg(const Plan *plan)
{
	const Aggref *value = (Aggref *) linitial_node(TargetEntry, plan->targetlist)->expr;

	return IsA(value, Aggref) && value->aggfnoid == F_ARRAY_AGG_ANYNONARRAY &&
		   value->aggsplit == AGGSPLIT_SIMPLE;
}

/* PostgreSQL knows the length of a written array, but not that of one from a subquery's rows. */
static double
length_of_array(PlannerInfo *root, Node *expression)
{
	if (IsA(expression, ArrayCoerceExpr))
		return length_of_array(root, (Node *) ((ArrayCoerceExpr *) expression)->arg);

	const SubPlan *subquery = subquery_of(root, expression);
	const Plan *plan = subquery != NULL ? planner_subplan_get_plan(root, subquery) : NULL;

	if (plan != NULL && subquery->subLinkType == ARRAY_SUBLINK)
		return plan->plan_rows;
	if (plan != NULL && IsA(plan, Agg) && is_array_agg(plan))
		return outerPlan(plan)->plan_rows;
	return estimated_array_length(root, expression);
}

double
estimate_size(const PlannedCall *call, const char *name)
{
	Node *value = argument(call, name);

	return exprType(value) == REGCLASSOID ? size_of_relation(value).rows
										  : length_of_array(call->root, value);
}

double
estimate_nodes(const PlannedCall *call, const char *name)
{
	return size_of_relation(argument(call, name)).nodes;
}

static double
as_limit(Datum value, bool is_null)
{
	return is_null || DatumGetInt64(value) < 0 ? INFINITY : (double) DatumGetInt64(value);
}

double
estimate_limit(const PlannedCall *call, const char *name)
{
	const Const *value = (Const *) argument(call, name);

	return IsA(value, Const) ? as_limit(value->constvalue, value->constisnull) : USUAL_LIMIT;
}

double
estimate_number_limit(const PlannedCall *call, const char *name)
{
	const Const *value = (Const *) argument(call, name);

	if (!IsA(value, Const))
		return USUAL_LIMIT;
	return !value->constisnull && DatumGetFloat8(value->constvalue) >= 0
			   ? DatumGetFloat8(value->constvalue)
			   : INFINITY;
}

bool
estimate_is_null(const PlannedCall *call, const char *name)
{
	const Const *value = (Const *) argument(call, name);

	return IsA(value, Const) && value->constisnull;
}

bool
estimate_flag(const PlannedCall *call, const char *name)
{
	const Node *value = argument(call, name);

	return has_value(value) && DatumGetBool(((const Const *) value)->constvalue);
}

static double
mean_degree(const PlannedCall *call, RelationSize graph)
{
	const Const *direction = (Const *) argument(call, "direction");
	bool is_both = has_value((Node *) direction) &&
				   pg_strcasecmp(TextDatumGetCString(direction->constvalue), "both") == 0;

	return (is_both ? 2 : 1) * graph.rows / graph.nodes;
}

/* 1 + degree + ... + degree^hops. Near a degree of 1, as along a path, each hop adds one node. */
static double
nodes_within(double degree, double hops)
{
	return fabs(degree - 1) < 0.01 ? hops + 1 : (pow(degree, hops + 1) - 1) / (degree - 1);
}

/*
 * A search that its limit does not stop reaches anything from a few nodes to the whole graph, and
 * the mean degree cannot say which. The two mistakes are not equally dear. Looking up every node in
 * an index takes a few times as long as a hash join, but hashing a whole table for a few nodes can
 * take hundreds of times as long as looking them up. So such a search gets the cube root of the
 * nodes: few enough for an index if there is one, and too many for a nested loop without one.
 */
double
estimate_reach(const PlannedCall *call, double starts, double hops)
{
	RelationSize graph = size_of_relation(argument(call, "graph"));
	double degree = mean_degree(call, graph);
	/* A limit of twice the hops that would cover the graph is only there as a guard. */
	bool is_unlimited = nodes_within(degree, hops / 2) >= graph.nodes;
	double each = is_unlimited ? cbrt(graph.nodes) : nodes_within(degree, hops);

	return Min(Max(starts, 1) * each, Max(graph.nodes, starts));
}

double
estimate_draws(const PlannedCall *call, double starts)
{
	const Const *fanouts = (Const *) argument(call, "fanouts");

	if (!has_value((Node *) fanouts))
		return starts * USUAL_DRAWS;

	RelationSize graph = size_of_relation(argument(call, "graph"));
	double degree = mean_degree(call, graph);
	ArrayIterator each = array_create_iterator(DatumGetArrayTypeP(fanouts->constvalue), 0, NULL);
	double draws = 0;
	Datum fanout;
	bool is_null;

	for (double frontier = starts; array_iterate(each, &fanout, &is_null);)
	{
		frontier *= Min(as_limit(fanout, is_null), degree);
		draws += frontier;
		frontier = Min(frontier, Max(graph.nodes, starts));
	}
	return draws;
}

/*
 * A share f of the nodes has f^2 of the edges if it is drawn at random, and about f if it is a
 * neighbourhood. This takes the middle, f^1.5.
 */
double
estimate_induced(const PlannedCall *call, double sources, double targets)
{
	RelationSize graph = size_of_relation(argument(call, "graph"));

	return graph.rows * pow(Min(sources / graph.nodes, 1) * Min(targets / graph.nodes, 1), 0.75);
}
