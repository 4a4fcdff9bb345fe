/*
 * A pattern, from its text to its analyzed expressions. parser.c fills in what was written,
 * labels.c the relations and key types, and expressions.c the rest. src/patterns.h says what
 * elements, links and paths are.
 *
 * In an analyzed expression, a Var's varno is an element's number plus 1, and its varattno is a
 * position in that element's `columns`, from 1. Parameters are PARAM_EXTERN.
 */
#ifndef GPUGRAPH_PATTERN_H
#define GPUGRAPH_PATTERN_H

#include "key_types.h"
#include "nodes/bitmapset.h"
#include "nodes/parsenodes.h"
#include "patterns.h"

#define NO_GROUP (-1)
/* The first of each element's columns. Only a node has a key. */
#define KEY_COLUMN 1
/* Added to a varno inside PREV. */
#define PREVIOUS_OFFSET MAX_PATTERN_ELEMENTS
/* The varno of a Derived, whose varattno is its position in the pattern's list, from 1. */
#define DERIVED_VARNO (2 * MAX_PATTERN_ELEMENTS + 1)
/* Likewise, of an aggregate over the matches. */
#define AGGREGATE_VARNO (DERIVED_VARNO + 1)
/* For the items, which come after all parts. */
#define AFTER_PARTS MAX_PATTERN_ELEMENTS

/* A column that holds keys. */
typedef struct KeyColumn
{
	Oid relid;
	AttrNumber number;
	Oid upload_type;
	const KeyType *keys;
} KeyColumn;

static inline bool
is_same_column(const KeyColumn *a, const KeyColumn *b)
{
	return a->relid == b->relid && a->number == b->number;
}

/* A relation as the label of a node or of an edge. A node's has the same column at both ends. */
typedef struct ElementLabel
{
	RangeVar *name;
	Oid relid;
	KeyColumn ends[2];
	AttrNumber costs[2]; /* pgRouting's cost and reverse_cost, which make a row an edge each way */
} ElementLabel;

/* A property of an element. With several labels, its type is the one that UNION would give. */
typedef struct ElementColumn
{
	char *name;
	Var *variable;
	List *sources; /* for each label, an expression of its relation as range table entry 1 */
} ElementColumn;

typedef struct Element
{
	bool is_edge;
	char *name; /* NULL if it has none */
	int location;
	PatternDirection direction;
	List *labels;
	Node *cost; /* NULL if it has none */
	int path;
	int part;
	PartKind part_kind;
	int parent_part;
	int last_seen_in; /* the last of the parts, from its own on, that may use its variable */
	int group;		  /* the link's number, if the element repeats */

	const KeyType *keys;
	Oid key_collation;
	List *columns;
} Element;

typedef struct Link
{
	int first, last;
	bool repeats;
	int32 least, most;
	int location;
} Link;

typedef struct PatternPath
{
	char *name;
	int location;
	PathMode mode;
	PathSelector selector;
	Node *k;
	int first, last;
} PatternPath;

/* An operand of a WHERE's top-level AND. */
typedef struct Condition
{
	Node *expression;
	char *text;
	int location;
	int owner; /* the element or group in which it was written; NO_ELEMENT for the MATCH's own */
	int part;
} Condition;

/* An EXISTS within an expression. The parameter $0 stands in its place until it is analyzed. */
typedef struct TestedPart
{
	int location;
	int first_path;
} TestedPart;

typedef enum DerivedKind
{
	/* These run along a group's repetitions. */
	DERIVED_ARRAY,
	DERIVED_COUNT,
	DERIVED_SUM,
	DERIVED_AVG,
	DERIVED_MIN,
	DERIVED_MAX,
	/* These are of a path. */
	DERIVED_LENGTH,
	DERIVED_NODES,
	DERIVED_COST,
	DERIVED_BOUND, /* true, or NULL if the path is optional and has no match */
	DERIVED_EXISTS /* whether the tested part that begins with the path has a match */
} DerivedKind;

/* A value that is made of many of a match's elements. */
typedef struct Derived
{
	DerivedKind kind;
	Oid type;
	int owner; /* the group or the path; NO_GROUP for an aggregate over the matches */
	Node *argument;
	bool is_distinct;
} Derived;

typedef struct Pattern
{
	const char *query;
	Element elements[MAX_PATTERN_ELEMENTS];
	int element_count;
	List *links;
	List *paths;
	List *conditions;
	List *tested_parts;
	List *items; /* of ResTarget, whose `val` becomes the analyzed expression */
	bool is_distinct;
	bool has_clock_literal; /* such as 'today', whose value is fixed as it is analyzed */

	List *relids;
	List *derived;
	List *aggregates; /* of Derived: those over the matches, by which the items are grouped */
} Pattern;

/* A call's parameters. An untyped literal has UNKNOWNOID, and its value is a C string. */
typedef struct Parameters
{
	int count;
	Oid *types;
	Datum *values; /* before the call, only those of untyped literals are known */
	bool *nulls;
} Parameters;

static inline int
element_of(const Var *variable)
{
	return ((int) variable->varno - 1) % PREVIOUS_OFFSET;
}

static inline bool
is_previous(const Var *variable)
{
	return variable->varno > PREVIOUS_OFFSET;
}

static inline const PatternPath *
path_at(const Pattern *pattern, int number)
{
	return list_nth(pattern->paths, number);
}

static inline const PatternPath *
path_of(const Pattern *pattern, int element)
{
	return path_at(pattern, pattern->elements[element].path);
}

static inline const Link *
link_at(const Pattern *pattern, int number)
{
	return list_nth(pattern->links, number);
}

static inline bool
is_named(const Element *element, const char *name)
{
	return element->name != NULL && name != NULL && strcmp(element->name, name) == 0;
}

/* Whether the conditions of a part, or the items, may use the element's variable. */
static inline bool
is_visible(const Element *element, int part)
{
	return element->part <= part && part <= element->last_seen_in;
}

static inline bool
is_one_variable(const Element *a, const Element *b)
{
	return is_named(a, b->name) && (is_visible(a, b->part) || is_visible(b, a->part));
}

/* An element that is bound if the Derived has a value. */
static inline int
element_under(const Pattern *pattern, const Derived *derived)
{
	return derived->kind >= DERIVED_LENGTH ? path_at(pattern, derived->owner)->first
										   : link_at(pattern, derived->owner)->first;
}

#endif
