/*
 * Merging an input's pending changes in the background, once they have grown, so that no call
 * waits for that. Such a merge takes only memory that is free. If there is too little, the changes
 * stay pending until a call needs them merged.
 */
#ifndef GPUGRAPH_MERGER_H
#define GPUGRAPH_MERGER_H

#include "api.h"

/* The input must be pinned, but only during this call. */
void merge_if_overdue(const DeviceObject *input);

int merges_in_progress(void);

#endif
