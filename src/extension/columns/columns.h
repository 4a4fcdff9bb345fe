/* Which of a relation's columns an input is made of. */
#ifndef GPUGRAPH_COLUMNS_H
#define GPUGRAPH_COLUMNS_H

#include "columns/rows.h"
#include "key_types.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

/* The kinds of input, each with the columns that are uploaded for it. */
typedef enum InputKind
{
	INPUT_GRAPH,	/* src, dst, weight, id, and time if that is wanted */
	INPUT_MAP,		/* key, idx */
	INPUT_VECTOR,	/* node, value */
	INPUT_FEATURES, /* node, features */
	INPUT_TIMES,	/* node, time */
	/* Timed graphs from the ids of a graph's edges, where those are keys, to the edges' ends. */
	INPUT_EDGE_SOURCES, /* id, src, -, -, time */
	INPUT_EDGE_TARGETS, /* id, dst, -, -, - */
	/* As a graph and as INPUT_EDGE_SOURCES, but with the weights and features that Wanted names. */
	INPUT_EDGE_COLUMNS, /* src, dst, weight, id, time, features */
	INPUT_ID_COLUMNS,	/* id, src, weight, -, time, features */
	INPUT_LABEL			/* src, dst, and a pattern's properties; match/ makes the Projection */
} InputKind;

/* What a call does with a graph's weights. */
typedef enum WeightRule
{
	WEIGHT_UNUSED,	 /* a column that is no number is read as NULLs */
	WEIGHT_OPTIONAL, /* a column that is no number is an error; without a column, weights are 1 */
	WEIGHT_REQUIRED	 /* a missing column is an error too */
} WeightRule;

/* What a call asks of a relation. */
typedef struct Wanted
{
	InputKind kind;
	const KeyType *keys; /* NULL takes any, and then a graph's ends may differ in type */
	WeightRule weight;
	bool with_time; /* of a graph: the column `time` is needed too */
	/* For the kinds with named columns. Either may be empty. */
	const char *weight_column;
	List *features; /* of EdgeFeature */
} Wanted;

/* How a relation is read as an input. */
typedef struct Projection
{
	InputKind kind; /* a graph that is asked for as a map is read as a graph */
	char *sql;		/* a query of the relation that gives rows of `format` */
	RowFormat format;
	const KeyType *keys[2]; /* of the first two columns; only a graph has the second */
	/* The column `time` is sent as it is stored: in microseconds, days, or as any integer. */
	Oid time_type; /* timestamptz, timestamp, date or bigint; InvalidOid if there is none */
	int property_attributes; /* of a label: how many of the attribute columns are properties */
} Projection;

/* Raises the error for a column that is missing, ambiguous or of an unusable type. */
extern Projection project_relation(Relation relation, Wanted wanted);

/* The kind that a relation's columns suggest. */
extern InputKind likely_kind(Relation relation);

/* Whether some kind of input may read a column of this name, in any letter case. Takes no lock. */
extern bool is_input_column_name(const char *name);

/*
 * Whether a relation with these columns, a list of C strings, could be some kind of input. Any
 * relation with `id` could, as a map. Takes no lock.
 */
extern bool names_an_input(List *column_names);

/* Whether a call names the columns of this kind, so that one relation may have several copies. */
extern bool has_named_columns(InputKind kind);

/* The name that the view `resident` shows for the kind. */
extern const char *input_kind_name(InputKind kind);

/* The name of the kind that the engine builds it as. */
extern const char *engine_kind_name(InputKind kind);

/* The engine's operation <verb>_<kind>, such as build_graph, for rows of this projection. */
extern Operation projection_operation(const Projection *projection, const char *verb);

#endif
