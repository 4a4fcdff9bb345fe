/*
 * Writing the view of a hint.
 *
 * A user may run a finished view without a second look. So a field gets a column only where names
 * or keys leave one reading, and where the column converts without merging or rounding any values.
 * Otherwise the field gets a placeholder, which is a syntax error, and the hint lists candidates.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog.h"
#include "catalog/pg_type.h"
#include "columns/edge_ends.h"
#include "columns/edge_features.h"
#include "columns/hints.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#define MAX_CANDIDATES 12
/* The view is named for the relation and the kind. This leaves room for the longest kind. */
#define VIEW_STEM_BYTES 50

/* A field, and another name that its column often has. */
static const char *const synonyms[][2] = {{"weight", "weights"},	 {"weight", "cost"},
										  {"weight", "distance"},	 {"weight", "length"},
										  {"features", "embedding"}, {"time", "timestamp"}};

typedef struct Draft
{
	Relation relation;
	const Field *fields;
	List *features;				   /* of EdgeFeature */
	const char *items[MAX_FIELDS]; /* each field's expression; NULL leaves the field out */
	Bitmapset *taken;			   /* the columns that the items use */
	const KeyType *keys;		   /* the view's key type, or NULL while it is unknown */
	StringInfoData advice;		   /* sentences about the placeholders */
} Draft;

static const char *
quoted(Form_pg_attribute column)
{
	return quote_identifier(NameStr(column->attname));
}

/* NULL if no column has the name, or if two have it. */
static Form_pg_attribute
sole_column(Relation relation, const char *name)
{
	Form_pg_attribute rival;
	Form_pg_attribute column = find_column(relation, name, &rival);

	return rival == NULL ? column : NULL;
}

/* Whether two values of the type are equal exactly when their texts are. */
static bool
prints_faithfully(Oid type)
{
	TYPCATEGORY category = TypeCategory(type);

	return category == TYPCATEGORY_STRING || category == TYPCATEGORY_NETWORK ||
		   category == TYPCATEGORY_ENUM || type == BYTEAOID || type == MACADDROID;
}

/* An expression that gives the column as this content, or NULL if no conversion is safe. */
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
	if (content == CONTENT_NUMBER && type == INTERVALOID)
		return psprintf("extract(epoch FROM %s)", name);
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

static const KeyType *
converted_key_type(Form_pg_attribute column)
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
	if (draft->fields[field].content == CONTENT_KEY)
		draft->keys = converted_key_type(column);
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

/* Adds the candidates to the advice, and returns the placeholder. */
static const char *
leave_to_user(Draft *draft, const char *field_names, Content content)
{
	int count = 0;
	ListCell *cell;

	foreach (cell, columns_of(draft->relation))
	{
		if (!is_candidate(draft, lfirst(cell), content) || ++count > MAX_CANDIDATES)
			continue;
		if (count == 1)
			appendStringInfo(&draft->advice, "Candidates for %s: ", field_names);
		appendStringInfo(&draft->advice, "%s%s", count > 1 ? ", " : "", quoted(lfirst(cell)));
	}
	if (count > MAX_CANDIDATES)
		appendStringInfo(&draft->advice, " and %d more", count - MAX_CANDIDATES);
	if (count > 0)
		appendStringInfoString(&draft->advice, ". ");
	else
		appendStringInfo(&draft->advice, "No column fits %s as it is. ", field_names);
	return content == CONTENT_ARRAY ? "ARRAY[<columns>]" : "<column>";
}

static const char *
with_prefix(const char *kind, const char *item, Form_pg_attribute column)
{
	/* 7 and 7.0 are one id, but would be two texts. */
	if (getBaseType(column->atttypid) == NUMERICOID)
		item = psprintf("trim_scale(%s)", item);
	return psprintf("%s || %s%s", quote_literal_cstr(psprintf("%s:", kind)), item,
					converted_key_type(column) == &text_keys ? "" : "::text");
}

/* Drafts a graph's first two fields. Without foreign keys, ends of two types are a placeholder. */
static void
draft_ends(Draft *draft)
{
	EdgeEnds ends =
		find_edge_ends(draft->relation, sole_column(draft->relation, draft->fields[0].name),
					   sole_column(draft->relation, draft->fields[1].name));

	if (take_column(draft, 0, ends.columns[0]) && take_column(draft, 1, ends.columns[1]))
	{
		if (ends.kinds[0] != NULL)
		{
			for (int i = 0; i < 2; i++)
				draft->items[i] = with_prefix(ends.kinds[i], draft->items[i], ends.columns[i]);
			draft->keys = &text_keys;
			return;
		}
		if (converted_key_type(ends.columns[0]) == converted_key_type(ends.columns[1]))
			return;
	}
	draft->taken = NULL;
	draft->keys = NULL;
	draft->items[0] = draft->items[1] = leave_to_user(draft, "src and dst", CONTENT_KEY);
	appendStringInfoString(&draft->advice,
						   "Both need one key type, and nodes of different kinds need text keys "
						   "with a prefix for each kind. ");
}

/* The relation's only column, or its primary key if that is one column, or NULL. */
static Form_pg_attribute
identifying_column(Relation relation)
{
	Bitmapset *primary = RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	List *columns = columns_of(relation);
	int member;

	if (list_length(columns) == 1)
		return linitial(columns);
	if (!bms_get_singleton_member(primary, &member))
		return NULL;

	Form_pg_attribute column =
		TupleDescAttr(RelationGetDescr(relation), member + FirstLowInvalidHeapAttributeNumber - 1);

	return is_bookkeeping(column) ? NULL : column;
}

/* NULL unless exactly one column has another name for the field. */
static Form_pg_attribute
synonymous_column(Relation relation, const Field *field)
{
	List *found = NIL;

	for (size_t i = 0; i < lengthof(synonyms); i++)
		if (strcmp(synonyms[i][0], field->name) == 0 && column_named(relation, synonyms[i][1]))
			found = lappend(found, sole_column(relation, synonyms[i][1]));
	return list_length(found) == 1 ? linitial(found) : NULL;
}

static void
draft_field(Draft *draft, int i)
{
	const Field *field = &draft->fields[i];
	Relation relation = draft->relation;
	bool is_named = column_named(relation, field->name) != NULL;

	/* Only a call that needs weights takes a cost or a length for them. */
	if (!is_named && field->need != REQUIRED)
	{
		if (field->content == CONTENT_NUMBER)
			take_column(draft, i, sole_column(relation, "weights"));
		return;
	}

	Form_pg_attribute column = is_named						   ? sole_column(relation, field->name)
							   : field->content == CONTENT_KEY ? identifying_column(relation)
															   : synonymous_column(relation, field);

	/* The call takes any type here, and a conversion could fail on values that it never uses. */
	if (column != NULL && tolerates_any_type(field))
		draft->items[i] = quoted(column);
	else if (!take_column(draft, i, column))
		draft->items[i] = leave_to_user(draft, field->usual_name, field->content);
}

/* A batch may name one column for several purposes, and the view must have it only once. */
static void
add_item(StringInfo items, List **names, const char *item, const char *name)
{
	ListCell *cell;

	foreach (cell, *names)
		if (pg_strcasecmp(lfirst(cell), name) == 0)
			return;
	*names = lappend(*names, pstrdup(name));
	appendStringInfo(items, "%s%s AS %s", items->len > 0 ? ", " : "", item, quote_identifier(name));
}

static char *
view_definition(const Draft *draft, const char *kind)
{
	const char *name = RelationGetRelationName(draft->relation);
	int stem = pg_mbcliplen(name, (int) strlen(name), VIEW_STEM_BYTES);
	StringInfoData items;
	List *names = NIL;
	ListCell *cell;

	initStringInfo(&items);
	for (int i = 0; draft->fields[i].name != NULL; i++)
		if (draft->items[i] != NULL)
			add_item(&items, &names, draft->items[i], draft->fields[i].usual_name);
	foreach (cell, draft->features)
	{
		const EdgeFeature *feature = lfirst(cell);
		Form_pg_attribute column = sole_column(draft->relation, feature->column);

		if (column != NULL)
			add_item(&items, &names, quoted(column), feature->column);
	}

	/* Without security_invoker, a role that is granted the view would escape row security. */
	return psprintf("CREATE VIEW %s WITH (security_invoker) AS SELECT %s FROM %s;",
					quote_identifier(psprintf("%.*s_%s", stem, name, kind)), items.data,
					qualified_name(RelationGetRelid(draft->relation)));
}

int
errhint_view(Relation relation, const char *kind, const KeyType *keys, const Field *fields,
			 List *features)
{
	Draft draft = {.relation = relation, .fields = fields, .features = features};
	bool is_graph = fields[1].name != NULL && fields[1].content == CONTENT_KEY;

	initStringInfo(&draft.advice);
	if (is_graph)
		draft_ends(&draft);
	for (int i = is_graph ? 2 : 0; fields[i].name != NULL; i++)
		draft_field(&draft, i);

	bool changes_schema = keys != NULL && draft.keys != NULL && draft.keys != keys;

	return errhint(
		"%s%s a view %s: %s", draft.advice.data,
		changes_schema
			? psprintf("Call the function of the same name in schema %s, with", draft.keys->schema)
			: "Pass",
		draft.advice.len > 0 ? "of this form" : "such as", view_definition(&draft, kind));
}
