/*
 * Which columns of a relation make each kind of input, and the query that reads them.
 *
 * A relation that has no reading, or more than one, is an error. Every call comes through here,
 * resident or not, so work beyond a look at the columns waits until there is an error to report.
 */
#include "postgres.h"

#include "catalog.h"
#include "catalog/pg_type.h"
#include "columns/columns.h"
#include "columns/edge_features.h"
#include "columns/hints.h"
#include "utils/builtins.h"
#include "utils/rel.h"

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
	bool is_two_way; /* the graph has pgRouting's costs, and its last field is reverse_cost */
} Subject;

const char *
input_kind_name(InputKind kind)
{
	static const char *const names[] = {
		"graph",		"map",			"vector",		"features",	  "times",
		"edge_sources", "edge_targets", "edge_columns", "id_columns", "label"};

	return names[kind];
}

static bool
has_ids_as_keys(InputKind kind)
{
	return kind == INPUT_EDGE_SOURCES || kind == INPUT_EDGE_TARGETS || kind == INPUT_ID_COLUMNS;
}

bool
has_named_columns(InputKind kind)
{
	return kind == INPUT_EDGE_COLUMNS || kind == INPUT_ID_COLUMNS;
}

const char *
engine_kind_name(InputKind kind)
{
	if (has_named_columns(kind))
		return input_kind_name(INPUT_EDGE_COLUMNS);
	return input_kind_name(has_ids_as_keys(kind) ? INPUT_GRAPH : kind);
}

Operation
projection_operation(const Projection *projection, const char *verb)
{
	const KeyType *const *keys = projection->keys;
	Operation operation = {.key_type = keys[0]->column, .key_columns = keys[1] != NULL ? 3 : 1};

	/* Where the ends differ in type, the operation takes the type that can hold both. */
	if (keys[1] != NULL && (keys[1] == &text_keys || keys[0] == &bigint_keys))
		operation.key_type = keys[1]->column;
	snprintf(operation.name, sizeof operation.name, "%s_%s", verb,
			 engine_kind_name(projection->kind));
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
						subject->wanted.keys, subject->fields, subject->wanted.features);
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

/* Returns the field's item of the select list, and sets the item's type. */
static char *
project_field(const Subject *subject, const Field *field, Oid *type)
{
	const char *relation_name = RelationGetRelationName(subject->relation);
	Form_pg_attribute rival;
	Form_pg_attribute column = find_column(subject->relation, field->name, &rival);

	/* The log keeps the columns of these names, so that writes can be merged. */
	Assert(is_input_column_name(field->usual_name) || field->name[0] == '\0' ||
		   field->name == subject->wanted.weight_column);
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
	if (column != NULL && !tolerates_any_type(field))
		reject_type(subject, field, column);
	if (column != NULL && field->need == NULL_IF_UNUSABLE)
	{
		Assert(field->content == CONTENT_NUMBER);
		*type = FLOAT8OID;
		return "NULL::double precision";
	}
	*type = ABSENT_COLUMN_TYPE;
	return "false";
}

/* The hint names another schema only if that schema takes all the key columns. */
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

/* The alias keeps a column's own name from being taken for OUTPUT_AS_IMAGE; see source.h. */
static char *
select_items(Relation relation, char *const *items, int count)
{
	StringInfoData sql;

	initStringInfo(&sql);
	for (int i = 0; i < count; i++)
		appendStringInfo(&sql, "%s%s AS item", i == 0 ? "SELECT " : ", ", items[i]);
	appendStringInfo(&sql, " FROM %s", qualified_name(RelationGetRelid(relation)));
	return sql.data;
}

/* The third item is the cost. A NULL cost stays, so that a call that needs it raises an error. */
static char *
select_one_way(Relation relation, char *const *items, int count)
{
	return psprintf("%s WHERE (%s OPERATOR(pg_catalog.<) 0::double precision) IS NOT TRUE",
					select_items(relation, items, count), items[2]);
}

/*
 * To pgRouting a row is an edge each way, except where that way's cost is negative. Each half of
 * the query only filters and projects, so the relation's writes merge as any others do.
 */
static char *
select_both_ways(const Subject *subject, const RowFormat *format, char *const *items)
{
	int count = format->upload.column_count;
	char *reversed[MAX_FIELDS];

	/* UNION would convert the ends to a common type, which may round them. */
	if (format->types[0] != format->types[1])
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("relation \"%s\" has edges both ways, so \"%s\" and \"%s\" need one type",
					   RelationGetRelationName(subject->relation), subject->fields[0].name,
					   subject->fields[1].name),
				errhint("Pass a view that casts one of them."));
	memcpy(reversed, items, count * sizeof(char *));
	reversed[0] = items[1];
	reversed[1] = items[0];
	reversed[2] = items[count];
	return psprintf("%s UNION ALL %s", select_one_way(subject->relation, items, count),
					select_one_way(subject->relation, reversed, count));
}

static Projection
project_fields(const Subject *subject)
{
	Projection projection = {.kind = subject->wanted.kind};
	char *items[MAX_FIELDS] = {0};

	for (int i = 0; subject->fields[i].name != NULL; i++)
	{
		const Field *field = &subject->fields[i];
		Oid type;

		items[i] = project_field(subject, field, &type);
		/* reverse_cost shares the upload's column with cost. */
		if (subject->is_two_way && field[1].name == NULL)
			break;
		format_add_column(&projection.format, type, field->content == CONTENT_KEY);
		if (field->content == CONTENT_KEY)
			projection.keys[i] = key_type_of_column(type);
		if (field->content == CONTENT_TIME)
			projection.time_type = type;
	}
	if (has_named_columns(projection.kind))
	{
		List *features = subject->wanted.features;

		items[projection.format.upload.column_count] =
			features != NIL ? edge_features_item(subject->relation, features) : "false";
		format_add_column(&projection.format,
						  features != NIL ? edge_features_type(subject->relation, features)
										  : ABSENT_COLUMN_TYPE,
						  false);
	}
	check_key_types(subject, projection.keys);
	projection.sql = subject->is_two_way ? select_both_ways(subject, &projection.format, items)
										 : select_items(subject->relation, items,
														projection.format.upload.column_count);
	return projection;
}

static bool
has_routing_costs(Relation relation)
{
	return column_named(relation, "reverse_cost") != NULL;
}

static bool
has_edge_ids(Relation relation, const char *name)
{
	Form_pg_attribute column = column_named(relation, name);

	return column != NULL && OidIsValid(upload_type(column, CONTENT_ID));
}

/* `count` is the number of fields that the graph has so far. */
static void
use_routing_costs(Subject *graph, int count)
{
	if (column_named(graph->relation, "weight") != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("relation \"%s\" is ambiguous as a graph: it has both \"weight\" and "
					   "pgRouting's \"reverse_cost\"",
					   RelationGetRelationName(graph->relation)),
				errhint("Pass a view without weight, for an edge each way, or without "
						"reverse_cost, for one edge in each row."));
	graph->is_two_way = true;
	graph->fields[2] = (Field){"cost", "cost", CONTENT_NUMBER, REQUIRED};
	graph->fields[count] = (Field){"reverse_cost", "reverse_cost", CONTENT_NUMBER, REQUIRED};
	/* The tools that import roads into PostGIS name the ids gid. */
	if (!has_edge_ids(graph->relation, "id") && has_edge_ids(graph->relation, "gid"))
		graph->fields[3].name = "gid";
}

static Field
weight_field(Wanted wanted)
{
	static const Need needs[] = {[WEIGHT_UNUSED] = NULL_IF_UNUSABLE,
								 [WEIGHT_OPTIONAL] = OPTIONAL,
								 [WEIGHT_REQUIRED] = REQUIRED};
	const char *name = wanted.weight_column != NULL ? wanted.weight_column : "weight";

	return (Field){name, name, CONTENT_NUMBER, needs[wanted.weight]};
}

static Projection
project_graph(Relation relation, Wanted wanted)
{
	bool long_names = !has_pair(relation, "src", "dst") && has_pair(relation, "source", "target");
	Subject graph = {relation,
					 wanted,
					 {{long_names ? "source" : "src", "src", CONTENT_KEY, REQUIRED},
					  {long_names ? "target" : "dst", "dst", CONTENT_KEY, REQUIRED},
					  weight_field(wanted),
					  {"id", "id", CONTENT_ID, ABSENT_IF_UNUSABLE}}};
	int count = 4;

	/* A copy with named columns has any times, so that calls with and without time share it. */
	if (wanted.with_time || has_named_columns(wanted.kind))
		graph.fields[count++] =
			(Field){"time", "time", CONTENT_TIME, wanted.with_time ? REQUIRED : ABSENT_IF_UNUSABLE};
	if (has_routing_costs(relation) && has_named_columns(wanted.kind))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("relation \"%s\" has pgRouting's \"reverse_cost\", so a batch cannot take "
					   "weights or features from it",
					   RelationGetRelationName(relation)),
				errhint("Pass a view with a row for each edge, and without reverse_cost."));
	if (has_routing_costs(relation))
		use_routing_costs(&graph, count);
	return project_fields(&graph);
}

static const char *
node_column(Relation relation, const char *otherwise)
{
	return column_named(relation, "node") ? "node"
		   : column_named(relation, "id") ? "id"
										  : otherwise;
}

/*
 * A graph is a map of its ends, unless the relation could as well be a list of keys. NetworkX
 * numbers parallel edges in a column `key`, and many a table of things has a source and a target.
 */
static Projection
project_graph_as_map(Relation relation, Wanted wanted)
{
	bool short_names = has_pair(relation, "src", "dst");
	const char *rival = column_named(relation, "key") != NULL		   ? "key"
						: !short_names && !has_routing_costs(relation) ? "id"
																	   : NULL;
	const char *src = short_names ? "src" : "source", *dst = short_names ? "dst" : "target";

	if (rival != NULL && column_named(relation, rival) != NULL)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
				errmsg("relation \"%s\" is ambiguous as a map: its keys could be \"%s\", or "
					   "\"%s\" and \"%s\"",
					   RelationGetRelationName(relation), rival, src, dst),
				errhint("Pass a view that selects either %s alone, or only %s and %s.", rival, src,
						dst));
	wanted.kind = INPUT_GRAPH;
	return project_graph(relation, wanted);
}

static Projection
project_map(Relation relation, Wanted wanted)
{
	if (is_graph(relation))
		return project_graph_as_map(relation, wanted);

	const char *key = column_named(relation, "key") != NULL ? "key" : node_column(relation, "key");

	return project_fields(
		&(Subject){relation,
				   wanted,
				   {{key, "key", CONTENT_KEY, REQUIRED}, {"idx", "idx", CONTENT_ID, OPTIONAL}}});
}

static Projection
project_edge_ends(Relation relation, Wanted wanted)
{
	static const char *const ends[2][2] = {{"src", "source"}, {"dst", "target"}};
	/* No column has an empty name. */
	static const Field absent = {"", "", CONTENT_ID, OPTIONAL};
	static const Field time = {"time", "time", CONTENT_TIME, ABSENT_IF_UNUSABLE};
	bool is_target = wanted.kind == INPUT_EDGE_TARGETS;
	const char *end = ends[is_target][!has_pair(relation, "src", "dst")];

	/* A row may be two edges, or only the one from its target, so an id does not tell its edge. */
	if (has_routing_costs(relation))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("relation \"%s\" has pgRouting's \"reverse_cost\", so a batch can return "
					   "its ids only if they are integers",
					   RelationGetRelationName(relation)),
				errhint("Pass a view with integer ids, or without the column id."));
	return project_fields(
		&(Subject){relation,
				   wanted,
				   {{"id", "id", CONTENT_KEY, REQUIRED},
					{end, ends[is_target][0], CONTENT_KEY, REQUIRED},
					has_named_columns(wanted.kind) ? weight_field(wanted) : absent,
					absent,
					is_target ? absent : time}});
}

Projection
project_relation(Relation relation, Wanted wanted)
{
	static const Field values[] = {
		[INPUT_VECTOR] = {"value", "value", CONTENT_NUMBER, REQUIRED},
		[INPUT_FEATURES] = {"features", "features", CONTENT_ARRAY, REQUIRED},
		[INPUT_TIMES] = {"time", "time", CONTENT_TIME, REQUIRED}};

	if (wanted.kind == INPUT_GRAPH || wanted.kind == INPUT_EDGE_COLUMNS)
		return project_graph(relation, wanted);
	if (wanted.kind == INPUT_MAP)
		return project_map(relation, wanted);
	if (has_ids_as_keys(wanted.kind))
		return project_edge_ends(relation, wanted);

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
