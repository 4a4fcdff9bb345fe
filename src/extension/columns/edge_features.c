/* Finding and checking the columns of edge features. See edge_features.h. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "columns/edge_features.h"
#include "columns/fields.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

static Form_pg_attribute
feature_column(Relation relation, const char *name)
{
	Form_pg_attribute column = find_one_column(relation, name);

	if (column == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("relation \"%s\" has no column \"%s\"", RelationGetRelationName(relation),
					   name));
	return column;
}

static bool
may_exceed_real(Oid type)
{
	return type == FLOAT8OID || type == NUMERICOID;
}

static char *
feature_array(Relation relation, const EdgeFeature *feature, const char *element)
{
	Form_pg_attribute column = feature_column(relation, feature->column);
	const char *name = quote_identifier(NameStr(column->attname));
	Oid type = getBaseType(column->atttypid);
	bool is_array = OidIsValid(upload_type(column, CONTENT_ARRAY));

	if (feature->length > 0 ? !is_array : !is_number_type(type) && type != BOOLOID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" of relation \"%s\" has type %s, but must be %s",
					   NameStr(column->attname), RelationGetRelationName(relation),
					   format_type_be(column->atttypid),
					   feature->length > 0 ? "an array of numbers" : "a number or a boolean"),
				is_array ? errhint("Give an array with its length, as [\"name\", length].") : 0);
	if (is_array)
		return psprintf("COALESCE(%s%s::%s[], pg_catalog.array_fill(NULL::%s, ARRAY[%d]))", name,
						type_is_array(type) ? "" : "::real[]", element, element, feature->length);
	/* The cast to real raises an error for a number that is too close to 0. */
	if (may_exceed_real(type))
		return psprintf("ARRAY[CASE WHEN pg_catalog.abs(%s) OPERATOR(pg_catalog.<) 1e-44 "
						"THEN 0 ELSE %s::%s END]",
						name, name, element);
	return psprintf("ARRAY[%s%s::%s]", name, type == BOOLOID ? "::integer" : "", element);
}

Oid
edge_features_type(Relation relation, List *features)
{
	ListCell *cell;

	foreach (cell, features)
	{
		const EdgeFeature *feature = lfirst(cell);

		if (upload_type(feature_column(relation, feature->column), CONTENT_ARRAY) == FLOAT8ARRAYOID)
			return FLOAT8ARRAYOID;
	}
	return FLOAT4ARRAYOID;
}

char *
edge_features_item(Relation relation, List *features)
{
	bool is_wide = edge_features_type(relation, features) == FLOAT8ARRAYOID;
	StringInfoData item;
	ListCell *cell;

	initStringInfo(&item);
	foreach (cell, features)
		appendStringInfo(
			&item, "%s%s", item.len > 0 ? " OPERATOR(pg_catalog.||) " : "",
			feature_array(relation, lfirst(cell), is_wide ? "double precision" : "real"));
	return item.data;
}

int64
edge_features_width(List *features)
{
	int64 width = 0;
	ListCell *cell;

	foreach (cell, features)
		width += Max(((const EdgeFeature *) lfirst(cell))->length, 1);
	return width;
}

static void
explain_overflow(void *explanation)
{
	if (explanation != NULL && geterrcode() == ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE)
		errcontext("%s", (char *) explanation);
}

void
push_edge_features_context(ErrorContextCallback *context, Oid relid, List *features)
{
	Relation relation = features != NIL ? relation_open(relid, NoLock) : NULL;
	char *names = NULL, *explanation = NULL;
	ListCell *cell;

	foreach (cell, features)
	{
		Form_pg_attribute column = feature_column(relation, ((EdgeFeature *) lfirst(cell))->column);

		if (may_exceed_real(getBaseType(column->atttypid)))
			names = psprintf("%s%s\"%s\"", names != NULL ? names : "", names != NULL ? " and " : "",
							 NameStr(column->attname));
	}
	if (names != NULL)
		explanation =
			psprintf("reading relation \"%s\", where the edge features in %s must fit type real",
					 RelationGetRelationName(relation), names);
	if (relation != NULL)
		relation_close(relation, NoLock);
	*context = (ErrorContextCallback){error_context_stack, explain_overflow, explanation};
	error_context_stack = context;
}
