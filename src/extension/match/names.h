/* The state of a pattern's analysis, and what a name means where it stands. */
#ifndef GPUGRAPH_MATCH_NAMES_H
#define GPUGRAPH_MATCH_NAMES_H

#include "match/pattern.h"
#include "parser/parse_node.h"

/* While an aggregate's argument is analyzed, until it has named a variable of some group. */
#define ANY_GROUP (-2)

typedef struct Analysis
{
	Pattern *pattern;
	const Parameters *parameters;
	ParseState *state;
	List *calls; /* the FuncCalls that were replaced */

	int owner; /* these two are as in a Condition */
	int part;
	int group;			/* whose variables are single values here; any other group's are arrays */
	const char *inside; /* the name of the call whose argument this is, or NULL */
} Analysis;

/* Adds it to the pattern, and returns the variable that stands for it. */
extern Node *add_derived(Analysis *analysis, Derived derived, Oid collation, int location);

/* A variable's value where the expression stands: an array, if that is outside its group. */
extern Node *value_here(Analysis *analysis, Node *value, int element, int location);

/* The visible elements of this name, the best first. */
extern List *elements_named(const Analysis *analysis, const char *name);

/* -1 if no visible path has this name. */
extern int path_named(const Analysis *analysis, const char *name);

/* The analyzer's hook for columns. */
extern Node *resolve_name(ParseState *state, ColumnRef *reference);

/* Analyzes an expression, and refuses what only the query around the call can compute. */
extern Node *transform_expression(const Analysis *analysis, Node *raw);

#endif
