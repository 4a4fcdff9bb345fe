/*
 * Looking through a query for anything besides its tables that its rows could depend on.
 *
 * Only built-in functions are trusted, since anyone can mark a function IMMUTABLE. And some of
 * those are marked so although they read settings or catalogs.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "compat.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "source/stability.h"
#include "utils/guc.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/syscache.h"

static bool
starts_with(const char *name, const char *prefix)
{
	return strncmp(name, prefix, strlen(prefix)) == 0;
}

static int
count_arguments(Form_pg_proc function, Oid type)
{
	int count = 0;

	for (int i = 0; i < function->pronargs; i++)
		count += function->proargtypes.values[i] == type;
	return count;
}

/* The casts, comparisons, arithmetic and fields of dates and timestamps. */
static bool
is_calendar_function(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);
	int times = count_arguments(function, DATEOID) + count_arguments(function, TIMESTAMPOID) +
				count_arguments(function, TIMESTAMPTZOID);
	int others = count_arguments(function, INTERVALOID) + count_arguments(function, TEXTOID);

	return times > 0 && times + others == function->pronargs &&
		   function->prorettype != CSTRINGOID &&
		   (starts_with(name, "date") || starts_with(name, "timestamp") ||
			strcmp(name, "extract") == 0 || strcmp(name, "timezone") == 0 ||
			strcmp(name, "generate_series") == 0);
}

/* A zone's name may be an abbreviation, whose meaning is a setting. */
static bool
takes_zone_name(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);

	return count_arguments(function, TEXTOID) > 0 &&
		   (strcmp(name, "timezone") == 0 ||
			(function->pronargs >= 3 && is_calendar_function(function)));
}

/* extra_float_digits and bytea_output change how these types are printed. */
static bool
prints_by_settings(Form_pg_proc function)
{
	if (function->prorettype != CSTRINGOID || function->pronargs != 1)
		return false;

	Oid type = function->proargtypes.values[0];

	return type == FLOAT4OID || type == FLOAT8OID || type == BYTEAOID ||
		   TypeCategory(type) == TYPCATEGORY_GEOMETRIC;
}

static bool
reads_settings_or_catalogs(Form_pg_proc function)
{
	const char *name = NameStr(function->proname);

	return count_arguments(function, REGCONFIGOID) + count_arguments(function, REGDICTIONARYOID) >
			   0 ||
		   (starts_with(name, "ts_") && count_arguments(function, OIDOID) > 0) ||
		   starts_with(name, "pg_partition") || starts_with(name, "pg_indexam") ||
		   count_arguments(function, RECORDOID) > 0 ||
		   strcmp(name, "satisfies_hash_partition") == 0 || strcmp(name, "quote_ident") == 0 ||
		   (strcmp(name, "timezone") == 0 && function->prorettype == TIMETZOID) ||
		   prints_by_settings(function);
}

typedef struct Check
{
	Stability *stability;
	bool is_cast;
} Check;

static bool
check_function(Oid oid, void *context)
{
	const Check *check = context;
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(oid));

	if (row == NULL)
		elog(ERROR, "cache lookup failed for function %u", oid);

	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(row);
	bool is_immutable = function->provolatile == PROVOLATILE_IMMUTABLE;
	const char *fault = "is not built in and immutable";

	/* A cast in C, such as pgvector's to real[], can only have come from a superuser. */
	if (oid >= FirstNormalObjectId)
		fault = is_immutable && check->is_cast && function->prolang == ClanguageId ? NULL : fault;
	else if (reads_settings_or_catalogs(function))
		fault = "reads settings or catalogs, so it is not built in and immutable";
	else if (is_immutable || is_calendar_function(function))
	{
		check->stability->uses_time_zone |= !is_immutable || takes_zone_name(function);
		fault = NULL;
	}
	ReleaseSysCache(row);
	if (fault != NULL)
		check->stability->obstacle = psprintf("it uses %s, which %s", format_procedure(oid), fault);
	return fault != NULL;
}

static const char *
syntax_obstacle(Node *node)
{
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		return query->limitCount || query->limitOffset ? "it uses LIMIT or OFFSET"
			   : query->hasDistinctOn				   ? "it uses DISTINCT ON"
			   : query->hasWindowFuncs				   ? "it uses a window function"
			   : query->rowMarks					   ? "it locks rows"
													   : NULL;
	}
	if (IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->tablesample != NULL)
		return "it uses TABLESAMPLE";
	if (IsA(node, Var) && ((Var *) node)->varattno <= 0)
		return "it uses a system column or a whole row";
	/* ALTER TYPE changes what a stored record holds, and rewrites no table. */
	if (IsA(node, NullTest) && ((NullTest *) node)->argisrow &&
		!IsA(((NullTest *) node)->arg, RowExpr))
		return "it tests a value of a composite type for NULL";
	if (IsA(node, CoerceToDomain))
		return "it uses a cast to a domain, which is not built in and immutable";
	if (IsA(node, SQLValueFunction) || IsA(node, XmlExpr) || IsA(node, TableFunc) ||
		(is_json_syntax(node) && contain_mutable_functions(node)))
		return "it uses a session's value, XML or SQL/JSON, which is not built in and immutable";
	return NULL;
}

/* Returns whether there is an obstacle. */
static bool
check_node(Node *node, Stability *stability)
{
	Check check = {stability,
				   IsA(node, FuncExpr) && ((FuncExpr *) node)->funcformat == COERCE_EXPLICIT_CAST};

	stability->has_policies |=
		IsA(node, RangeTblEntry) && ((RangeTblEntry *) node)->securityQuals != NIL;
	stability->obstacle = syntax_obstacle(node);
	return stability->obstacle != NULL || check_functions_in_node(node, check_function, &check);
}

typedef struct Walk
{
	Stability *stability;
	List *range_tables; /* of the queries around the node, innermost first */
} Walk;

/* The expression of a virtual column, which the planner puts in the variable's place. Or NULL. */
static Node *
virtual_expression(const Var *column, List *range_tables)
{
	if ((int) column->varlevelsup >= list_length(range_tables))
		return NULL;

	RangeTblEntry *entry =
		rt_fetch(column->varno, list_nth(range_tables, (int) column->varlevelsup));

	if (entry->rtekind != RTE_RELATION)
		return NULL;

	Relation table = relation_open(entry->relid, NoLock);
	Node *expression = is_virtual(TupleDescAttr(RelationGetDescr(table), column->varattno - 1))
						   ? build_column_default(table, column->varattno)
						   : NULL;

	relation_close(table, NoLock);
	return expression;
}

static bool
check_tree(Node *node, void *context)
{
	Walk walk = *(Walk *) context;

	if (node == NULL)
		return false;
	if (check_node(node, walk.stability))
		return true;
	if (IsA(node, Var))
		return check_tree(virtual_expression((Var *) node, walk.range_tables),
						  &(Walk){walk.stability});
	if (!IsA(node, Query))
		return !IsA(node, RangeTblEntry) && expression_tree_walker(node, check_tree, context);
	walk.range_tables = lcons(((Query *) node)->rtable, list_copy(walk.range_tables));
	return query_tree_walker((Query *) node, check_tree, &walk, QTW_EXAMINE_RTES_BEFORE);
}

Stability
assess_stability(Node *tree)
{
	Stability stability = {0};

	check_tree(tree, &(Walk){&stability});
	return stability;
}

bool
node_is_stable(Node *node)
{
	Stability stability = {0};

	return !check_node(node, &stability);
}

char *
time_zone_settings(void)
{
	return psprintf("%s %s", GetConfigOption("TimeZone", false, false),
					GetConfigOption("timezone_abbreviations", false, false));
}
