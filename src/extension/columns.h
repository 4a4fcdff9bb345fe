/* Which of a relation's columns an input is made of. */
#ifndef GPUGRAPH_COLUMNS_H
#define GPUGRAPH_COLUMNS_H

#include "upload.h"
#include "utils/relcache.h"

typedef enum InputKind
{
	INPUT_GRAPH,
	INPUT_MAP,
	INPUT_VECTOR,
	INPUT_FEATURES
} InputKind;

/* Stands in a select list for an optional column that the relation lacks. */
#define ABSENT_COLUMN_TYPE BOOLOID

typedef struct Projection
{
	InputKind kind;	   /* a graph that is asked for as a map is read as a graph */
	char *select_list; /* quoted, and cast to the upload's types */
	Upload upload;	   /* its columns alone */
} Projection;

/* Raises the error for a column that is missing, ambiguous or of an unusable type. */
extern Projection project_relation(Relation relation, InputKind kind);

/* The kind that a relation's columns suggest. */
extern InputKind likely_kind(Relation relation);

/* As the view `resident` shows it. The engine's operator build_<name> makes it. */
extern const char *input_kind_name(InputKind kind);

/* The upload column for an item of a select list. False for a type that none has. */
extern bool column_for_type(Oid type, ColumnInfo *column);

#endif
