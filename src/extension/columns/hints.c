/*
 * Writing the view of a hint.
 *
 * A hint never runs into a wrong graph. A field gets an expression only if its column is settled
 * (meanings.h) and converts without merging or rounding any values. Otherwise it gets a
 * placeholder, which is a syntax error, and the hint lists the candidates.
 */
#include "postgres.h"

#include "catalog.h"
#include "catalog/pg_type.h"
#include "columns/hints.h"
#include "columns/meanings.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define MAX_CANDIDATES 12
/* Leaves room in a name for the longest kind. */
#define VIEW_STEM_BYTES 50

typedef struct Draft
{
	Relation relation;
	const Field *fields;
	const char *items[MAX_FIELDS]; /* each field's expression; NULL leaves it out */
	Bitmapset *taken;			   /* the columns in those */
	const KeyType *keys;		   /* of the view, once they are settled */
	StringInfoData advice;		   /* sentences about the placeholders */
} Draft;

static const char *
quoted(Form_pg_attribute column)
{
	return quote_identifier(NameStr(column->attname));
}

/* NULL if two columns have the name. */
static Form_pg_attribute
sole_column(Relation relation, const char *name)
{
	Form_pg_attribute rival;
	Form_pg_attribute column = find_column(relation, name, &rival);

	return rival == NULL ? column : NULL;
}

/* Whether two values of the type are equal just when their texts are. */
static bool
prints_faithfully(Oid type)
{
	TYPCATEGORY category = TypeCategory(type);

	return category == TYPCATEGORY_STRING || category == TYPCATEGORY_NETWORK ||
		   category == TYPCATEGORY_ENUM || type == BYTEAOID || type == MACADDROID;
}

/* The column as this content, or NULL if no conversion is safe. */
static const char *
converted(Form_pg_attribute column, Content content)
{
	const char *name = quoted(column);
	Oid type = getBaseType(column->atttypid);
	bool is_string = TypeCategory(type) == TYPCATEGORY_STRING;

	if (OidIsValid(upload_type(column, content)))
		return name;
	/* The result of lower() would inherit a nondeterministic collation. */
	if (content == CONTENT_KEY && compares_loosely(column))
		return psprintf("lower(%s) COLLATE \"C\"", name);
	if (content == CONTENT_KEY && prints_faithfully(type))
		return psprintf("%s::text", name);
	if (content == CONTENT_NUMBER && (is_string || type == BOOLOID || type == MONEYOID))
		return psprintf("%s::%s", name, is_string ? "float8" : type == BOOLOID ? "int" : "numeric");
	if (content == CONTENT_TIME && is_string)
		return psprintf("%s::timestamptz", name);
	if (content == CONTENT_ARRAY && is_string)
		return psprintf("%s::real[]", name);
	if (content == CONTENT_ARRAY && is_number_type(type))
		return psprintf("ARRAY[%s]", name);
	return NULL;
}

/* Of the column once it is converted. */
static const KeyType *
key_type_after(Form_pg_attribute column)
{
	const KeyType *own = key_type_of_column(column->atttypid);

	return own != NULL ? own : &text_keys;
}

/* Returns false, and changes nothing, if the column is NULL or cannot be converted. */
static bool
take_column(Draft *draft, int field, Form_pg_attribute column)
{
	const char *item = column != NULL ? converted(column, draft->fields[field].content) : NULL;

	if (item == NULL)
		return false;
	draft->items[field] = item;
	draft->taken = bms_add_member(draft->taken, column->attnum);
	return true;
}

static bool
is_candidate(const Draft *draft, Form_pg_attribute column, Content content)
{
	if (bms_is_member(column->attnum, draft->taken) || is_bookkeeping(column))
		return false;
	if (content == CONTENT_ARRAY && is_number_type(getBaseType(column->atttypid)))
		return true;
	return content == CONTENT_KEY ? converted(column, content) != NULL
								  : OidIsValid(upload_type(column, content));
}

static void
list_candidates(Draft *draft, const char *what, Content content)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, columns_of(draft->relation))
	{
		if (!is_candidate(draft, lfirst(cell), content) || ++count > MAX_CANDIDATES)
			continue;
		if (count == 1)
			appendStringInfo(&draft->advice, "Candidates for %s: ", what);
		appendStringInfo(&draft->advice, "%s%s", count > 1 ? ", " : "", quoted(lfirst(cell)));
	}
	if (count > MAX_CANDIDATES)
		appendStringInfo(&draft->advice, " and %d more", count - MAX_CANDIDATES);
	if (count > 0)
		appendStringInfoString(&draft->advice, ". ");
	else
		appendStringInfo(&draft->advice, "No column fits %s as it is. ", what);
}

static const char *
placeholder(Content content)
{
	return content == CONTENT_ARRAY ? "ARRAY[<columns>]" : "<column>";
}

static const char *
with_prefix(const char *kind, const char *item, Form_pg_attribute column)
{
	/* 7 and 7.0 are one id, but would be two texts. */
	if (getBaseType(column->atttypid) == NUMERICOID)
		item = psprintf("trim_scale(%s)", item);
	return psprintf("%s || %s%s", quote_literal_cstr(psprintf("%s:", kind)), item,
					key_type_after(column) == &text_keys ? "" : "::text");
}

/* The first two fields. Ends of different types may be one kind of node or two. */
static void
draft_ends(Draft *draft)
{
	Ends ends = settled_ends(draft->relation, sole_column(draft->relation, draft->fields[0].name),
							 sole_column(draft->relation, draft->fields[1].name));
	bool are_two_kinds = ends.kinds[0] != NULL;

	if (take_column(draft, 0, ends.columns[0]) && take_column(draft, 1, ends.columns[1]) &&
		(are_two_kinds || key_type_after(ends.columns[0]) == key_type_after(ends.columns[1])))
	{
		draft->keys = are_two_kinds ? &text_keys : key_type_after(ends.columns[0]);
		for (int i = 0; i < 2 && are_two_kinds; i++)
			draft->items[i] = with_prefix(ends.kinds[i], draft->items[i], ends.columns[i]);
		return;
	}
	draft->taken = NULL;
	draft->items[0] = draft->items[1] = placeholder(CONTENT_KEY);
	list_candidates(draft, "src and dst", CONTENT_KEY);
	appendStringInfoString(&draft->advice,
						   "Both need one key type, and nodes of different kinds need text keys "
						   "with a prefix for each kind. ");
}

/* For a field that no column is named for. */
static Form_pg_attribute
stand_in(Relation relation, const Field *field)
{
	const char *names = "";

	if (field->content == CONTENT_KEY)
		return settled_key(relation);
	/* A cost is a weight only to a call that asks for one. */
	if (strcmp(field->name, "weight") == 0)
		names = field->need == OPTIONAL ? "weights" : "weights cost distance length";
	else if (field->content == CONTENT_NUMBER)
		names = "values val";
	else if (field->content == CONTENT_TIME)
		names = "timestamp ts";
	else if (field->content == CONTENT_ARRAY)
		names = "feature embedding embeddings vector";
	return settled_synonym(relation, names, field->content);
}

static const char *
array_of(List *columns)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, columns)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", quoted(lfirst(cell)));
	return psprintf("ARRAY[%s]", list.data);
}

static void
draft_field(Draft *draft, int i)
{
	const Field *field = &draft->fields[i];
	bool is_named = column_named(draft->relation, field->name) != NULL;
	Form_pg_attribute column =
		is_named ? sole_column(draft->relation, field->name) : stand_in(draft->relation, field);

	if (take_column(draft, i, column))
	{
		if (field->content == CONTENT_KEY)
			draft->keys = key_type_after(column);
		return;
	}
	if (field->need == IF_USABLE || (field->need == OPTIONAL && !is_named))
		return;

	List *series =
		field->content == CONTENT_ARRAY && !is_named ? settled_series(draft->relation) : NIL;

	draft->items[i] = series != NIL ? array_of(series) : placeholder(field->content);
	if (series == NIL)
		list_candidates(draft, field->usual_name, field->content);
}

static void
append_select(StringInfo sql, const Draft *draft)
{
	const char *separator = "SELECT ";

	for (int i = 0; draft->fields[i].name != NULL; i++)
	{
		if (draft->items[i] == NULL)
			continue;
		appendStringInfo(sql, "%s%s AS %s", separator, draft->items[i],
						 draft->fields[i].usual_name);
		separator = ", ";
	}
	appendStringInfo(sql, " FROM %s", qualified_name(RelationGetRelid(draft->relation)));
}

/* The third field of a graph, as one of pgRouting's two costs. */
static void
draft_cost(Draft *draft, const char *name)
{
	if (take_column(draft, 2, sole_column(draft->relation, name)))
		return;
	draft->items[2] = placeholder(CONTENT_NUMBER);
	list_candidates(draft, name, CONTENT_NUMBER);
}

/* In pgRouting a row is an edge each way, except where that way's cost is negative. */
static void
append_both_ways(StringInfo sql, Draft *draft)
{
	const char *src = draft->items[0];

	draft_cost(draft, "cost");
	append_select(sql, draft);
	appendStringInfo(sql, " WHERE %s >= 0 UNION ALL ", draft->items[2]);
	draft->items[0] = draft->items[1];
	draft->items[1] = src;
	draft_cost(draft, "reverse_cost");
	append_select(sql, draft);
	appendStringInfo(sql, " WHERE %s >= 0", draft->items[2]);
}

int
errhint_view(Relation relation, const char *kind, const KeyType *keys, const Field *fields)
{
	Draft draft = {.relation = relation, .fields = fields};
	bool is_graph = fields[1].content == CONTENT_KEY;
	bool goes_both_ways = is_graph && column_named(relation, "reverse_cost") != NULL;
	const char *name = RelationGetRelationName(relation);
	int stem = pg_mbcliplen(name, (int) strlen(name), VIEW_STEM_BYTES);
	StringInfoData sql;

	initStringInfo(&draft.advice);
	initStringInfo(&sql);
	if (is_graph)
		draft_ends(&draft);
	for (int i = goes_both_ways ? 3 : is_graph ? 2 : 0; fields[i].name != NULL; i++)
		draft_field(&draft, i);
	if (goes_both_ways)
		append_both_ways(&sql, &draft);
	else
		append_select(&sql, &draft);

	bool changes_schema = keys != NULL && draft.keys != NULL && draft.keys != keys;

	return errhint(
		"%s%s a view %s: CREATE VIEW %s WITH (security_invoker) AS %s;", draft.advice.data,
		changes_schema
			? psprintf("Call the function of the same name in schema %s, with", draft.keys->schema)
			: "Pass",
		draft.advice.len > 0 ? "of this form" : "such as",
		quote_identifier(psprintf("%.*s_%s", stem, name, kind)), sql.data);
}
