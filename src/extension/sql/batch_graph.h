/* The argument `graph` of a mini-batch: its node and edge types, as JSON describes them. */
#ifndef GPUGRAPH_BATCH_GRAPH_H
#define GPUGRAPH_BATCH_GRAPH_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* A relation that is left out is InvalidOid. */
typedef struct NodeType
{
	char *name;
	int number; /* its place in the list */
	Oid features;
	Oid times;
	Oid keys;
	bool timed_features;
	bool inherits_time;
	bool missing;
	/* Ascending positions in a row of the features, from 0. No position is in both lists. */
	List *categories;
	List *ages;
} NodeType;

typedef struct EdgeType
{
	char *name;
	int number;
	NodeType *src;
	NodeType *dst;
	Oid relation;
	bool reverse;
	bool timed;
	bool foreign_key;
	bool null_is_unknown;
	struct EdgeType *reverse_of;
	int64 *fanouts; /* -1 for no limit */
	int hops;
	char *weight;	/* the name of a column, or NULL to draw evenly */
	List *features; /* of EdgeFeature */
} EdgeType;

typedef struct BatchGraph
{
	List *nodes;
	List *edges;
	List *links; /* edge types that have only their ends, and the number -1 */
	bool inclusive;
	bool induced;
} BatchGraph;

/* These raise 22023 for a description that is wrong, or a name that it lacks. */
extern BatchGraph parse_batch_graph(Jsonb *json);
extern NodeType *node_type_named(const BatchGraph *graph, const char *name);
/* Looks among both the edges and the links. */
extern EdgeType *link_type_named(const BatchGraph *graph, const char *name);

#endif
