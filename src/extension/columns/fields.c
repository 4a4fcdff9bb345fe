/* Finding a column by name, and choosing the type that it is read as. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "columns/fields.h"
#include "key_types.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

List *
columns_of(Relation relation)
{
	List *columns = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
		if (!TupleDescAttr(RelationGetDescr(relation), i)->attisdropped)
			columns = lappend(columns, TupleDescAttr(RelationGetDescr(relation), i));
	return columns;
}

Form_pg_attribute
find_column(Relation relation, const char *name, Form_pg_attribute *rival)
{
	Form_pg_attribute found = NULL;

	*rival = NULL;
	for (int i = 0; i < RelationGetNumberOfAttributes(relation); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(relation), i);

		if (column->attisdropped || pg_strcasecmp(NameStr(column->attname), name) != 0)
			continue;
		*rival = found;
		found = column;
		if (strcmp(NameStr(column->attname), name) == 0)
		{
			*rival = NULL;
			break;
		}
	}
	return found;
}

Form_pg_attribute
find_one_column(Relation relation, const char *name)
{
	Form_pg_attribute rival;
	Form_pg_attribute column = find_column(relation, name, &rival);

	if (rival != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" could be \"%s\" or \"%s\"", name,
					   RelationGetRelationName(relation), NameStr(rival->attname),
					   NameStr(column->attname)));
	return column;
}

Form_pg_attribute
column_named(Relation relation, const char *name)
{
	Form_pg_attribute rival;

	return find_column(relation, name, &rival);
}

bool
has_pair(Relation relation, const char *first, const char *second)
{
	return column_named(relation, first) != NULL && column_named(relation, second) != NULL;
}

bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
is_number_type(Oid type)
{
	return is_integer_type(type) || type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID;
}

/* The type is known by its name, since an extension's type has no fixed OID or schema. */
static bool
is_citext(Oid type)
{
	HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	bool found =
		row != NULL && strcmp(NameStr(((Form_pg_type) GETSTRUCT(row))->typname), "citext") == 0;

	if (row != NULL)
		ReleaseSysCache(row);
	return found;
}

bool
compares_loosely(Form_pg_attribute column)
{
	return OidIsValid(column->attcollation) &&
		   TypeCategory(column->atttypid) == TYPCATEGORY_STRING &&
		   (!get_collation_isdeterministic(column->attcollation) ||
			is_citext(getBaseType(column->atttypid)));
}

Oid
upload_type(Form_pg_attribute column, Content content)
{
	Oid type = getBaseType(column->atttypid);
	Oid cast;

	if (content == CONTENT_KEY && (key_type_of_column(type) == NULL || compares_loosely(column)))
		return InvalidOid;
	/* A cast would round a fraction, so float and numeric keys go uncast to rows.c's check. */
	if (content == CONTENT_KEY)
		return is_number_type(type) && !is_integer_type(type) ? type
															  : key_type_of_column(type)->type;
	if (content == CONTENT_TIME &&
		(type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID))
		return type;
	if (content == CONTENT_ID || content == CONTENT_TIME)
		return is_integer_type(type) ? INT8OID : InvalidOid;
	if (content == CONTENT_NUMBER)
		return is_number_type(type) ? FLOAT8OID : InvalidOid;

	Oid element = get_element_type(type);

	if (OidIsValid(element) && is_number_type(getBaseType(element)))
		return getBaseType(element) == FLOAT4OID ? FLOAT4ARRAYOID : FLOAT8ARRAYOID;
	return find_coercion_pathway(FLOAT4ARRAYOID, type, COERCION_EXPLICIT, &cast) ==
				   COERCION_PATH_FUNC
			   ? FLOAT4ARRAYOID
			   : InvalidOid;
}
