/*
 * Checking a mini-batch's node and edge types against their relations, and passing them as
 * cuda/operators/training/batch_types.cu reads them: each member of a type is an argument that is
 * repeated for every type.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "columns/edge_features.h"
#include "columns/fields.h"
#include "datatype/timestamp.h"
#include "mb/pg_wchar.h"
#include "sql/batch_types.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

/* The place of `id` in a graph's upload. */
#define GRAPH_ID_COLUMN 3

/* What a relation's column `id` holds. These are the numbers of the engine's EdgeIds. */
typedef enum EdgeIds
{
	IDS_ABSENT,
	IDS_INTEGERS,
	IDS_OTHER
} EdgeIds;

/* These are the numbers of the engine's ForeignKey. */
typedef enum ForeignKey
{
	NO_FOREIGN_KEY,
	NULL_IS_NOTHING,
	NULL_IS_UNKNOWN
} ForeignKey;

void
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

char *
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

/* Either may be NULL, for no column. */
static bool
are_same_name(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
name_same_columns(const Wanted *a, const Wanted *b)
{
	ListCell *left, *right;

	if (!are_same_name(a->weight_column, b->weight_column) ||
		list_length(a->features) != list_length(b->features))
		return false;
	forboth(left, a->features, right, b->features)
	{
		const EdgeFeature *own = lfirst(left), *other = lfirst(right);

		if (own->length != other->length || strcmp(own->column, other->column) != 0)
			return false;
	}
	return true;
}

/*
 * Returns NULL for InvalidOid. Types that read a relation alike, as an edge type and its reverse
 * do, share one input.
 */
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

bool
has_integer_times(const Batch *batch)
{
	return batch->first_timed != NULL && batch->first_timed->projection.time_type == INT8OID;
}

/* The factor that turns the input's times into the common unit: microseconds, or integers. */
static int64
scale_of_times(Batch *batch, Input *input)
{
	Oid type = input_projection(input)->time_type;

	if (batch->first_timed == NULL)
		batch->first_timed = input;
	if ((type == INT8OID) != has_integer_times(batch))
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
pass_node_type(Batch *batch, const NodeType *node)
{
	bool draws_negatives =
		batch->has_negatives && (node == batch->labels->src || node == batch->labels->dst);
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
pass_edge_type(Batch *batch, const EdgeType *edge)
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
	call_add_integer(call, "relation", edge->relation);
	call_add_integer(call, "src_type", edge->src->number);
	call_add_integer(call, "dst_type", edge->dst->number);
	call_add_integer(call, "reverse", edge->reverse);
	call_add_integer(call, "edge_time_scale", edge->timed ? scale_of_times(batch, graph) : 0);
	call_add_integer(call, "holds_labels", batch->excludes_labels && holds_labels(batch, edge));
	call_add_integer(call, "foreign_key",
					 !edge->foreign_key		 ? NO_FOREIGN_KEY
					 : edge->null_is_unknown ? NULL_IS_UNKNOWN
											 : NULL_IS_NOTHING);
	pass_edge_ids(batch, graph);
}

/* One list for all edge types. Zeros pad each type's fan-outs to the most hops that any has. */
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

		if (node->ages != NIL && has_integer_times(batch))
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

/* The description may give the column's name in another letter case. */
static void
append_weight_column(StringInfo names, const EdgeType *edge)
{
	Relation relation = relation_open(edge->relation, NoLock);
	const char *name = quote_identifier(NameStr(column_named(relation, edge->weight)->attname));

	appendBinaryStringInfo(names, name, (int) strlen(name) + 1);
	relation_close(relation, NoLock);
}

/* This comes last, since any relation may be the first to show the type of a node type's keys. */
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
	foreach (cell, batch->graph.edges)
		if (((EdgeType *) lfirst(cell))->weight != NULL)
			append_weight_column(&names, lfirst(cell));
	call_add_column(batch->call, "names", (ColumnInfo){.type = TYPE_BYTE, .rows = names.len},
					(Elements){names.data});
}

void
pass_batch_types(Batch *batch)
{
	ListCell *cell;

	foreach (cell, batch->graph.nodes)
		pass_node_type(batch, lfirst(cell));
	foreach (cell, batch->graph.edges)
		pass_edge_type(batch, lfirst(cell));
	pass_fanouts(batch->call, batch->graph.edges);
	pass_columns(batch);
	pass_names_and_key_types(batch);
}
