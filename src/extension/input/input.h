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

/* A call's inputs, locked and assessed under one snapshot, as the current role. */
typedef struct Acquiring Acquiring;

extern Acquiring *begin_acquiring(List *inputs, Lease *lease, const FmgrInfo *caller);

/*
 * The quick way on. If the engine may have a copy of every input as it is, this returns true, and
 * each input has a handle or a `sought` label. If a call with those then ran, end with note_hits.
 */
extern bool name_copies(const Acquiring *acquiring);
extern void note_hits(const Acquiring *acquiring, const FoundCopy *found);
/* If that call missed: takes the reply's handle, before the buffer is used again. */
extern void note_miss(Acquiring *acquiring, uint64 handle);

/* The other way to end: gets an object for each Input, and fills in the Input's other fields. */
extern void finish_acquiring(Acquiring *acquiring);

#endif
