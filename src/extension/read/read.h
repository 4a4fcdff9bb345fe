/* Reading a relation into an upload, in the fastest way that its plan allows. */
#ifndef GPUGRAPH_READ_H
#define GPUGRAPH_READ_H

#include "columns/rows.h"
#include "source/source.h"

typedef struct ReadReport
{
	Pin *upload; /* in the current memory context */
	int64 rows;
	bool from_pages;
	int workers;		   /* that read pages */
	bool has_other_leaves; /* than the source, as a partition was attached or detached */
} ReadReport;

/*
 * Under the active snapshot. `values` are the source's outer values; if it has some and these are
 * NULL, its query is run as it was written.
 */
extern ReadReport read_source(const Source *source, ParamListInfo values, Lease *lease,
							  RowFormat format, const Label *label);

#endif
