/*
 * Finding the inputs that a pattern needs, and their columns. See inputs.h.
 *
 * A node without a label may have properties all the same, such as its key modulo 2. Its input is
 * then the union of some columns that have its key.
 */
#include "postgres.h"

#include "match/bare_nodes.h"
#include "match/guards.h"
#include "match/inputs.h"
#include "match/labels.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

typedef struct Drafting
{
	const MatchPlan *plan;
	ParamListInfo parameters;
	List *drafts;
} Drafting;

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
	*item = (SelectItem){property, unguarded_text_of(use, drafting->parameters)};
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
	projection->format.has_properties = true;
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
	projection->sql = first_query_of(draft, drafting->parameters);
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
