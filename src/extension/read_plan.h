/* The general way in: any plan, run into a parallel aggregate that fills the engine's buffers. */
#ifndef GPUGRAPH_READ_PLAN_H
#define GPUGRAPH_READ_PLAN_H

#include "nodes/pg_list.h"
#include "upload.h"

/* Reads the relation under the active snapshot. Returns the leaves of the plan that it ran. */
extern List *read_by_aggregate(Oid relid, const char *select_list, const Upload *upload);

#endif
