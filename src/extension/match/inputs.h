/*
 * The inputs of a pattern. Each relation is read once, with the properties of all the elements that
 * have it as their label. Its query depends only on the set of those properties, so patterns that
 * need the same set share one resident copy.
 */
#ifndef GPUGRAPH_MATCH_INPUTS_H
#define GPUGRAPH_MATCH_INPUTS_H

#include "match/label_query.h"

typedef struct LabelInput
{
	Oid relid;
	Projection projection;
	const Draft *draft;
} LabelInput;

typedef struct LabelUse
{
	int input;
	List *columns; /* for each of the element's slots */
} LabelUse;

typedef struct MatchInputs
{
	List *inputs;
	/* For each label of the element. A node without a label has one too, if it has properties. */
	List *uses[MAX_PATTERN_ELEMENTS];
	/* For a node with a CLAUSE_PRESENT: the inputs of which one must have its key. */
	List *homes[MAX_PATTERN_ELEMENTS];
} MatchInputs;

/* `parameters` may be NULL unless the plan's properties have any. */
extern MatchInputs *plan_inputs(const MatchPlan *plan, ParamListInfo parameters);

#endif
