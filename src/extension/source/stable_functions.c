/*
 * The list of functions that a resident copy may depend on.
 *
 * IMMUTABLE alone proves nothing: anyone can mark a function so, and some built-in functions are
 * marked so although they read settings or catalogs. So a function must also have a listed name,
 * and be no newer than the list.
 *
 * For a new PostgreSQL release, test_allowed.py names the functions that it adds. Read their code,
 * list those that are safe, and raise LAST_REVIEWED_FUNCTION.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "source/stable_functions.h"
#include "utils/fmgroids.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

/*
 * The highest OID of a function in PostgreSQL 19. Each release numbers its new functions upward
 * from the last release's, with rare exceptions, so this keeps them from matching a listed name.
 */
#define LAST_REVIEWED_FUNCTION 6516

/* Names are separated by spaces, and a final * stands for any ending. */
static const char listed_names[] =
	/* The operators, casts, input and output of a type, and other functions named after it */
	"acl* array* bit* bool* bpchar* bytea* cash* char* cid* cstring* date* enum_* float* flt* "
	"inet* "
	"int* json* macaddr* multirange* name* network* num* oid* pg_lsn* range* text* tid* time* tsq* "
	"tsmultirange tsrange* tstz* tsvector* unknown* uuid* varbit* varchar* void_* xid* xml* "
	"bt* hash* in_range elem_contained_by_* mul_d_interval error_on_null "
	/* Aggregates */
	"any_value* avg corr count covar_* cume_dist dense_rank every max min mode percent_rank "
	"percentile_* rank regr_* stddev* string_agg sum var_* variance "
	/* Mathematics */
	"abs acos* asin* atan* cbrt ceil* cos* cot* dcbrt degrees dexp div dlog* dpow dround dsqrt "
	"dtrunc erf* exp factorial floor gamma gcd lcm lgamma ln log log10 min_scale mod pi pow* "
	"radians round scale sign sin* sqrt tan* trim_scale trunc width_bucket "
	/* Strings */
	"ascii casefold chr crc32* decode encode get_bit get_byte initcap is_normalized left length "
	"like* lower* lpad ltrim md5 normalize notlike octet_length overlay parse_ident pg_size_* "
	"position quote_literal quote_nullable regexp_* repeat replace reverse right rpad rtrim "
	"set_bit "
	"set_byte sha* similar_* split_part starts_with string_to_* strpos substr* to_ascii to_bin "
	"to_hex to_oct translate unicode_assigned unistr upper* xpath* "
	/* Times */
	"age extract isfinite justify_* make_* overlaps to_timestamp "
	/* Arrays, ranges and sets */
	"cardinality generate_* isempty trim_array unnest "
	/* Geometry */
	"area bound_box box* center circle* close_* diagonal diameter dist_* height isclosed "
	"ishorizontal isopen isparallel isperp isvertical line* lseg* npoints on_* path* pclose point* "
	"poly* popen pt_contained_* radius slope width "
	/* Networks */
	"abbrev broadcast family host* masklen netmask set_masklen "
	/* Text search, once the words have been parsed */
	"querytree setweight strip ts_delete ts_filter ts_match_* ts_rank* ts_rewrite "
	/* The server's own values */
	"makeaclitem pg_encoding_max_length pg_snapshot_* pg_visible_in_snapshot pg_wal_lsn_diff "
	"txid_* ";

/* These match a listed name, but print their arguments by the settings or read the catalogs. */
static const char exceptions[] = "json_to_tsvector jsonb_to_tsvector jsonb_object_agg* ";

/* Of the stable functions, only these: the casts, comparisons, arithmetic and fields of times. */
static const char calendar_names[] = "date* extract generate_series timestamp* timezone ";

/* Floats and geometry are printed by extra_float_digits, and bytea by bytea_output. */
static const Oid printable_types[] = {BOOLOID,		  INT2OID,			INT4OID,
									  INT8OID,		  NUMERICOID,		OIDOID,
									  TIDOID,		  XIDOID,			XID8OID,
									  CIDOID,		  CHAROID,			NAMEOID,
									  TEXTOID,		  BPCHAROID,		VARCHAROID,
									  CSTRINGOID,	  UNKNOWNOID,		VOIDOID,
									  BITOID,		  VARBITOID,		UUIDOID,
									  TIMEOID,		  TIMETZOID,		INETOID,
									  CIDROID,		  MACADDROID,		MACADDR8OID,
									  JSONOID,		  JSONBOID,			JSONPATHOID,
									  XMLOID,		  TSVECTOROID,		TSQUERYOID,
									  INT2VECTOROID,  OIDVECTOROID,		PG_LSNOID,
									  PG_SNAPSHOTOID, TXID_SNAPSHOTOID, VERSIONED_PRINTABLE_TYPES};

/* Each name in the list is followed by a space. */
static bool
is_named_in(const char *list, Form_pg_proc function)
{
	const char *name = NameStr(function->proname);

	for (const char *each = list; *each != '\0'; each = strchr(each, ' ') + 1)
	{
		size_t length = strcspn(each, "* ");

		if (strncmp(name, each, length) == 0 && (each[length] == '*' || name[length] == '\0'))
			return true;
	}
	return false;
}

static int
count_arguments(Form_pg_proc function, Oid type)
{
	int count = 0;

	for (int i = 0; i < function->pronargs; i++)
		count += function->proargtypes.values[i] == type;
	return count;
}

bool
prints_without_settings(Oid type)
{
	for (size_t i = 0; i < lengthof(printable_types); i++)
		if (printable_types[i] == type)
			return true;
	return false;
}

/* No function of records is listed, since ALTER TYPE changes them and rewrites no table. */
static bool
is_listed(Form_pg_proc function)
{
	return function->oid <= LAST_REVIEWED_FUNCTION && is_named_in(listed_names, function) &&
		   !is_named_in(exceptions, function) && count_arguments(function, RECORDOID) == 0 &&
		   (function->prorettype != CSTRINGOID ||
			prints_without_settings(function->proargtypes.values[0]));
}

static bool
is_calendar_function(Form_pg_proc function)
{
	int times = count_arguments(function, DATEOID) + count_arguments(function, TIMESTAMPOID) +
				count_arguments(function, TIMESTAMPTZOID);
	int others = count_arguments(function, INTERVALOID) + count_arguments(function, TEXTOID);

	return times > 0 && times + others == function->pronargs &&
		   is_named_in(calendar_names, function) && is_listed(function);
}

/*
 * For an immutable function. A zone's name may be an abbreviation, whose meaning is a setting, and
 * `age` counts the months and days between two instants in the session's time zone.
 */
static bool
reads_zone_settings(Form_pg_proc function)
{
	if (function->oid == F_AGE_TIMESTAMPTZ_TIMESTAMPTZ)
		return true;
	return count_arguments(function, TEXTOID) > 0 && is_calendar_function(function) &&
		   (function->pronargs >= 3 || is_named_in("timezone ", function));
}

/* Returns what is wrong with the function, as the end of a sentence about it, or NULL. */
static const char *
fault_of(Form_pg_proc function, bool is_explicit_cast)
{
	bool is_immutable = function->provolatile == PROVOLATILE_IMMUTABLE;

	if (function->oid < FirstNormalObjectId && is_immutable)
		return is_listed(function) ? NULL : "is not known to depend only on its arguments";
	/* A cast in C, such as pgvector's to real[], can only have come from a superuser. */
	if (is_immutable && is_explicit_cast && function->prolang == ClanguageId)
		return NULL;
	if (function->provolatile == PROVOLATILE_STABLE && is_calendar_function(function))
		return NULL;
	return "is not built in and immutable";
}

const char *
function_obstacle(Oid function, bool is_explicit_cast, bool *uses_time_zone)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);

	Form_pg_proc form = (Form_pg_proc) GETSTRUCT(row);
	const char *fault = fault_of(form, is_explicit_cast);

	if (fault == NULL && (form->provolatile != PROVOLATILE_IMMUTABLE || reads_zone_settings(form)))
		*uses_time_zone = true;
	ReleaseSysCache(row);
	return fault != NULL ? psprintf("it uses %s, which %s", format_procedure(function), fault)
						 : NULL;
}
