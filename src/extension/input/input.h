/* From a relation to an object in the engine: the statement's own, a shared copy, or a new one. */
#ifndef GPUGRAPH_INPUT_H
#define GPUGRAPH_INPUT_H

#include "fmgr.h"
#include "input/acquisition.h"

/*
 * Locks the relation and finds its columns, unless that has been done. A function calls this if it
 * must check its other arguments against the columns.
 */
extern const Projection *input_projection(Input *input);

/* Gets an object for each Input, as the current role, and fills in the Input's other fields. */
extern void acquire_inputs(List *inputs, Lease *lease, const FmgrInfo *caller);

#endif
