/* Putting a pattern's expressions in the terms of a label's columns, and writing them as SQL. */
#include "postgres.h"

#include "catalog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "match/guards.h"
#include "match/label_query.h"
#include "match/labels.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "source/device_condition.h"
#include "source/outer_values.h"
#include "source/source.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

/* Each item repeats its guards, and planning takes about a kilobyte for each of their nodes. */
#define MOST_GUARD_NODES 250000

/* Which of a draft's queries to write. */
typedef struct Wording
{
	const Draft *draft;
	ParamListInfo parameters;
	bool has_all_guards;
} Wording;

/* The element's columns in the terms of one branch. */
typedef struct Substitution
{
	const Element *element;
	const Branch *branch;
} Substitution;

static bool
swap_ends_and_costs(Node *node, void *context)
{
	const Branch *branch = context;
	const AttrNumber pairs[] = {branch->ends[0]->number, branch->ends[1]->number, branch->costs[0],
								branch->costs[1]};

	for (int i = 0; node != NULL && IsA(node, Var) && i < lengthof(pairs); i++)
		if (((Var *) node)->varattno == pairs[i])
		{
			Var *column = (Var *) node;

			column->varattnosyn = column->varattno = pairs[i ^ 1];
			get_atttypetypmodcoll(branch->ends[0]->relid, column->varattno, &column->vartype,
								  &column->vartypmod, &column->varcollid);
			break;
		}
	return expression_tree_walker(node, swap_ends_and_costs, context);
}

/* The expression with a COLLATE clause, if it has another collation than this one. */
static Node *
with_collation(Node *expression, Oid collation)
{
	Oid own = exprCollation(expression);

	if (!OidIsValid(collation) || !OidIsValid(own) || own == collation)
		return expression;

	CollateExpr *collate = makeNode(CollateExpr);

	collate->arg = (Expr *) expression;
	collate->collOid = collation;
	collate->location = -1;
	return (Node *) collate;
}

/* A branch's column must have the variable's collation, which may come from another branch. */
static Node *
source_of(const Var *variable, const Substitution *substitution)
{
	const Branch *branch = substitution->branch;
	const ElementColumn *column = list_nth(substitution->element->columns, variable->varattno - 1);
	Node *source = variable->varattno == KEY_COLUMN
					   ? key_expression(branch->ends[0])
					   : copyObjectImpl(list_nth(column->sources, branch->label));

	if (branch->is_way_back)
		swap_ends_and_costs(source, (void *) branch);
	assign_expr_collations(NULL, source);
	return with_collation(source, variable->varcollid);
}

/*
 * Where the caller's COLLATE overrides an argument's collation, the argument gets that clause too.
 * Otherwise a clause that source_of has put within the argument would conflict with the caller's.
 */
static void
override_collations(List *arguments, Oid collation)
{
	ListCell *cell;

	foreach (cell, arguments)
		if (!IsA(lfirst(cell), NamedArgExpr) && contain_var_clause(lfirst(cell)))
			lfirst(cell) = with_collation(lfirst(cell), collation);
}

static bool
has_collate_clause(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CollateExpr) || expression_tree_walker(node, has_collate_clause, context));
}

static Node *
substitute(Node *node, void *substitution)
{
	if (node != NULL && IsA(node, Var))
		return source_of((Var *) node, substitution);

	Node *copy = expression_tree_mutator(node, substitute, substitution);

	if (copy != NULL &&
		(IsA(copy, OpExpr) || IsA(copy, ScalarArrayOpExpr) || IsA(copy, FuncExpr)) &&
		has_collate_clause(node, NULL))
		override_collations(IsA(copy, FuncExpr) ? ((FuncExpr *) copy)->args
												: arguments_of_comparison(copy),
							exprInputCollation(copy));
	return copy;
}

/* How a cast is written, or NULL if the node is none that leads to a common type. */
static CoercionForm *
form_of_cast(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return &((FuncExpr *) node)->funcformat;
		case T_RelabelType:
			return &((RelabelType *) node)->relabelformat;
		case T_ArrayCoerceExpr:
			return &((ArrayCoerceExpr *) node)->coerceformat;
		case T_CoerceViaIO:
			return &((CoerceViaIO *) node)->coerceformat;
		default:
			return NULL;
	}
}

/*
 * The deparser omits an implicit cast under another cast, and trusts the parser to put it back. The
 * parser knows nothing of the casts to a key's type, or to a type that several labels have in
 * common. The casts of the x in CASE x WHEN must stay implicit, or the deparser would not know that
 * form.
 */
static bool
make_casts_explicit(Node *node, void *context)
{
	if (node == NULL || IsA(strip_implicit_coercions(node), CaseTestExpr))
		return false;

	CoercionForm *form = form_of_cast(node);

	if (form != NULL && *form == COERCE_IMPLICIT_CAST)
		*form = COERCE_EXPLICIT_CAST;
	return expression_tree_walker(node, make_casts_explicit, context);
}

static char *
deparse(Node *expression, const ItemUse *use, int branch)
{
	Oid relid = ((Branch *) list_nth(use->branches, branch))->ends[0]->relid;

	return deparse_expression(expression, deparse_context_for("t", relid), false, true);
}

/* The expression of an element, as one of its label's columns in this branch. */
static Node *
in_branch(Node *expression, const ItemUse *use, int branch, ParamListInfo parameters)
{
	expression = substitute(bind_outer_values(expression, parameters),
							&(Substitution){use->element, list_nth(use->branches, branch)});
	make_casts_explicit(expression, NULL);
	return expression;
}

/*
 * The device compares an enum as an oid and orders text as a bytea, which SQL cannot write.
 * `needed` is the text of the condition under which to compute the item, or NULL.
 */
static char *
item_text(const ItemUse *use, int branch, const char *needed, ParamListInfo parameters)
{
	const Property *property = use->property;
	Node *expression = property->expression;
	Oid type = property->type;
	const char *name = "property";

	if (IsA(expression, RelabelType) && (type == OIDOID || type == BYTEAOID))
	{
		Node *under = (Node *) ((RelabelType *) expression)->arg;

		if (type == BYTEAOID ? getBaseType(exprType(under)) != BYTEAOID
							 : type_is_enum(getBaseType(exprType(under))))
		{
			name = type == OIDOID ? OUTPUT_AS_OID : OUTPUT_AS_BYTEA;
			type = type == OIDOID ? getBaseType(exprType(under)) : TEXTOID;
			expression = under;
		}
	}

	char *value = deparse(in_branch(expression, use, branch, parameters), use, branch);

	if (property->form == FORM_IMAGE)
		return psprintf("%s AS %s", value, quote_identifier(OUTPUT_AS_IMAGE));
	/* A float may be a cost, and a NULL among the costs makes each call check them all. */
	if (needed != NULL)
		value = psprintf("CASE WHEN %s THEN %s%s END", needed, value,
						 exprType(expression) == FLOAT8OID ? " ELSE 0" : "");
	return psprintf("(%s)::%s AS %s%s", value, format_type_be_qualified(type),
					quote_identifier(name), property->words == 2 ? ", false" : "");
}

char *
unguarded_text_of(const ItemUse *use, ParamListInfo parameters)
{
	return item_text(use, 0, NULL, parameters);
}

static bool
count_guard_nodes(Node *node, void *count)
{
	if (node != NULL && ++*(int *) count > MOST_GUARD_NODES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the conditions that guard a label's expressions have more than %d terms",
					   MOST_GUARD_NODES),
				errhint("Make the expressions safe for all rows, with nullif or a CASE."));
	return expression_tree_walker(node, count_guard_nodes, count);
}

/* `guard_nodes` is a running count for the whole query. */
static char *
guarded_item_text(const SelectItem *item, int branch, const Wording *wording, int *guard_nodes)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, item->uses)
	{
		const ItemUse *use = lfirst(cell);
		Node *needed = where_needed(use->property, wording->has_all_guards);

		if (needed == NULL)
			return item_text(use, branch, NULL, wording->parameters);
		count_guard_nodes(needed, guard_nodes);
		conditions =
			list_append_unique(conditions, in_branch(needed, use, branch, wording->parameters));
	}

	const ItemUse *first = linitial(item->uses);

	return item_text(first, branch, deparse((Node *) make_orclause(conditions), first, branch),
					 wording->parameters);
}

Oid
key_upload_type(const Draft *draft, const KeyColumn *column)
{
	return draft->is_union_of_keys ? column->keys->type : column->upload_type;
}

static void
append_branch(StringInfo sql, const Wording *wording, int number, int *guard_nodes)
{
	const Draft *draft = wording->draft;
	const Branch *branch = list_nth(draft->branches, number);
	ListCell *cell;

	appendStringInfoString(sql, number == 0 ? "SELECT " : " UNION ALL SELECT ");
	for (int end = 0; end < 2; end++)
		appendStringInfo(sql, "%s::%s AS %s",
						 quote_identifier(get_attname(branch->ends[end]->relid,
													  branch->ends[end]->number, false)),
						 format_type_be_qualified(key_upload_type(draft, branch->ends[end])),
						 end == 0 ? "src, " : "dst");
	foreach (cell, draft->items)
		appendStringInfo(sql, ", %s",
						 guarded_item_text(lfirst(cell), number, wording, guard_nodes));
	appendStringInfo(sql, " FROM %s", qualified_name(branch->ends[0]->relid));
	if (branch->costs != NULL)
		appendStringInfo(sql, " WHERE (%s OPERATOR(pg_catalog.<) 0) IS NOT TRUE",
						 quote_identifier(get_attname(branch->ends[0]->relid,
													  branch->costs[branch->is_way_back], false)));
}

/*
 * The session finds a planned query by its text, whose meaning depends on the search path. So a
 * comment has the path, in hex so that it cannot end the comment. That comment comes last, since
 * the positions in the text before it are part of a copy's fingerprint.
 */
static void
append_search_path(StringInfo sql)
{
	appendStringInfoString(sql, " /* ");
	for (const char *each = namespace_search_path; *each != '\0'; each++)
		appendStringInfo(sql, "%02x", (unsigned char) *each);
	appendStringInfoString(sql, " */");
}

static char *
query_of(const Wording *wording)
{
	const Draft *draft = wording->draft;
	StringInfoData sql;
	int guard_nodes = 0;

	initStringInfo(&sql);
	if (draft->is_computed)
		appendStringInfoString(&sql, HAS_CALLERS_EXPRESSION " ");
	if (list_length(draft->branches) > 1)
		appendStringInfoString(&sql, "SELECT * FROM (");
	for (int i = 0; i < list_length(draft->branches); i++)
		append_branch(&sql, wording, i, &guard_nodes);
	if (list_length(draft->branches) > 1)
		appendStringInfoString(&sql, ") branches");
	append_search_path(&sql);
	return sql.data;
}

char *
first_query_of(const Draft *draft, ParamListInfo parameters)
{
	return query_of(&(Wording){draft, parameters});
}

int
use_portable_settings(void)
{
	static const char *const settings[][2] = {
		{"datestyle", "ISO"}, {"intervalstyle", "postgres"}, {"extra_float_digits", "3"}};
	int level = NewGUCNestLevel();

	for (int i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

static char *
write_guarded_query(const void *wording)
{
	int level = use_portable_settings();
	char *sql = query_of(wording);

	AtEOXact_GUC(true, level);
	return sql;
}

static bool
has_guarded_item(const Draft *draft)
{
	ListCell *cell, *use;

	foreach (cell, draft->items)
	{
		bool all_are_guarded = true;

		foreach (use, ((SelectItem *) lfirst(cell))->uses)
			all_are_guarded &= is_guarded(((ItemUse *) lfirst(use))->property);
		if (all_are_guarded)
			return true;
	}
	return false;
}

GuardedQuery
guarded_query_of(const Draft *draft, ParamListInfo parameters)
{
	if (!has_guarded_item(draft))
		return (GuardedQuery){0};

	Wording *wording = palloc(sizeof(Wording));

	*wording = (Wording){draft, parameters, true};
	return (GuardedQuery){write_guarded_query, wording};
}
