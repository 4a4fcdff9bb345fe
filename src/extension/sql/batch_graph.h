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
	struct EdgeType *reverse_of;
	int64 *fanouts; /* -1 for no limit */
	int hops;
} EdgeType;

typedef struct BatchGraph
{
	List *nodes;
	List *edges;
} BatchGraph;

/* These raise 22023 for a description that is wrong, or a name that it lacks. */
extern BatchGraph parse_batch_graph(Jsonb *json);
extern NodeType *node_type_named(const BatchGraph *graph, const char *name);
extern EdgeType *edge_type_named(const BatchGraph *graph, const char *name);

#endif
