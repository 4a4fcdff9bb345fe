/*
 * Merging an input's pending changes in the background, once they have grown, so that no small
 * call waits for that. Such a merge takes only memory that is free, and evicts nothing. If there is
 * too little, it is tried again once the changes have doubled.
 */
#ifndef GPUGRAPH_MERGER_H
#define GPUGRAPH_MERGER_H

#include "api.h"

/* The input must be pinned, but only during this call. */
void merge_if_overdue(const DeviceObject *input);

int merges_in_progress(void);

#endif
