/* Passing a mini-batch's node and edge types, and what that shares with its other arguments. */
#ifndef GPUGRAPH_BATCH_TYPES_H
#define GPUGRAPH_BATCH_TYPES_H

#include "call/call.h"
#include "sql/batch_graph.h"

/* A node type's keys, and the first relation or list that had them, for a message. */
typedef struct KeysSeen
{
	const KeyType *type;
	const char *place;
} KeysSeen;

/* What is known of a mini-batch while its arguments are passed. */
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
	bool has_negatives;
	bool excludes_labels;
} Batch;

/* Raises 42804 if the node type has had keys of another type. `place` is for that message. */
extern void note_key_type(Batch *batch, const NodeType *node, const KeyType *type,
						  const char *place);

extern char *describe_relation(const Input *input);

/* Whether the batch has times, and they are plain integers. */
extern bool has_integer_times(const Batch *batch);

/* Sets `first_timed`. The other members must be set, and the key types of the inputs noted. */
extern void pass_batch_types(Batch *batch);

#endif
