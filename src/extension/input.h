/* From a relation to an object in the engine: the statement's own, a resident one, or a new one. */
#ifndef GPUGRAPH_INPUT_H
#define GPUGRAPH_INPUT_H

#include "columns.h"
#include "fmgr.h"

typedef enum InputOrigin
{
	FROM_STATEMENT,
	FROM_RESIDENT_COPY,
	FROM_PAGES,
	FROM_AGGREGATE
} InputOrigin;

typedef struct Input
{
	Oid relid;
	InputKind kind;
	bool only_if_resident; /* do not read what could not stay */

	uint64 handle; /* pinned for as long as the current memory context, at least */
	int64 bytes;

	/* for EXPLAIN */
	InputOrigin origin;
	const char *obstacle; /* why it cannot stay resident, or NULL */
	int64 rows;
	int workers;
	double read_milliseconds;
	double build_milliseconds;
} Input;

/* For each that names a relation, fills in all but the first three fields, as the caller. */
extern void acquire_inputs(Input *inputs, int count, Lease *lease, const FmgrInfo *caller);

#endif
