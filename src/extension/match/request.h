/* Giving a call the arguments of the operator `match`, for one set of parameters. */
#ifndef GPUGRAPH_MATCH_REQUEST_H
#define GPUGRAPH_MATCH_REQUEST_H

#include "call/call.h"
#include "call/stream.h"
#include "match/prepared.h"
#include "nodes/execnodes.h"

/*
 * `context` has the parameters. Returns the plan that the engine's result will follow, which is
 * another than the prepared one if some value has no exact code.
 */
extern const MatchPlan *pass_pattern(Call *call, Prepared prepared, const WantedRows *wanted,
									 ExprContext *context);

#endif
