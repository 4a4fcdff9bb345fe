/*
 * Which columns of a relation make each kind of input, and the select list that reads them.
 *
 * It also says what is wrong with a relation: an error if it cannot be read, and a warning if it
 * can but probably means something else. Every call comes through here, resident or not, so
 * anything dearer than a look at the column names waits until there is something to report.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "columns/columns.h"
#include "columns/hints.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "warnings.h"

static const char *const content_types[] = {
	[CONTENT_KEY] = "a whole number, uuid or text",
	[CONTENT_TIME] = "timestamptz, timestamp, date or an integer",
	[CONTENT_ID] = "smallint, integer or bigint",
	[CONTENT_NUMBER] = "a number type",
	[CONTENT_ARRAY] = "an array of numbers, or a type with a cast to real[]",
};

/* A relation as one kind of input. */
typedef struct Subject
{
	Relation relation;
	Wanted wanted;
	Field fields[MAX_FIELDS + 1];
} Subject;

const char *
input_kind_name(InputKind kind)
{
	static const char *const names[] = {"graph",  "timed_graph", "map",
										"vector", "features",	 "times"};

	return names[kind];
}

Operation
projection_operation(const Projection *projection, const char *verb)
{
	const KeyType *const *keys = projection->keys;
	Operation operation = {.key_type = keys[0]->column, .key_columns = keys[1] != NULL ? 3 : 1};

	/* Where the ends differ, the type that can hold both. */
	if (keys[1] != NULL && (keys[1] == &text_keys || keys[0] == &bigint_keys))
		operation.key_type = keys[1]->column;
	snprintf(operation.name, sizeof operation.name, "%s_%s", verb,
			 input_kind_name(projection->kind));
	return operation;
}

bool
is_input_column_name(const char *name)
{
	static const char *const names[] = {"src",	"dst",			"source", "target", "weight",
										"cost", "reverse_cost", "id",	  "gid",	"time",
										"key",	"idx",			"node",	  "value",	"features"};

	for (size_t i = 0; i < lengthof(names); i++)
		if (pg_strcasecmp(names[i], name) == 0)
			return true;
	return false;
}

static bool
has_name(List *column_names, const char *name)
{
	ListCell *cell;

	foreach (cell, column_names)
		if (pg_strcasecmp(lfirst(cell), name) == 0)
			return true;
	return false;
}

/* Every kind of input has keys, and its key columns alone make a map. */
bool
names_an_input(List *column_names)
{
	return (has_name(column_names, "src") && has_name(column_names, "dst")) ||
		   (has_name(column_names, "source") && has_name(column_names, "target")) ||
		   has_name(column_names, "key") || has_name(column_names, "node") ||
		   has_name(column_names, "id");
}

static bool
is_graph(Relation relation)
{
	return has_pair(relation, "src", "dst") || has_pair(relation, "source", "target");
}

static int
hint_for(const Subject *subject)
{
	return errhint_view(subject->relation, input_kind_name(subject->wanted.kind),
						subject->wanted.keys, subject->fields);
}

/* `what` continues a sentence about the relation. The hint is a view that makes it the subject. */
static void
warn(const Subject *subject, const char *what)
{
	if (subject->wanted.is_quiet)
		return;

	char *message =
		psprintf("relation \"%s\" %s", RelationGetRelationName(subject->relation), what);

	if (is_new_warning(message))
		ereport(WARNING, errmsg("%s", message), hint_for(subject));
}

static void
reject_type(const Subject *subject, const Field *field, Form_pg_attribute column)
{
	char *name = psprintf("column \"%s\" of relation \"%s\"", NameStr(column->attname),
						  RelationGetRelationName(subject->relation));

	if (field->content == CONTENT_KEY && compares_loosely(column))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s has %s, but keys are compared exactly", name,
					   key_type_of_column(column->atttypid) != NULL
						   ? "a nondeterministic collation"
						   : psprintf("type %s", format_type_be(column->atttypid))),
				hint_for(subject));
	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("%s has type %s, but must be %s", name, format_type_be(column->atttypid),
				   content_types[field->content]),
			hint_for(subject));
}

/* Returns the field's item of the select list, and its type. */
static char *
project_field(const Subject *subject, const Field *field, Oid *type)
{
	const char *relation_name = RelationGetRelationName(subject->relation);
	Form_pg_attribute rival;
	Form_pg_attribute column = find_column(subject->relation, field->name, &rival);

	if (column == NULL && field->need == REQUIRED)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("relation \"%s\" has no column \"%s\"", relation_name, field->name),
				hint_for(subject));
	if (rival != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" could be \"%s\" or \"%s\"", field->name,
					   relation_name, NameStr(rival->attname), NameStr(column->attname)),
				hint_for(subject));

	*type = column != NULL ? upload_type(column, field->content) : InvalidOid;
	if (OidIsValid(*type))
		return psprintf("%s::%s", quote_identifier(NameStr(column->attname)),
						format_type_be_qualified(*type));
	if (column != NULL && field->need != IF_USABLE)
		reject_type(subject, field, column);
	*type = ABSENT_COLUMN_TYPE;
	return "false";
}

/* Another schema is the remedy only if it takes all the key columns. */
static void
check_key_types(const Subject *subject, const KeyType *const *keys)
{
	const KeyType *wanted = subject->wanted.keys;
	bool ends_differ = keys[1] != NULL && keys[1] != keys[0];

	if (wanted == NULL || keys[0] == NULL || (keys[0] == wanted && !ends_differ))
		return;

	Form_pg_attribute column =
		column_named(subject->relation, subject->fields[keys[0] == wanted ? 1 : 0].name);

	ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" of relation \"%s\" has type %s, but this function takes %s keys",
				   NameStr(column->attname), RelationGetRelationName(subject->relation),
				   format_type_be(column->atttypid), format_type_be(wanted->type)),
			ends_differ
				? hint_for(subject)
				: errhint("Call the function of the same name in schema %s.", keys[0]->schema));
}

static Projection
project_fields(const Subject *subject)
{
	Projection projection = {.kind = subject->wanted.kind};
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; subject->fields[i].name != NULL; i++)
	{
		const Field *field = &subject->fields[i];
		Oid type;
		char *item = project_field(subject, field, &type);

		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", item);
		format_add_column(&projection.format, type, field->content == CONTENT_KEY);
		if (field->content == CONTENT_KEY)
			projection.keys[i] = key_type_of_column(type);
		if (field->content == CONTENT_TIME)
			projection.time_type = type;
	}
	check_key_types(subject, projection.keys);
	projection.select_list = list.data;
	return projection;
}

static Subject
as_graph(Relation relation, Wanted wanted)
{
	static const Need weight_needs[] = {
		[WEIGHT_OPTIONAL] = OPTIONAL, [WEIGHT_EXPECTED] = EXPECTED, [WEIGHT_REQUIRED] = REQUIRED};
	bool long_names = !has_pair(relation, "src", "dst") && has_pair(relation, "source", "target");
	bool is_timed = wanted.kind == INPUT_TIMED_GRAPH;

	wanted.kind = is_timed ? INPUT_TIMED_GRAPH : INPUT_GRAPH;
	return (Subject){relation,
					 wanted,
					 {{long_names ? "source" : "src", "src", CONTENT_KEY, REQUIRED},
					  {long_names ? "target" : "dst", "dst", CONTENT_KEY, REQUIRED},
					  {"weight", "weight", CONTENT_NUMBER, weight_needs[wanted.weight]},
					  {"id", "id", CONTENT_ID, IF_USABLE},
					  {is_timed ? "time" : NULL, "time", CONTENT_TIME, REQUIRED}}};
}

static Projection
project_graph(Relation relation, Wanted wanted)
{
	Subject graph = as_graph(relation, wanted);
	Projection projection = project_fields(&graph);

	if (column_named(relation, "reverse_cost") != NULL)
		warn(&graph, "has a column \"reverse_cost\", which is ignored: each row is one edge, "
					 "whatever its costs");
	if (wanted.weight == WEIGHT_EXPECTED && column_named(relation, "weight") == NULL)
		warn(&graph, "has no column \"weight\", so every edge has weight 1");
	return projection;
}

static const char *
node_column(Relation relation, const char *otherwise)
{
	return column_named(relation, "node") ? "node"
		   : column_named(relation, "id") ? "id"
										  : otherwise;
}

static Projection
project_map(Relation relation, Wanted wanted)
{
	bool has_key = column_named(relation, "key") != NULL;
	Subject map = {relation,
				   wanted,
				   {{has_key ? "key" : node_column(relation, "key"), "key", CONTENT_KEY, REQUIRED},
					{"idx", "idx", CONTENT_ID, OPTIONAL}}};

	if (!is_graph(relation))
		return project_fields(&map);

	Subject graph = as_graph(relation, wanted);

	/* NetworkX numbers a multigraph's parallel edges in a column of this name. */
	if (has_key)
	{
		warn(&graph, "is read as a map of its column \"key\", and not of the ends of its edges");
		return project_fields(&map);
	}
	if (!has_pair(relation, "src", "dst") && column_named(relation, "id") != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("relation \"%s\" is ambiguous as a map: its keys could be \"id\", or "
					   "\"source\" and \"target\"",
					   RelationGetRelationName(relation)),
				errhint("Pass a view that selects either id alone, or only source and target."));
	return project_fields(&graph);
}

Projection
project_relation(Relation relation, Wanted wanted)
{
	static const Field values[] = {
		[INPUT_VECTOR] = {"value", "value", CONTENT_NUMBER, REQUIRED},
		[INPUT_FEATURES] = {"features", "features", CONTENT_ARRAY, REQUIRED},
		[INPUT_TIMES] = {"time", "time", CONTENT_TIME, REQUIRED}};

	if (wanted.kind == INPUT_GRAPH || wanted.kind == INPUT_TIMED_GRAPH)
		return project_graph(relation, wanted);
	if (wanted.kind == INPUT_MAP)
		return project_map(relation, wanted);

	Field node = {node_column(relation, "node"), "node", CONTENT_KEY, REQUIRED};

	return project_fields(&(Subject){relation, wanted, {node, values[wanted.kind]}});
}

InputKind
likely_kind(Relation relation)
{
	if (is_graph(relation))
		return INPUT_GRAPH;
	if (column_named(relation, "key") != NULL || node_column(relation, NULL) == NULL)
		return INPUT_MAP;
	return column_named(relation, "features") ? INPUT_FEATURES
		   : column_named(relation, "value")  ? INPUT_VECTOR
											  : INPUT_MAP;
}
