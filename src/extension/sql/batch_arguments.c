/*
 * Checking a mini-batch's arguments against each other and against its relations, and passing them
 * as cuda/operators/training/batch_types.cu reads them: each member of a type is an argument that
 * is repeated for every type.
 */
#include "postgres.h"

#include <math.h>

#include "access/relation.h"
#include "access/xact.h"
#include "call/arguments.h"
#include "catalog/pg_type.h"
#include "columns/edge_features.h"
#include "columns/fields.h"
#include "datatype/timestamp.h"
#include "mb/pg_wchar.h"
#include "sql/batch_arguments.h"
#include "sql/batch_graph.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#define SECONDS_FROM_1970_TO_2000 ((int64) (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * SECS_PER_DAY)
/* The place of `id` in a graph's upload. */
#define GRAPH_ID_COLUMN 3

/* A node type's keys, and the first relation or list that had them, for a message. */
typedef struct KeysSeen
{
	const KeyType *type;
	const char *place;
} KeysSeen;

/* What a relation's column `id` holds. These are the numbers of the engine's EdgeIds. */
typedef enum EdgeIds
{
	IDS_ABSENT,
	IDS_INTEGERS,
	IDS_OTHER
} EdgeIds;

typedef struct Batch
{
	Call *call;
	BatchGraph graph;
	KeysSeen *keys;			  /* for each node type */
	const Input *first_timed; /* NULL if nothing has times */
	EdgeType *labels;		  /* NULL for a node batch */
	NodeType *seeds;		  /* NULL for a link batch */
	int64 input_count;
	bool with_keys;
} Batch;

static void
note_key_type(Batch *batch, const NodeType *node, const KeyType *type, const char *place)
{
	KeysSeen *seen = &batch->keys[node->number];

	if (seen->type == NULL)
		*seen = (KeysSeen){type, place};
	if (seen->type != type)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("node type \"%s\" has %s keys in %s, but %s keys in %s", node->name,
					   format_type_be(seen->type->type), seen->place, format_type_be(type->type),
					   place));
}

static char *
describe_relation(const Input *input)
{
	return psprintf("relation \"%s\"", get_rel_name(input->relid));
}

static void
note_key_column(Batch *batch, const NodeType *node, Input *input, int column)
{
	const KeyType *type = input_projection(input)->keys[column];

	note_key_type(batch, node, type, describe_relation(input));
}

static bool
name_same_columns(const Wanted *a, const Wanted *b)
{
	ListCell *left, *right;

	if (a->weight != b->weight || list_length(a->features) != list_length(b->features) ||
		(a->weight_column != NULL && strcmp(a->weight_column, b->weight_column) != 0))
		return false;
	forboth(left, a->features, right, b->features)
	{
		const EdgeFeature *own = lfirst(left), *other = lfirst(right);

		if (own->length != other->length || strcmp(own->column, other->column) != 0)
			return false;
	}
	return true;
}

/* Types that read a relation alike, as an edge type and its reverse do, share one input. */
static Input *
add_wanted(Call *call, const char *name, Oid relid, Wanted wanted)
{
	ListCell *cell;

	if (!OidIsValid(relid))
	{
		call_add(call, name, ARGUMENT_NULL);
		return NULL;
	}
	foreach (cell, call->inputs)
	{
		Input *input = lfirst(cell);

		if (input->relid != relid || input->wanted.kind != wanted.kind ||
			input->wanted.with_time != wanted.with_time ||
			!name_same_columns(&input->wanted, &wanted))
			continue;
		call_add(call, name, ARGUMENT_OBJECT);
		call->attachments[call->operation.argument_count - 1].input = input;
		return input;
	}
	return call_add_relation(call, name, relid, wanted);
}

static Input *
add_relation(Call *call, const char *name, Oid relid, InputKind kind)
{
	return add_wanted(call, name, relid, (Wanted){.kind = kind});
}

static bool
has_integer_times(const Input *input)
{
	return input->projection.time_type == INT8OID;
}

/* The factor that turns the input's times into the common unit: microseconds, or integers. */
static int64
scale_of_times(Batch *batch, Input *input)
{
	Oid type = input_projection(input)->time_type;

	if (batch->first_timed == NULL)
		batch->first_timed = input;
	if (has_integer_times(input) != has_integer_times(batch->first_timed))
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("%s has times of type %s, which cannot be compared with those of %s",
					   describe_relation(input), format_type_be(type),
					   describe_relation(batch->first_timed)),
				errhint("Use integers for all times, or for none."));
	return type == DATEOID ? USECS_PER_DAY : 1;
}

static Input *
pass_node_relation(Batch *batch, const NodeType *node, const char *name, Oid relid, InputKind kind)
{
	Input *input = add_relation(batch->call, name, relid, kind);

	if (input != NULL)
		note_key_column(batch, node, input, 0);
	/* A graph as a map has keys at both ends. */
	if (input != NULL && input->projection.keys[1] != NULL)
		note_key_column(batch, node, input, 1);
	return input;
}

static void
pass_node_times(Batch *batch, const NodeType *node, const char *name, const char *scale, Oid relid)
{
	Input *times = pass_node_relation(batch, node, name, relid, INPUT_TIMES);

	call_add_integer(batch->call, scale, times != NULL ? scale_of_times(batch, times) : 0);
}

static void
pass_node_type(Batch *batch, const NodeType *node, bool draws_negatives)
{
	bool needs_keys = node->inherits_time || (draws_negatives && !OidIsValid(node->times));

	pass_node_relation(batch, node, "features", node->features, INPUT_FEATURES);
	pass_node_relation(batch, node, "keys", needs_keys ? node->keys : InvalidOid, INPUT_MAP);
	pass_node_times(batch, node, "node_times", "node_time_scale", node->times);
	pass_node_times(batch, node, "feature_times", "feature_time_scale",
					node->timed_features ? node->features : InvalidOid);
	call_add_integer(batch->call, "inherits_time", node->inherits_time);
}

/* Whether the edge type's relation stores the supervision edges, or their reverses. */
static bool
holds_labels(const Batch *batch, const EdgeType *edge)
{
	ListCell *cell;

	foreach (cell, batch->graph.edges)
	{
		const EdgeType *mirror = lfirst(cell);
		Oid own = mirror->relation;
		Oid mirrored = mirror->reverse_of != NULL ? mirror->reverse_of->relation : own;

		if ((own == edge->relation && mirrored == batch->labels->relation) ||
			(mirrored == edge->relation && own == batch->labels->relation))
			return true;
	}
	return edge->relation == batch->labels->relation;
}

/*
 * A graph holds only integer ids. Where the caller asks for keys, ids of another key type come from
 * two more readings of the relation, which lead from each id to the ends of its edge.
 */
static void
pass_edge_ids(const Batch *batch, Input *graph)
{
	Call *call = batch->call;
	bool has_integers =
		input_projection(graph)->format.upload.columns[GRAPH_ID_COLUMN].storage != STORAGE_ABSENT;
	Relation relation = relation_open(graph->relid, NoLock);
	Form_pg_attribute id = has_integers ? NULL : column_named(relation, "id");
	bool has_keys = batch->with_keys && id != NULL && OidIsValid(upload_type(id, CONTENT_KEY));

	call_add_integer(call, "edge_ids",
					 has_integers ? IDS_INTEGERS
					 : id != NULL ? IDS_OTHER
								  : IDS_ABSENT);
	relation_close(relation, NoLock);

	Wanted by_id = graph->wanted;

	by_id.kind = has_named_columns(by_id.kind) ? INPUT_ID_COLUMNS : INPUT_EDGE_SOURCES;
	by_id.with_time = false;

	Input *sources = add_wanted(call, "edge_sources", has_keys ? graph->relid : InvalidOid, by_id);

	if (sources == NULL)
		return;
	add_relation(call, "edge_targets", graph->relid, INPUT_EDGE_TARGETS);
	call_add_integer(call, "edge_key_type", input_projection(sources)->keys[0]->column);
}

static void
pass_edge_type(Batch *batch, const EdgeType *edge, bool excludes_labels)
{
	Call *call = batch->call;
	bool names_columns = edge->weight != NULL || edge->features != NIL;
	Input *graph =
		add_wanted(call, "edges", edge->relation,
				   (Wanted){.kind = names_columns ? INPUT_EDGE_COLUMNS : INPUT_GRAPH,
							.weight = edge->weight != NULL ? WEIGHT_REQUIRED : WEIGHT_UNUSED,
							.with_time = edge->timed,
							.weight_column = edge->weight,
							.features = edge->features});

	note_key_column(batch, edge->src, graph, edge->reverse ? 1 : 0);
	note_key_column(batch, edge->dst, graph, edge->reverse ? 0 : 1);
	call_add_integer(call, "src_type", edge->src->number);
	call_add_integer(call, "dst_type", edge->dst->number);
	call_add_integer(call, "reverse", edge->reverse);
	call_add_integer(call, "edge_time_scale", edge->timed ? scale_of_times(batch, graph) : 0);
	call_add_integer(call, "holds_labels", excludes_labels && holds_labels(batch, edge));
	call_add_integer(call, "foreign_key", edge->foreign_key);
	pass_edge_ids(batch, graph);
}

/* One list, with equally many for each edge type. */
static void
pass_fanouts(Call *call, List *edges)
{
	int64 hops = 0;
	ListCell *cell;

	foreach (cell, edges)
		hops = Max(hops, ((EdgeType *) lfirst(cell))->hops);

	int64 *fanouts = palloc0(list_length(edges) * hops * sizeof(int64));

	foreach (cell, edges)
	{
		const EdgeType *edge = lfirst(cell);

		for (int hop = 0; hop < edge->hops; hop++)
			fanouts[edge->number * hops + hop] = edge->fanouts[hop];
	}
	call_add_column(call, "fanouts",
					(ColumnInfo){.type = TYPE_INT64, .rows = list_length(edges) * hops},
					(Elements){(const char *) fanouts});
}

static void
append_number(StringInfo list, int64 number)
{
	appendBinaryStringInfo(list, (const char *) &number, sizeof number);
}

static void
append_positions(StringInfo list, List *positions)
{
	ListCell *cell;

	append_number(list, list_length(positions));
	foreach (cell, positions)
		append_number(list, lfirst_int(cell));
}

/* One list for all types, laid out as batch_types.cu says. */
static void
pass_columns(const Batch *batch)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach (cell, batch->graph.nodes)
	{
		const NodeType *node = lfirst(cell);

		if (node->ages != NIL && batch->first_timed != NULL &&
			has_integer_times(batch->first_timed))
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("node type \"%s\" has ages in days, but the times of %s are integers",
						   node->name, describe_relation(batch->first_timed)),
					errhint("Use dates or timestamps for the times."));
		append_number(&list, node->missing);
		append_positions(&list, node->categories);
		append_positions(&list, node->ages);
	}
	foreach (cell, batch->graph.edges)
	{
		const EdgeType *edge = lfirst(cell);

		append_number(&list, edge->weight != NULL);
		append_number(&list, edge_features_width(edge->features));
	}
	call_add_column(batch->call, "columns",
					(ColumnInfo){.type = TYPE_INT64, .rows = list.len / (int64) sizeof(int64)},
					(Elements){list.data});
	call_add_integer(batch->call, "now", GetCurrentStatementStartTimestamp());
}

/* Appends the name as it will stand between quotes in the UTF-8 header, and then a newline. */
static void
append_name(StringInfo names, const char *name)
{
	StringInfoData quoted;

	initStringInfo(&quoted);
	escape_json(&quoted, pg_server_to_any(name, (int) strlen(name), PG_UTF8));
	appendBinaryStringInfo(names, quoted.data + 1, quoted.len - 2);
	appendStringInfoChar(names, '\n');
}

/* This comes last, since any relation or list may be the first to show a type's keys. */
static void
pass_names_and_key_types(const Batch *batch)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach (cell, batch->graph.nodes)
	{
		const NodeType *node = lfirst(cell);
		const KeyType *keys = batch->keys[node->number].type;

		append_name(&names, node->name);
		call_add_integer(batch->call, "key_type", keys != NULL ? keys->column : TYPE_INT64);
	}
	foreach (cell, batch->graph.edges)
		append_name(&names, ((EdgeType *) lfirst(cell))->name);
	if (batch->labels != NULL && batch->labels->number < 0)
		append_name(&names, batch->labels->name);
	call_add_column(batch->call, "names", (ColumnInfo){.type = TYPE_BYTE, .rows = names.len},
					(Elements){names.data});
}

static ArrayType *
list_without_nulls(const Call *call, const char *name)
{
	ArrayType *list = DatumGetArrayTypeP(required_value(call, name));

	if (array_contains_nulls(list))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"%s\" must not contain NULL", name));
	return list;
}

/* A polymorphic argument gets no implicit cast, so smaller integers and varchar are cast here. */
static ArrayType *
cast_keys(ArrayType *list, const KeyType *keys)
{
	Oid type = ARR_ELEMTYPE(list);
	int16 length;
	bool by_value;
	char alignment;
	Datum *values;
	int count;

	if (type == keys->type)
		return list;
	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	deconstruct_array(list, type, length, by_value, alignment, &values, NULL, &count);
	for (int i = 0; i < count && type != VARCHAROID; i++)
		values[i] =
			Int64GetDatum(type == INT2OID ? DatumGetInt16(values[i]) : DatumGetInt32(values[i]));
	get_typlenbyvalalign(keys->type, &length, &by_value, &alignment);
	return construct_md_array(values, NULL, ARR_NDIM(list), ARR_DIMS(list), ARR_LBOUND(list),
							  keys->type, length, by_value, alignment);
}

static int64
pass_keys(Batch *batch, const char *name, const NodeType *node)
{
	ArrayType *list = list_without_nulls(batch->call, name);
	Oid type = ARR_ELEMTYPE(list);

	if (type != INT2OID && type != INT4OID && type != INT8OID && type != UUIDOID &&
		type != TEXTOID && type != VARCHAROID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("argument \"%s\" must be an array of integers, uuid or text, not of %s",
					   name, format_type_be(type)));
	note_key_type(batch, node, key_type_of_column(type), psprintf("argument \"%s\"", name));
	return pass_array(batch->call, name, cast_keys(list, key_type_of_column(type)));
}

static void
require_one_for_each_input(const Batch *batch, const char *name, int64 count)
{
	if (count != batch->input_count)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("argument \"nodes\" has " INT64_FORMAT
					   " elements, but \"%s\" has " INT64_FORMAT,
					   batch->input_count, name, count));
}

static void
pass_inputs(Batch *batch)
{
	Call *call = batch->call;
	char *type = TextDatumGetCString(required_value(call, "input_type"));

	if (argument_value(call, "targets").isnull)
	{
		batch->seeds = node_type_named(&batch->graph, type);
		batch->input_count = pass_keys(batch, "nodes", batch->seeds);
		call_add(call, "targets", ARGUMENT_NULL);
		call_add_integer(call, "input_type", batch->seeds->number);
		return;
	}
	batch->labels = link_type_named(&batch->graph, type);
	batch->input_count = pass_keys(batch, "nodes", batch->labels->src);
	require_one_for_each_input(batch, "targets", pass_keys(batch, "targets", batch->labels->dst));
	call_add_integer(call, "input_type", batch->labels->number);
	call_add_integer(call, "link_src", batch->labels->src->number);
	call_add_integer(call, "link_dst", batch->labels->dst->number);
}

/* Returns how many negatives there are to be. */
static int64
pass_negatives(const Batch *batch)
{
	Call *call = batch->call;
	double each = pass_number(call, "negatives", 0, PG_INT32_MAX);
	double count = ceil(each * (double) batch->input_count);

	if (each > 0 && batch->labels == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"negatives\" needs \"targets\""));
	if (pass_flag(call, "triplets") && each != floor(each))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("argument \"negatives\" must be a whole number with triplets, not %g", each));
	if (2 * (count + (double) batch->input_count) >= PG_INT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%.0f negatives would make more than %d seeds", count, PG_INT32_MAX));
	call_add_integer(call, "negative_count", (int64) count);
	return (int64) count;
}

static void
pass_clock(const Batch *batch)
{
	Call *call = batch->call;

	pass_choice(call, "time_unit", "second, microsecond");

	const char *unit = call->arguments[call->operation.argument_count - 1].choice;
	bool has_dates = batch->first_timed != NULL && !has_integer_times(batch->first_timed);
	int64 scale = has_dates && strcmp(unit, "second") == 0 ? USECS_PER_SEC : 1;

	call_add_integer(call, "clock_scale", scale);
	call_add_integer(call, "clock_epoch",
					 has_dates ? SECONDS_FROM_1970_TO_2000 * (USECS_PER_SEC / scale) : 0);
}

/* Times that would be ignored are refused, as much as times that are missing. */
static void
pass_times(const Batch *batch)
{
	Call *call = batch->call;
	bool is_timed = batch->first_timed != NULL;

	if (!argument_value(call, "times").isnull)
	{
		if (!is_timed)
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("argument \"times\" is given, but no node or edge type has times"),
					errhint("Give an edge type \"timed\": true, or a node type \"times\"."));
		require_one_for_each_input(batch, "times",
								   pass_array(call, "times", list_without_nulls(call, "times")));
	}
	else if (!is_timed || (batch->seeds != NULL &&
						   (OidIsValid(batch->seeds->times) || batch->seeds->inherits_time)))
		call_add(call, "times", ARGUMENT_NULL);
	else
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("argument \"times\" must not be NULL, since %s has times",
					   describe_relation(batch->first_timed)));
	pass_clock(batch);
	call_add_integer(call, "is_timed", is_timed);
	call_add_integer(call, "disjoint", DatumGetBool(required_value(call, "disjoint")) || is_timed);
}

void
pass_batch_arguments(Call *call)
{
	ListCell *cell;

	call->is_null = argument_value(call, "graph").isnull || argument_value(call, "nodes").isnull;
	if (call->is_null)
		return;

	Batch batch = {call, parse_batch_graph(DatumGetJsonbP(required_value(call, "graph")))};

	batch.keys = palloc0(list_length(batch.graph.nodes) * sizeof(KeysSeen));
	pass_inputs(&batch);
	pass_choice(call, "strategy", CHOICE_NAMES(STRATEGY_CHOICES));
	pass_choice(call, "dtype", CHOICE_NAMES(DTYPE_CHOICES));
	pass_flag(call, "replace");
	pass_random_seed(call);
	batch.with_keys = pass_flag(call, "with_keys");

	bool has_negatives = pass_negatives(&batch) > 0;
	bool excludes_labels =
		DatumGetBool(required_value(call, "exclude_labels")) && batch.labels != NULL;

	foreach (cell, batch.graph.nodes)
	{
		const NodeType *node = lfirst(cell);

		pass_node_type(&batch, node,
					   has_negatives && (node == batch.labels->src || node == batch.labels->dst));
	}
	foreach (cell, batch.graph.edges)
		pass_edge_type(&batch, lfirst(cell), excludes_labels);
	pass_fanouts(call, batch.graph.edges);
	pass_times(&batch);
	pass_columns(&batch);
	call_add_integer(call, "inclusive", batch.graph.inclusive);
	call_add_integer(call, "induced", batch.graph.induced);
	pass_names_and_key_types(&batch);
}
