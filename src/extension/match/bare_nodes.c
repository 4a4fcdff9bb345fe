/* Following a pattern's edges to the columns that have a node's keys. See bare_nodes.h. */
#include "postgres.h"

#include "match/bare_nodes.h"
#include "match/tokens.h"

List *
columns_at_side(const Element *edge, int side)
{
	bool is_source = (edge->direction == POINTS_RIGHT) == (side < 0);
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, edge->labels)
	{
		ElementLabel *label = lfirst(cell);

		for (int end = 0; end < 2; end++)
			if (edge->direction == POINTS_EITHER_WAY || label->costs[0] != InvalidAttrNumber ||
				is_source == (end == 0))
				columns = lappend(columns, &label->ends[end]);
	}
	return columns;
}

void
reject_lone_node(const Pattern *pattern, int node)
{
	ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
			errmsg("a node without an edge needs a label"),
			errhint("Name its relation, as in (a:accounts)."),
			errposition_in(pattern->query, pattern->elements[node].location));
}

static List *
add_columns_of(List *columns, const Element *element, const KeyType *keys)
{
	ListCell *cell, *other;

	foreach (cell, element->labels)
		for (int end = 0; end < 2; end++)
		{
			KeyColumn *column = &((ElementLabel *) lfirst(cell))->ends[end];
			bool is_wanted = column->keys == keys;

			foreach (other, columns)
				is_wanted &= !is_same_column(lfirst(other), column);
			if (is_wanted)
				columns = lappend(columns, column);
		}
	return columns;
}

/* The side of the node, -1 or 1, on which every match has an edge, or 0. Sets that edge. */
static int
side_with_edge(const Pattern *pattern, int node, int *edge)
{
	const PatternPath *path = path_at(pattern, pattern->elements[node].path);

	for (int side = -1; side <= 1; side += 2)
	{
		if (node == (side < 0 ? path->first : path->last))
			continue;

		const Element *next = &pattern->elements[node + side];

		*edge = next->is_edge ? node + side : node + 2 * side;
		if (next->is_edge || (next->group != NO_GROUP && link_at(pattern, next->group)->least > 0))
			return side;
	}
	return 0;
}

List *
columns_with_keys_of(const Pattern *pattern, int node)
{
	List *columns = NIL;
	int edge;
	int side = side_with_edge(pattern, node, &edge);

	if (side != 0)
		return columns_at_side(&pattern->elements[edge], -side);
	for (int i = 0; i < pattern->element_count; i++)
		columns = add_columns_of(columns, &pattern->elements[i], pattern->elements[node].keys);
	return columns;
}

/* The nodes that are one with this node if no quantifier repeats that need not. */
static Bitmapset *
nodes_merged_with(const Pattern *pattern, int node, Bitmapset *nodes)
{
	ListCell *cell;

	if (bms_is_member(node, nodes))
		return nodes;
	nodes = bms_add_member(nodes, node);
	for (int i = 0; i < pattern->element_count; i++)
		if (is_one_variable(&pattern->elements[i], &pattern->elements[node]) &&
			pattern->elements[i].part <= pattern->elements[node].part)
			nodes = nodes_merged_with(pattern, i, nodes);
	foreach (cell, pattern->links)
	{
		const Link *link = lfirst(cell);

		if (link->least == 0 && (link->first == node || link->last == node))
			nodes = nodes_merged_with(pattern, link->first + link->last - node, nodes);
	}
	return nodes;
}

/* For a node that has no edge in its own part: the columns of those that later parts give it. */
static List *
columns_in_later_parts(const Pattern *pattern, int node)
{
	const Element *own = &pattern->elements[node];
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, pattern->links)
	{
		const Link *link = lfirst(cell);

		if (!is_one_variable(own, &pattern->elements[link->first]) &&
			!is_one_variable(own, &pattern->elements[link->last]))
			continue;
		for (int i = link->first + 1; i < link->last; i++)
			if (pattern->elements[i].is_edge)
				columns = add_columns_of(columns, &pattern->elements[i], own->keys);
	}
	if (columns == NIL)
		reject_lone_node(pattern, node);
	return columns;
}

List *
columns_that_must_have(const Pattern *pattern, int node)
{
	const Bitmapset *nodes = nodes_merged_with(pattern, node, NULL);
	List *columns = NIL;
	int edge;

	for (int each = -1; (each = bms_next_member(nodes, each)) >= 0;)
		if (each < node || pattern->elements[each].labels != NIL ||
			side_with_edge(pattern, each, &edge) != 0)
			return NIL;
	for (int i = 0; i < pattern->element_count; i++)
	{
		const Element *element = &pattern->elements[i];

		if (element->is_edge && element->group != NO_GROUP &&
			bms_is_member(link_at(pattern, element->group)->first, nodes))
			columns = add_columns_of(columns, element, pattern->elements[node].keys);
	}
	return columns != NIL ? columns : columns_in_later_parts(pattern, node);
}
