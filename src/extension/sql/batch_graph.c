/*
 * Reading a mini-batch's description of its graph. An unknown member is an error, since a misspelt
 * "timed" would otherwise let the future into the batch.
 */
#include "postgres.h"

#include <math.h>

#include "access/htup_details.h"
#include "call/call.h"
#include "columns/edge_features.h"
#include "sql/batch_graph.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#define MAX_TYPES 128
#define MAX_HOPS 1000
/* Less than any count or position, and than the fan-out -1. */
#define BAD_NUMBER (-2)
/* Past every limit, and exact in a double. */
#define HUGE_NUMBER 1e15

StaticAssertDecl(MAX_TYPES * 12 + 64 <= MAX_ARGUMENTS,
				 "a type takes up to 12 of a call's arguments, and the rest take up to 64");

/* A member of a JSON object, with what to call that object in a message. */
typedef struct Member
{
	const char *owner;
	char *name;
	JsonbValue value;
} Member;

static void
reject(const Member *member, const char *rule)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("member \"%s\" of %s %s", member->name, member->owner, rule));
}

static bool
is_named(const Member *member, const char *name)
{
	return strcmp(member->name, name) == 0;
}

/* The members that are not null. They come in jsonb's order, however the user wrote them. */
static List *
members_of(JsonbContainer *object, const char *owner)
{
	JsonbIterator *iterator = JsonbIteratorInit(object);
	List *members = NIL;
	JsonbValue key;
	JsonbIteratorToken token;

	while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE)
	{
		if (token != WJB_KEY)
			continue;

		Member *member = palloc(sizeof(Member));

		*member = (Member){owner, pnstrdup(key.val.string.val, key.val.string.len)};
		JsonbIteratorNext(&iterator, &member->value, true);
		if (member->value.type != jbvNull)
			members = lappend(members, member);
	}
	return members;
}

static List *
object_in(const Member *member, const char *owner)
{
	if (member->value.type != jbvBinary || !JsonContainerIsObject(member->value.val.binary.data))
		reject(member, "must be an object");
	return members_of(member->value.val.binary.data, owner);
}

static char *
string_in(const Member *member)
{
	if (member->value.type != jbvString)
		reject(member, "must be a string");
	return pnstrdup(member->value.val.string.val, member->value.val.string.len);
}

static bool
flag_in(const Member *member)
{
	if (member->value.type != jbvBool)
		reject(member, "must be true or false");
	return member->value.val.boolean;
}

static Oid
relation_in(const Member *member)
{
	Oid relid =
		DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(string_in(member))));

	if (!OidIsValid(relid))
		reject(member, "must name a relation");
	return relid;
}

static bool
is_array(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

static int
length_of(const Member *member)
{
	if (!is_array(&member->value))
		reject(member, "must be an array");
	return (int) JsonContainerSize(member->value.val.binary.data);
}

static JsonbValue *
element_of(const JsonbValue *array, int i)
{
	return getIthJsonbValueFromContainer(array->val.binary.data, i);
}

/* Returns -1 for null, BAD_NUMBER for anything but a whole number, and at most HUGE_NUMBER. */
static int64
whole_number_in(const JsonbValue *element)
{
	if (element->type != jbvNumeric)
		return element->type == jbvNull ? -1 : BAD_NUMBER;

	Datum number = NumericGetDatum(element->val.numeric);
	double rounded = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, number));

	if (DatumGetInt32(DirectFunctionCall1(numeric_min_scale, number)) > 0)
		return BAD_NUMBER;
	return (int64) fmax(BAD_NUMBER, fmin(rounded, HUGE_NUMBER));
}

static List *
positions_in(const Member *member)
{
	List *positions = NIL;

	for (int i = 0, count = length_of(member); i < count; i++)
	{
		int64 position = whole_number_in(element_of(&member->value, i));

		if (position <= (i == 0 ? -1 : llast_int(positions)) || position >= MAX_ROW_ELEMENTS)
			reject(member, "must hold ascending positions in a row of the features, from 0");
		positions = lappend_int(positions, (int) position);
	}
	return positions;
}

static bool
share_a_position(List *first, List *second)
{
	for (int i = 0, j = 0; i < list_length(first) && j < list_length(second);)
	{
		int difference = list_nth_int(first, i) - list_nth_int(second, j);

		if (difference == 0)
			return true;
		i += difference < 0;
		j += difference > 0;
	}
	return false;
}

/* Each is a column's name, or for an array [name, length]. */
static List *
edge_features_in(const Member *member)
{
	List *features = NIL;
	int count = length_of(member);

	for (int i = 0; i < Min(count, MaxHeapAttributeNumber); i++)
	{
		JsonbValue *element = element_of(&member->value, i);
		bool is_pair = is_array(element) && JsonContainerSize(element->val.binary.data) == 2;
		JsonbValue *name = is_pair ? element_of(element, 0) : element;
		int64 length = is_pair ? whole_number_in(element_of(element, 1)) : 0;
		EdgeFeature *feature = palloc(sizeof(EdgeFeature));

		if (name->type != jbvString || (is_pair && length < 1))
			reject(member, "must hold names of columns, and for an array [name, length]");
		*feature = (EdgeFeature){pnstrdup(name->val.string.val, name->val.string.len),
								 (int) Min(length, MAX_ROW_ELEMENTS + 1)};
		features = lappend(features, feature);
	}
	if (count > MaxHeapAttributeNumber || edge_features_width(features) > MAX_ROW_ELEMENTS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the features of %s have more than %d columns or %d elements", member->owner,
					   MaxHeapAttributeNumber, MAX_ROW_ELEMENTS));
	return features;
}

static void
read_fanouts(const Member *member, EdgeType *edge)
{
	edge->hops = length_of(member);
	if (edge->hops > MAX_HOPS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("%s has more than %d fan-outs", member->owner, MAX_HOPS));
	edge->fanouts = palloc(edge->hops * sizeof(int64));
	for (int hop = 0; hop < edge->hops; hop++)
	{
		edge->fanouts[hop] = whole_number_in(element_of(&member->value, hop));
		if (edge->fanouts[hop] < -1)
			reject(member, "must hold whole numbers of at least -1");
	}
}

static void
require_room_for_type(const BatchGraph *graph)
{
	if (list_length(graph->nodes) + list_length(graph->edges) + list_length(graph->links) ==
		MAX_TYPES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the graph has more than %d node and edge types", MAX_TYPES));
}

static NodeType *
find_node_type(const BatchGraph *graph, const char *name)
{
	ListCell *cell;

	foreach (cell, graph->nodes)
		if (strcmp(((NodeType *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static NodeType *
find_or_add_node_type(BatchGraph *graph, char *name)
{
	NodeType *node = find_node_type(graph, name);

	if (node != NULL)
		return node;
	require_room_for_type(graph);
	node = palloc(sizeof(NodeType));
	*node = (NodeType){name, list_length(graph->nodes)};
	graph->nodes = lappend(graph->nodes, node);
	return node;
}

NodeType *
node_type_named(const BatchGraph *graph, const char *name)
{
	NodeType *node = find_node_type(graph, name);

	if (node == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the graph has no node type \"%s\"", name));
	return node;
}

static EdgeType *
find_edge_type(List *types, const char *name)
{
	ListCell *cell;

	foreach (cell, types)
		if (strcmp(((EdgeType *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

static EdgeType *
edge_type_named(List *types, const char *name)
{
	EdgeType *edge = find_edge_type(types, name);

	if (edge == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the graph has no edge type \"%s\"", name));
	return edge;
}

EdgeType *
link_type_named(const BatchGraph *graph, const char *name)
{
	return edge_type_named(list_concat_copy(graph->edges, graph->links), name);
}

static void
read_node_type(BatchGraph *graph, const Member *description)
{
	NodeType *node = find_or_add_node_type(graph, description->name);
	List *members = object_in(description, psprintf("node type \"%s\"", node->name));
	ListCell *cell;

	foreach (cell, members)
	{
		const Member *member = lfirst(cell);

		if (is_named(member, "features"))
			node->features = relation_in(member);
		else if (is_named(member, "times"))
			node->times = relation_in(member);
		else if (is_named(member, "keys"))
			node->keys = relation_in(member);
		else if (is_named(member, "timed_features"))
			node->timed_features = flag_in(member);
		else if (is_named(member, "inherits_time"))
			node->inherits_time = flag_in(member);
		else if (is_named(member, "categories"))
			node->categories = positions_in(member);
		else if (is_named(member, "ages"))
			node->ages = positions_in(member);
		else if (is_named(member, "missing"))
			node->missing = flag_in(member);
		else
			reject(member, "is not one of features, times, keys, timed_features, inherits_time, "
						   "categories, ages, missing");
	}
	if ((node->categories != NIL || node->ages != NIL || node->missing) &&
		!OidIsValid(node->features))
		reject(description, "has categories, ages or missing, which need features");
	if (share_a_position(node->categories, node->ages))
		reject(description, "has one position in both categories and ages");
	if (node->timed_features && !OidIsValid(node->features))
		reject(description, "has timed_features, which needs features");
	if (node->inherits_time && (!OidIsValid(node->keys) || OidIsValid(node->times)))
		reject(description, "has inherits_time, which needs keys and takes the place of times");
}

static void
read_edge_member(BatchGraph *graph, const Member *member, EdgeType *edge)
{
	if (is_named(member, "src"))
		edge->src = find_or_add_node_type(graph, string_in(member));
	else if (is_named(member, "dst"))
		edge->dst = find_or_add_node_type(graph, string_in(member));
	else if (is_named(member, "relation"))
		edge->relation = relation_in(member);
	else if (is_named(member, "fanouts"))
		read_fanouts(member, edge);
	else if (is_named(member, "reverse"))
		edge->reverse = flag_in(member);
	else if (is_named(member, "timed"))
		edge->timed = flag_in(member);
	else if (is_named(member, "foreign_key"))
		edge->foreign_key = flag_in(member);
	else if (is_named(member, "null_is_unknown"))
		edge->null_is_unknown = flag_in(member);
	else if (is_named(member, "reverse_of"))
		edge->reverse_of = edge_type_named(graph->edges, string_in(member));
	else if (is_named(member, "weight"))
		edge->weight = string_in(member);
	else if (is_named(member, "features"))
		edge->features = edge_features_in(member);
	else
		reject(member, "is not one of src, dst, relation, fanouts, reverse, timed, foreign_key, "
					   "null_is_unknown, reverse_of, weight, features");
}

static void
read_edge_type(BatchGraph *graph, const Member *description, EdgeType *edge)
{
	List *members = object_in(description, psprintf("edge type \"%s\"", edge->name));
	ListCell *cell;

	foreach (cell, members)
		read_edge_member(graph, lfirst(cell), edge);
	if (edge->src == NULL || edge->dst == NULL || !OidIsValid(edge->relation))
		reject(description, "must have src, dst and relation");
	if (edge->null_is_unknown && !edge->foreign_key)
		reject(description, "has null_is_unknown, which needs foreign_key");
}

/* The labels of a type with other ends would not be found, and so would stay in the sample. */
static void
require_mirrored_ends(const EdgeType *edge)
{
	const EdgeType *other = edge->reverse_of;

	if (other != NULL && (edge->src != other->dst || edge->dst != other->src))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"edge type \"%s\" is the reverse_of \"%s\", so it must lead from \"%s\" to \"%s\"",
				edge->name, other->name, other->dst->name, other->src->name));
}

/* All edge types are listed before any is read, since reverse_of may name a later type. */
static void
read_edge_types(BatchGraph *graph, List *descriptions)
{
	ListCell *cell;

	foreach (cell, descriptions)
	{
		EdgeType *edge = palloc(sizeof(EdgeType));

		require_room_for_type(graph);
		*edge = (EdgeType){((Member *) lfirst(cell))->name, list_length(graph->edges)};
		graph->edges = lappend(graph->edges, edge);
	}
	foreach (cell, descriptions)
		read_edge_type(graph, lfirst(cell), list_nth(graph->edges, foreach_current_index(cell)));
	foreach (cell, graph->edges)
		require_mirrored_ends(lfirst(cell));
}

static void
read_link_type(BatchGraph *graph, const Member *description)
{
	EdgeType *link = palloc(sizeof(EdgeType));
	List *members = object_in(description, psprintf("link type \"%s\"", description->name));
	ListCell *cell;

	if (find_edge_type(graph->edges, description->name) != NULL)
		reject(description, "has the name of an edge type");
	require_room_for_type(graph);
	*link = (EdgeType){description->name, -1};
	graph->links = lappend(graph->links, link);
	foreach (cell, members)
		read_edge_member(graph, lfirst(cell), link);
	if (link->src == NULL || link->dst == NULL || list_length(members) != 2)
		reject(description, "must have src and dst, and nothing else");
}

/* Whether foreign keys lead from the type to one with `times`. `seen` has a flag for each type. */
static bool
leads_to_times(const BatchGraph *graph, const NodeType *node, bool *seen)
{
	ListCell *cell;

	if (!node->inherits_time || seen[node->number])
		return OidIsValid(node->times);
	seen[node->number] = true;
	foreach (cell, graph->edges)
	{
		const EdgeType *edge = lfirst(cell);

		if (edge->foreign_key && (edge->reverse ? edge->dst : edge->src) == node &&
			leads_to_times(graph, edge->reverse ? edge->src : edge->dst, seen))
			return true;
	}
	return false;
}

static void
require_times_to_inherit(const BatchGraph *graph)
{
	ListCell *cell;

	foreach (cell, graph->nodes)
	{
		const NodeType *node = lfirst(cell);
		bool seen[MAX_TYPES] = {0};

		if (node->inherits_time && !leads_to_times(graph, node, seen))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("node type \"%s\" has inherits_time, but no foreign key leads from it "
						   "to a type with times",
						   node->name));
	}
}

BatchGraph
parse_batch_graph(Jsonb *json)
{
	BatchGraph graph = {.inclusive = true};
	List *nodes = NIL;
	List *edges = NIL;
	List *links = NIL;
	ListCell *cell;

	if (!JB_ROOT_IS_OBJECT(json))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("argument \"graph\" must be a JSON object"));

	List *members = members_of(&json->root, "argument \"graph\"");

	foreach (cell, members)
	{
		const Member *member = lfirst(cell);

		if (is_named(member, "nodes"))
			nodes = object_in(member, "\"nodes\"");
		else if (is_named(member, "edges"))
			edges = object_in(member, "\"edges\"");
		else if (is_named(member, "links"))
			links = object_in(member, "\"links\"");
		else if (is_named(member, "inclusive"))
			graph.inclusive = flag_in(member);
		else if (is_named(member, "induced"))
			graph.induced = flag_in(member);
		else
			reject(member, "is not one of nodes, edges, links, inclusive, induced");
	}
	foreach (cell, nodes)
		read_node_type(&graph, lfirst(cell));
	read_edge_types(&graph, edges);
	foreach (cell, links)
		read_link_type(&graph, lfirst(cell));
	require_times_to_inherit(&graph);
	return graph;
}
