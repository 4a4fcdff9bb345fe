/*
 * Whether a relation's rows may be shared between statements, and under which label.
 *
 * Equal fingerprints and versions must mean equal rows, for any two callers. When in doubt, there
 * is no fingerprint.
 */
#ifndef GPUGRAPH_FRESHNESS_H
#define GPUGRAPH_FRESHNESS_H

#include "protocol.h"
#include "track/assessment.h"
#include "track/own_writes.h"

typedef struct Freshness
{
	Obstacle obstacle;

	/* Without an obstacle: */
	ParamListInfo values; /* the source's outer values, or NULL if it has none */
	StoredSnapshot *snapshot;
	OwnWrites own; /* the label is of the rows without these */
	Oid row_log;
	const char *merge_obstacle; /* why writes cannot be merged, or NULL */
} Freshness;

/* Evaluates a source's outer values. Returns NULL if it has none, or if no copy can be had. */
extern ParamListInfo current_outer_values(const Source *source);

/*
 * Judges under the active snapshot, given those values. The label has its database, relation and
 * kind. With no obstacle, this fills in its fingerprint, version, variant and horizon.
 */
extern Freshness assess_freshness(Source *source, ParamListInfo values, Label *label);

#endif
