/* Getting a copy in the caller's state: by finding it, by merging writes, or by reading. */
#ifndef GPUGRAPH_SHARED_H
#define GPUGRAPH_SHARED_H

#include "input/acquisition.h"

/*
 * For an acquisition without an obstacle. Sets the input's handle, which is pinned in the current
 * memory context, and returns true. Or it sets the obstacle, and the caller must read for itself.
 */
extern bool obtain_shared_copy(const Acquisition *acquisition);

/* Pins the handle that a search for a label has just given, which may be 0. */
extern PinnedCopy take_found_copy(Lease *lease, uint64 handle);

#endif
