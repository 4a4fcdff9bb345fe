/* What EXPLAIN says of the custom scan. */
#ifndef GPUGRAPH_SCAN_EXPLAIN_H
#define GPUGRAPH_SCAN_EXPLAIN_H

#include "compat.h"
#include "plan/pushdown.h"

/* For EXPLAIN ANALYZE, over all of a scan's calls. */
typedef struct ScanTimes
{
	int64 calls;
	Device device;
	List *inputs;	/* the first call's, as InputReport */
	char *method;	/* of the first call, if it is a stream */
	bool ran_early; /* and so outside the node's own time */
	double read_milliseconds;
	double build_milliseconds;
	double merge_milliseconds;
	double compute_milliseconds;
} ScanTimes;

/* The descriptions go into `memory`. */
extern void record_call(ScanTimes *times, const Call *call, MemoryContext memory);

/* `columns` are the function's. */
extern void explain_pushdown(const Pushdown *pushdown, TupleDesc columns, Plan *plan,
							 List *ancestors, ExplainState *state);
extern void explain_times(const ScanTimes *times, const PlanState *node, ExplainState *state);

#endif
