/* From a relation to an object in the engine: the statement's own, a shared copy, or a new one. */
#ifndef GPUGRAPH_INPUT_H
#define GPUGRAPH_INPUT_H

#include "fmgr.h"
#include "input/acquisition.h"

/* Locks the relation and finds its columns, once. For a function whose arguments depend on them. */
extern const Projection *input_projection(Input *input);

/* Given the first three fields of each Input, fills in the rest, as the caller. */
extern void acquire_inputs(List *inputs, Lease *lease, const FmgrInfo *caller);

#endif
