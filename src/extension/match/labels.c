/* Finding a label's relation and columns, and working out the nodes' key types. See labels.h. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "columns/hints.h"
#include "match/bare_nodes.h"
#include "match/labels.h"
#include "match/tokens.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* Errors here have no position of their own, and get that of the label. */
static KeyColumn
find_key_column(Relation relation, const Field *fields, int i)
{
	Form_pg_attribute column = find_one_column(relation, fields[i].name);
	const char *role = fields[1].name != NULL ? "edges" : "nodes";

	if (column == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("relation \"%s\" has no column \"%s\"", RelationGetRelationName(relation),
					   fields[i].name),
				errhint_view(relation, role, NULL, fields, NIL));

	Oid type = upload_type(column, CONTENT_KEY);

	if (!OidIsValid(type))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of relation \"%s\" has type %s, but keys are whole numbers, "
					   "uuids, or text that is compared exactly",
					   NameStr(column->attname), RelationGetRelationName(relation),
					   format_type_be(column->atttypid)),
				errhint_view(relation, role, NULL, fields, NIL));
	return (KeyColumn){RelationGetRelid(relation), column->attnum, type, key_type_of_column(type)};
}

/* The edge that goes back is the row with its ends and its costs swapped. */
static void
find_routing_costs(Relation relation, ElementLabel *label)
{
	Form_pg_attribute cost = find_one_column(relation, "cost");
	Form_pg_attribute reverse_cost = find_one_column(relation, "reverse_cost");

	if (cost == NULL || reverse_cost == NULL)
		return;
	if (!is_number_type(getBaseType(cost->atttypid)) || cost->atttypid != reverse_cost->atttypid ||
		get_atttype(label->relid, label->ends[0].number) !=
			get_atttype(label->relid, label->ends[1].number))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("relation \"%s\" has edges both ways, so its ends need one type, and its "
					   "costs one number type",
					   RelationGetRelationName(relation)),
				errhint("Use a view that casts them."));
	label->costs[0] = cost->attnum;
	label->costs[1] = reverse_cost->attnum;
}

static void
resolve_label(ParseState *state, ElementLabel *label, bool is_edge)
{
	ParseCallbackState position;

	setup_parser_errposition_callback(&position, state, label->name->location);
	label->relid = RangeVarGetRelid(label->name, AccessShareLock, false);

	Relation relation = open_readable(label->relid);
	bool long_names = !has_pair(relation, "src", "dst") && has_pair(relation, "source", "target");
	bool has_id = column_named(relation, "node") == NULL && column_named(relation, "id") != NULL;
	const Field edge[] = {{long_names ? "source" : "src", "src", CONTENT_KEY, REQUIRED},
						  {long_names ? "target" : "dst", "dst", CONTENT_KEY, REQUIRED},
						  {0}};
	const Field node[] = {{has_id ? "id" : "node", "node", CONTENT_KEY, REQUIRED}, {0}};

	for (int end = 0; end < 2; end++)
		label->ends[end] = find_key_column(relation, is_edge ? edge : node, is_edge ? end : 0);
	if (is_edge)
		find_routing_costs(relation, label);
	relation_close(relation, NoLock);
	cancel_parser_errposition_callback(&position);
}

/* In :a|a, an edge is still only one edge. */
static void
resolve_labels_of(ParseState *state, Pattern *pattern, Element *element)
{
	List *relids = NIL;
	ListCell *cell;

	foreach (cell, element->labels)
	{
		ElementLabel *label = lfirst(cell);

		resolve_label(state, label, element->is_edge);
		if (list_member_oid(relids, label->relid))
			element->labels = foreach_delete_current(element->labels, cell);
		relids = lappend_oid(relids, label->relid);
	}
	pattern->relids = list_concat_unique_oid(pattern->relids, relids);
	element->columns = list_make1(NULL);
}

static void
reject_second_use(const Pattern *pattern, const char *name, int location, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_DUPLICATE_ALIAS),
			errmsg("variable \"%s\" is declared more than once", name), errhint("%s", hint),
			errposition_in(pattern->query, location));
}

static void
check_names(const Pattern *pattern)
{
	const Element *end = pattern->elements + pattern->element_count;

	for (const Element *each = pattern->elements; each < end; each++)
		for (const Element *earlier = pattern->elements; earlier < each; earlier++)
			if (is_one_variable(earlier, each) && (each->is_edge || earlier->is_edge))
				reject_second_use(pattern, each->name, each->location,
								  "Only a node may occur twice.");
			else if (is_one_variable(earlier, each) && each->group != earlier->group)
				reject_second_use(pattern, each->name, each->location,
								  "Within a group, use another name and compare the two in WHERE.");
	for (int i = 0; i < list_length(pattern->paths); i++)
	{
		const PatternPath *path = path_at(pattern, i);
		bool is_taken = false;

		for (const Element *each = pattern->elements; each < end; each++)
			is_taken |= is_named(each, path->name);
		for (int j = 0; j < i && path->name != NULL; j++)
			is_taken |= path_at(pattern, j)->name != NULL &&
						strcmp(path_at(pattern, j)->name, path->name) == 0;
		if (is_taken)
			reject_second_use(pattern, path->name, path->location,
							  "A path needs a name of its own.");
	}
}

/* Returns whether the node had no type yet. `keys` may be NULL. */
static bool
give_key_type(Pattern *pattern, int node, const KeyType *keys)
{
	Element *element = &pattern->elements[node];

	if (keys == NULL || element->keys == keys)
		return false;
	if (element->keys != NULL)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s would join keys of types %s and %s",
					   element->name != NULL ? psprintf("node \"%s\"", element->name) : "a node",
					   format_type_be(element->keys->type), format_type_be(keys->type)),
				errposition_in(pattern->query, element->location));
	element->keys = keys;
	return true;
}

static bool
share_key_type(Pattern *pattern, int a, int b)
{
	return give_key_type(pattern, a, pattern->elements[b].keys) ||
		   give_key_type(pattern, b, pattern->elements[a].keys);
}

static bool
spread_key_types(Pattern *pattern)
{
	bool has_spread = false;
	ListCell *cell;

	for (int a = 0; a < pattern->element_count; a++)
		for (int b = 0; b < a; b++)
			if (is_one_variable(&pattern->elements[a], &pattern->elements[b]))
				has_spread |= share_key_type(pattern, a, b);
	foreach (cell, pattern->links)
	{
		const Link *link = lfirst(cell);

		if (!link->repeats)
			continue;
		has_spread |= share_key_type(pattern, link->first, link->first + 1);
		has_spread |= share_key_type(pattern, link->last, link->last - 1);
		if (link->least != 1 || link->most != 1)
			has_spread |= share_key_type(pattern, link->first, link->last);
	}
	return has_spread;
}

static void
assign_key_types(Pattern *pattern)
{
	ListCell *cell;

	for (int i = 0; i < pattern->element_count; i++)
	{
		const Element *element = &pattern->elements[i];

		if (!element->is_edge && element->labels != NIL)
			give_key_type(pattern, i, ((ElementLabel *) linitial(element->labels))->ends[0].keys);
		for (int side = -1; element->is_edge && side <= 1; side += 2)
			foreach (cell, columns_at_side(element, side))
				give_key_type(pattern, i + side, ((KeyColumn *) lfirst(cell))->keys);
	}
	while (spread_key_types(pattern))
		continue;
	for (int i = 0; i < pattern->element_count; i++)
		if (!pattern->elements[i].is_edge && pattern->elements[i].keys == NULL)
			reject_lone_node(pattern, i);
}

static Var *
column_variable(Oid relid, AttrNumber number)
{
	Oid type, collation;
	int32 modifier;

	get_atttypetypmodcoll(relid, number, &type, &modifier, &collation);
	return makeVar(1, number, type, modifier, collation, 0);
}

/* Adds the key columns of the edges on both sides of the node, also of those in a group. */
static List *
add_columns_beside(List *columns, const Pattern *pattern, int node)
{
	const PatternPath *path = path_of(pattern, node);

	for (int side = -1; side <= 1; side += 2)
	{
		if (node == (side < 0 ? path->first : path->last))
			continue;

		const Element *next = &pattern->elements[node + side];

		if (next->is_edge || next->group != NO_GROUP)
			columns =
				list_concat(columns, columns_at_side(next->is_edge ? next : next + side, -side));
	}
	return columns;
}

/* The label's column, or else the columns of the edges beside each occurrence of the variable. */
static List *
columns_that_collate(const Pattern *pattern, int node)
{
	const Element *own = &pattern->elements[node];
	List *columns = NIL;

	if (own->labels != NIL)
		return list_make1(&((ElementLabel *) linitial(own->labels))->ends[0]);
	for (int i = 0; i < pattern->element_count; i++)
		if (i == node ||
			(is_one_variable(own, &pattern->elements[i]) && pattern->elements[i].part == own->part))
			columns = add_columns_beside(columns, pattern, i);
	return columns != NIL ? columns : columns_with_keys_of(pattern, node);
}

/* As in UNION ALL, any other collation wins over the default, and two others leave the default. */
static Oid
collation_of_keys(const Pattern *pattern, int node)
{
	Oid usual = get_typcollation(pattern->elements[node].keys->type), collation = usual;
	ListCell *cell;

	foreach (cell, columns_that_collate(pattern, node))
	{
		const KeyColumn *column = lfirst(cell);
		Oid other = column_variable(column->relid, column->number)->varcollid;

		if (other == usual || other == collation)
			continue;
		if (collation != usual)
			return usual;
		collation = other;
	}
	return collation;
}

void
resolve_labels(ParseState *state, Pattern *pattern)
{
	check_names(pattern);
	for (int i = 0; i < pattern->element_count; i++)
		resolve_labels_of(state, pattern, &pattern->elements[i]);
	assign_key_types(pattern);
	for (int i = 0; i < pattern->element_count; i++)
		if (!pattern->elements[i].is_edge)
			pattern->elements[i].key_collation = collation_of_keys(pattern, i);
}

/* Keys and properties as expressions */

Var *
key_variable(const Pattern *pattern, int element, int location)
{
	const Element *node = &pattern->elements[element];
	Var *key = makeVar(element + 1, KEY_COLUMN, node->keys->type, -1, node->key_collation, 0);

	key->location = location;
	return key;
}

static Node *
cast(Node *expression, Oid type)
{
	return coerce_to_target_type(NULL, expression, exprType(expression), type, -1,
								 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
}

Node *
key_expression(const KeyColumn *column)
{
	return cast((Node *) column_variable(column->relid, column->number), column->keys->type);
}

Var *
as_key(Node *expression)
{
	const FuncExpr *call = (FuncExpr *) expression;

	if (IsA(expression, RelabelType))
		return as_key((Node *) ((RelabelType *) expression)->arg);
	if (IsA(expression, CollateExpr))
		return as_key((Node *) ((CollateExpr *) expression)->arg);
	if (IsA(call, FuncExpr) && call->funcformat == COERCE_IMPLICIT_CAST &&
		(call->funcid == F_INT4_INT8 || call->funcid == F_INT2_INT8))
		return as_key(linitial(call->args));
	return IsA(expression, Var) && ((Var *) expression)->varno < DERIVED_VARNO &&
				   ((Var *) expression)->varattno == KEY_COLUMN
			   ? (Var *) expression
			   : NULL;
}

/* A label's key column is the node itself, so that a condition on it finds where to start. */
static Node *
key_as_column(const Pattern *pattern, int element, const Var *column, int location)
{
	Node *key = (Node *) key_variable(pattern, element, location);
	Oid type = column->vartype;

	if (type == TEXTOID || type == VARCHAROID)
		return (Node *) makeRelabelType((Expr *) key, type, column->vartypmod, column->varcollid,
										COERCE_IMPLICIT_CAST);
	if (type == INT2OID || type == INT4OID)
		return (Node *) makeFuncExpr(type == INT2OID ? F_INT2_INT8 : F_INT4_INT8, type,
									 list_make1(key), InvalidOid, InvalidOid, COERCE_IMPLICIT_CAST);
	return type == exprType(key) ? key : NULL;
}

/* A label that lacks the column has an untyped NULL. Returns NIL if all lack it. */
static List *
sources_of(ParseState *state, const Element *element, const char *name, int location)
{
	List *sources = NIL;
	bool is_found = false;
	ParseCallbackState position;
	ListCell *cell;

	setup_parser_errposition_callback(&position, state, location);
	foreach (cell, element->labels)
	{
		Relation relation = relation_open(((ElementLabel *) lfirst(cell))->relid, NoLock);
		Form_pg_attribute column = find_one_column(relation, name);

		is_found |= column != NULL;
		sources = lappend(sources, column != NULL
									   ? (Node *) column_variable(relation->rd_id, column->attnum)
									   : (Node *) makeNullConst(UNKNOWNOID, -1, InvalidOid));
		if (column != NULL)
			llast_node(Var, sources)->location = location;
		relation_close(relation, NoLock);
	}
	cancel_parser_errposition_callback(&position);
	return is_found ? sources : NIL;
}

static ElementColumn *
add_column(ParseState *state, Element *element, int number, const char *name, List *sources)
{
	const char *context = psprintf("property \"%s\":", name);
	Oid type = select_common_type(state, sources, context, NULL);
	ElementColumn *column = palloc(sizeof(ElementColumn));
	ListCell *cell;

	foreach (cell, sources)
		lfirst(cell) = coerce_to_common_type(state, lfirst(cell), type, context);
	element->columns = lappend(element->columns, column);
	*column = (ElementColumn){pstrdup(name),
							  makeVar(number + 1, (AttrNumber) list_length(element->columns), type,
									  select_common_typmod(state, sources, type),
									  select_common_collation(state, sources, false), 0),
							  sources};
	return column;
}

Node *
find_property(ParseState *state, Pattern *pattern, int number, const char *name, int location)
{
	Element *element = &pattern->elements[number];
	ElementColumn *column = NULL;

	for (int i = KEY_COLUMN; i < list_length(element->columns); i++)
		if (strcmp(((ElementColumn *) list_nth(element->columns, i))->name, name) == 0)
			column = list_nth(element->columns, i);
	if (column == NULL)
	{
		List *sources = sources_of(state, element, name, location);

		if (sources == NIL)
			return NULL;

		bool is_key =
			!element->is_edge && linitial_node(Var, sources)->varattno ==
									 ((ElementLabel *) linitial(element->labels))->ends[0].number;
		Node *key = is_key ? key_as_column(pattern, number, linitial(sources), location) : NULL;

		if (key != NULL)
			return key;
		column = add_column(state, element, number, name, sources);
	}

	Var *variable = copyObject(column->variable);

	variable->location = location;
	return (Node *) variable;
}

void
reject_too_many_words(const Pattern *pattern, const char *owner, int location)
{
	ereport(
		ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		errmsg("the pattern needs more than %d words for each row of %s", MAX_COLUMNS - 2, owner),
		errdetail("A uuid takes two, and so does a numeric or a string that is compared. "
				  "Any other property that is compared or returned takes one."),
		errhint("Return a key, and join the relation in the query around the call."),
		errposition_in(pattern->query, location));
}
