/* The parsed, analyzed and planned patterns that the session keeps for its later calls. */
#ifndef GPUGRAPH_PREPARED_H
#define GPUGRAPH_PREPARED_H

#include "match/inputs.h"

typedef struct Prepared
{
	const MatchPlan *plan;
	const MatchInputs *inputs; /* NULL if they depend on the parameters' values */
	List *newly_locked; /* the labels' relations that this transaction had not locked before */
} Prepared;

/* Locks the labels' relations. The result lasts as long as the current memory context. */
extern Prepared prepare_pattern(const char *query, const Parameters *parameters);

/* The pattern of a call that is being planned or explained. NULL unless its text is a constant. */
extern const MatchPlan *plan_of_call(const FuncExpr *call);

#endif
