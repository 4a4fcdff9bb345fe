/*
 * Writing the query of each input. See inputs.h.
 *
 * A node without a label may have properties all the same, such as its key modulo 2. Its input is
 * then the union of some columns that have its key.
 */
#include "postgres.h"

#include "catalog.h"
#include "catalog/pg_type.h"
#include "match/bare_nodes.h"
#include "match/guards.h"
#include "match/inputs.h"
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

/* One SELECT of an input's query. */
typedef struct Branch
{
	const KeyColumn *ends[2];
	int label; /* which of an element's labels it is, while that element's properties are added */
	const AttrNumber *costs; /* as in ElementLabel, or NULL */
	bool is_way_back;
} Branch;

/* A property of one element. */
typedef struct ItemUse
{
	const Property *property;
	const Element *element;
	List *branches;
} ItemUse;

/* Elements share an item if their properties are the same expression of the label's columns. */
typedef struct SelectItem
{
	const Property *property;
	const char *text; /* without guards, in the first branch */
	List *uses;
	int column;
} SelectItem;

typedef struct Draft
{
	List *branches;
	bool is_union_of_keys;
	bool is_computed;
	List *items;
	int location;
} Draft;

typedef struct Drafting
{
	const MatchPlan *plan;
	ParamListInfo parameters;
	List *drafts;
} Drafting;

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
is_same_column(const KeyColumn *a, const KeyColumn *b)
{
	return a->relid == b->relid && a->number == b->number;
}

/* Finds the draft with these branches, or adds one. Returns its number. */
static int
draft_for(Drafting *drafting, List *branches, bool is_union_of_keys, int location)
{
	ListCell *cell;

	foreach (cell, drafting->drafts)
	{
		const Draft *draft = lfirst(cell);
		bool is_same = draft->is_union_of_keys == is_union_of_keys &&
					   list_length(draft->branches) == list_length(branches);

		for (int i = 0; is_same && i < list_length(branches); i++)
			for (int end = 0; end < 2; end++)
				is_same &= is_same_column(((Branch *) list_nth(draft->branches, i))->ends[end],
										  ((Branch *) list_nth(branches, i))->ends[end]);
		if (is_same)
			return foreach_current_index(cell);
	}

	Draft *draft = palloc(sizeof(Draft));

	*draft = (Draft){branches, is_union_of_keys, .location = location};
	drafting->drafts = lappend(drafting->drafts, draft);
	return list_length(drafting->drafts) - 1;
}

static Branch *
new_branch(const KeyColumn *src, const KeyColumn *dst, int label)
{
	Branch *branch = palloc(sizeof(Branch));

	*branch = (Branch){{src, dst}, label};
	return branch;
}

static List *
branches_of_label(const ElementLabel *label, int number)
{
	Branch *there = new_branch(&label->ends[0], &label->ends[1], number);
	Branch *back = new_branch(&label->ends[1], &label->ends[0], number);

	if (label->costs[0] == InvalidAttrNumber)
		return list_make1(there);
	there->costs = back->costs = label->costs;
	back->is_way_back = true;
	return list_make2(there, back);
}

static List *
branches_of_keys(List *columns)
{
	List *branches = NIL;
	ListCell *cell;

	foreach (cell, columns)
		branches = lappend(branches, new_branch(lfirst(cell), lfirst(cell), 0));
	return branches;
}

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

/*
 * The deparser omits an implicit cast under another cast, and trusts the parser to put it back. The
 * parser knows nothing of the casts to a key's type, or to a type that several labels have in
 * common.
 */
static bool
make_casts_explicit(Node *node, void *context)
{
	if (node == NULL)
		return false;

	CoercionForm *form = IsA(node, FuncExpr)	  ? &((FuncExpr *) node)->funcformat
						 : IsA(node, RelabelType) ? &((RelabelType *) node)->relabelformat
												  : NULL;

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

static char *
guarded_item_text(const SelectItem *item, int branch, const Wording *wording)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, item->uses)
	{
		const ItemUse *use = lfirst(cell);
		Node *needed = where_needed(use->property, wording->has_all_guards);

		if (needed == NULL)
			return item_text(use, branch, NULL, wording->parameters);
		conditions =
			list_append_unique(conditions, in_branch(needed, use, branch, wording->parameters));
	}

	const ItemUse *first = linitial(item->uses);

	return item_text(first, branch, deparse((Node *) make_orclause(conditions), first, branch),
					 wording->parameters);
}

static int
compare_items(const SelectItem *a, const SelectItem *b)
{
	int order = (int) a->property->form - (int) b->property->form;

	return order != 0 ? order : strcmp(a->text, b->text);
}

static int
compare_item_cells(const ListCell *a, const ListCell *b)
{
	return compare_items(lfirst(a), lfirst(b));
}

static SelectItem *
add_item(const Drafting *drafting, Draft *draft, List *branches, int element,
		 const Property *property)
{
	ItemUse *use = palloc(sizeof(ItemUse));
	SelectItem *item = palloc(sizeof(SelectItem));
	ListCell *cell;

	*use = (ItemUse){property, &drafting->plan->pattern->elements[element], branches};
	*item = (SelectItem){property, item_text(use, 0, NULL, drafting->parameters)};
	draft->is_computed |= is_computed(property->expression);
	foreach (cell, draft->items)
		if (compare_items(lfirst(cell), item) == 0)
			item = lfirst(cell);
	item->uses = lappend(item->uses, use);
	draft->items = list_append_unique_ptr(draft->items, item);
	return item;
}

/* Until the items have their columns, `columns` is a list of them. */
static LabelUse *
use_branches(Drafting *drafting, int element, List *branches, bool is_union_of_keys)
{
	LabelUse *use = palloc0(sizeof(LabelUse));
	ListCell *cell;

	use->input = draft_for(drafting, branches, is_union_of_keys,
						   drafting->plan->pattern->elements[element].location);
	foreach (cell, drafting->plan->properties[element])
		use->columns =
			lappend(use->columns, add_item(drafting, list_nth(drafting->drafts, use->input),
										   branches, element, lfirst(cell)));
	return use;
}

static List *
uses_of(Drafting *drafting, int number)
{
	const Pattern *pattern = drafting->plan->pattern;
	List *uses = NIL;
	ListCell *cell;

	foreach (cell, pattern->elements[number].labels)
	{
		List *branches = branches_of_label(lfirst(cell), foreach_current_index(cell));

		uses = lappend(uses, use_branches(drafting, number, branches, false));
	}
	if (uses != NIL || drafting->plan->properties[number] == NIL)
		return uses;
	return list_make1(use_branches(drafting, number,
								   branches_of_keys(columns_with_keys_of(pattern, number)), true));
}

/* An edge's input tells whether it has a key, unless its two ends have different types. */
static List *
homes_among(Drafting *drafting, List *columns)
{
	List *homes = NIL;
	ListCell *cell, *other;

	foreach (cell, columns)
		foreach (other, drafting->drafts)
		{
			const Draft *draft = lfirst(other);
			const KeyColumn *const *ends = ((Branch *) linitial(draft->branches))->ends;

			if (ends[0]->relid != ((KeyColumn *) lfirst(cell))->relid ||
				is_same_column(ends[0], ends[1]))
				continue;
			if (ends[0]->keys != ends[1]->keys)
				return list_make1_int(draft_for(drafting, branches_of_keys(columns), true, -1));
			homes = list_append_unique_int(homes, foreach_current_index(other));
		}
	return homes;
}

static Oid
key_upload_type(const Draft *draft, const KeyColumn *column)
{
	return draft->is_union_of_keys ? column->keys->type : column->upload_type;
}

static void
append_branch(StringInfo sql, const Wording *wording, int number)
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
		appendStringInfo(sql, ", %s", guarded_item_text(lfirst(cell), number, wording));
	appendStringInfo(sql, " FROM %s", qualified_name(branch->ends[0]->relid));
	if (branch->costs != NULL)
		appendStringInfo(sql, " WHERE (%s OPERATOR(pg_catalog.<) 0) IS NOT TRUE",
						 quote_identifier(get_attname(branch->ends[0]->relid,
													  branch->costs[branch->is_way_back], false)));
}

static char *
query_of(const Wording *wording)
{
	const Draft *draft = wording->draft;
	StringInfoData sql;

	initStringInfo(&sql);
	if (draft->is_computed)
		appendStringInfoString(&sql, HAS_CALLERS_EXPRESSION " ");
	if (list_length(draft->branches) > 1)
		appendStringInfoString(&sql, "SELECT * FROM (");
	for (int i = 0; i < list_length(draft->branches); i++)
		append_branch(&sql, wording, i);
	if (list_length(draft->branches) > 1)
		appendStringInfoString(&sql, ") branches");
	return sql.data;
}

/* Also gives each item its column. */
static LabelInput *
finish_draft(const Drafting *drafting, Draft *draft)
{
	const Branch *first = linitial(draft->branches);
	LabelInput *input = palloc0(sizeof(LabelInput));
	Projection *projection = &input->projection;
	ListCell *cell;

	input->relid = first->ends[0]->relid;
	projection->kind = INPUT_LABEL;
	for (int end = 0; end < 2; end++)
	{
		format_add_column(&projection->format, key_upload_type(draft, first->ends[end]), true);
		projection->keys[end] = first->ends[end]->keys;
	}
	list_sort(draft->items, compare_item_cells);
	foreach (cell, draft->items)
	{
		SelectItem *item = lfirst(cell);

		item->column = projection->format.upload.column_count - 2;
		if (item->property->form == FORM_CODE
				? !format_add_attribute(&projection->format, item->property->type)
				: !format_add_column(&projection->format, item->property->type, false))
			reject_too_many_words(drafting->plan->pattern,
								  psprintf("\"%s\"", get_rel_name(input->relid)), draft->location);
	}
	projection->property_attributes = projection->format.attribute_columns;
	projection->sql = query_of(&(Wording){draft, drafting->parameters});
	input->draft = draft;
	return input;
}

static List *
columns_of_items(List *items)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, items)
		for (int word = 0; word < ((SelectItem *) lfirst(cell))->property->words; word++)
			columns = lappend_int(columns, ((SelectItem *) lfirst(cell))->column + word);
	return columns;
}

/* With these settings, the text of an expression means the same under any others. */
static int
use_portable_settings(void)
{
	static const char *const settings[][2] = {{"search_path", "pg_catalog"},
											  {"datestyle", "ISO"},
											  {"intervalstyle", "postgres"},
											  {"extra_float_digits", "3"}};
	int level = NewGUCNestLevel();

	for (int i = 0; i < lengthof(settings); i++)
		set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
						  GUC_ACTION_SAVE, true, 0, false);
	return level;
}

MatchInputs *
plan_inputs(const MatchPlan *plan, ParamListInfo parameters)
{
	const Pattern *pattern = plan->pattern;
	MatchInputs *made = palloc0(sizeof(MatchInputs));
	Drafting drafting = {plan, parameters};
	int level = use_portable_settings();
	ListCell *cell;

	for (int i = 0; i < pattern->element_count; i++)
		made->uses[i] = uses_of(&drafting, i);
	foreach (cell, plan->conditions)
	{
		const Clause *clause = ((EngineCondition *) lfirst(cell))->clause;
		int node = clause->left.element;

		if (clause->kind == CLAUSE_PRESENT)
			made->homes[node] =
				clause->key_columns != NIL
					? homes_among(&drafting, clause->key_columns)
					: list_make1_int(((LabelUse *) linitial(made->uses[node]))->input);
	}
	foreach (cell, drafting.drafts)
		made->inputs = lappend(made->inputs, finish_draft(&drafting, lfirst(cell)));
	for (int i = 0; i < pattern->element_count; i++)
		foreach (cell, made->uses[i])
			((LabelUse *) lfirst(cell))->columns =
				columns_of_items(((LabelUse *) lfirst(cell))->columns);
	AtEOXact_GUC(true, level);
	return made;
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
guarded_query_of(const LabelInput *label, ParamListInfo parameters)
{
	if (!has_guarded_item(label->draft))
		return (GuardedQuery){0};

	Wording *wording = palloc(sizeof(Wording));

	*wording = (Wording){label->draft, parameters, true};
	return (GuardedQuery){write_guarded_query, wording};
}
