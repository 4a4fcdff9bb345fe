/* Which key type a function or a column has. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_database.h"
#include "catalog/pg_type.h"
#include "key_types.h"
#include "miscadmin.h"
#include "settings.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

const KeyType bigint_keys = {EXTENSION_NAME, INT8OID, INT8ARRAYOID, TYPE_INT64};
static const KeyType uuid_keys = {EXTENSION_NAME "_uuid", UUIDOID, UUIDARRAYOID, TYPE_UUID};
const KeyType text_keys = {EXTENSION_NAME "_text", TEXTOID, TEXTARRAYOID, TYPE_TEXT};

const KeyType *
key_type_of_function(Oid function)
{
	const char *schema = get_namespace_name(get_func_namespace(function));

	return strcmp(schema, uuid_keys.schema) == 0   ? &uuid_keys
		   : strcmp(schema, text_keys.schema) == 0 ? &text_keys
												   : &bigint_keys;
}

const KeyType *
key_type_of_column(Oid type)
{
	switch (getBaseType(type))
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case NUMERICOID:
		case FLOAT4OID:
		case FLOAT8OID:
			return &bigint_keys;
		case UUIDOID:
			return &uuid_keys;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return &text_keys;
		default:
			return NULL;
	}
}

/* This reads the catalogs itself, since utils/pg_locale.h would make the build need ICU's headers.
 */
bool
collation_is_bytewise(Oid collation)
{
	bool is_default = collation == DEFAULT_COLLATION_OID;
	int cache = is_default ? DATABASEOID : COLLOID;
	HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(is_default ? MyDatabaseId : collation));
	bool has_no_name;

	if (row == NULL)
		return false;

	int provider = is_default ? ((Form_pg_database) GETSTRUCT(row))->datlocprovider
							  : ((Form_pg_collation) GETSTRUCT(row))->collprovider;
	Datum locale = SysCacheGetAttr(
		cache, row, is_default ? Anum_pg_database_datcollate : Anum_pg_collation_collcollate,
		&has_no_name);
	const char *name = has_no_name ? "" : TextDatumGetCString(locale);

	ReleaseSysCache(row);
	return provider == COLLPROVIDER_LIBC && (strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0);
}
