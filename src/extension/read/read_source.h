/* Reading a relation into an upload, in the fastest way that its plan allows. */
#ifndef GPUGRAPH_READ_SOURCE_H
#define GPUGRAPH_READ_SOURCE_H

#include "columns/rows.h"
#include "source/source.h"

typedef struct ReadReport
{
	Pin *upload; /* in the current memory context */
	int64 rows;
	bool from_pages;
	int workers;		   /* how many helped to read pages */
	bool has_other_leaves; /* a partition came or went since the source was planned */
} ReadReport;

/*
 * Reads under the active snapshot. `values` are the source's outer values. If they could not be
 * evaluated, pass NULL, and the source's query is run as it was written. If the query cannot be
 * planned with the values, nothing is read, and the report has no upload.
 */
extern ReadReport read_source(const Source *source, ParamListInfo values, Lease *lease,
							  RowFormat format, const Label *label);

#endif
