/*
 * Serving a source with outer values from the one copy of its shared query, through a filter that
 * the engine applies. source/split.h describes the parts.
 *
 * That copy may have rows which the caller may not see. Nothing but time may then tell the caller
 * about those rows, nor even whether the copy could be used.
 */
#ifndef GPUGRAPH_FILTERED_H
#define GPUGRAPH_FILTERED_H

#include "input/acquisition.h"

/*
 * Sets the handle of the caller's input, which is pinned in the current memory context, and returns
 * true. Or it sets why_alone, and the caller's own rows must be found or read as for any source.
 */
extern bool obtain_filtered_copy(const Acquisition *whole);

/* For name_copies: sets the condition of the caller's input, or returns false if there is none. */
extern bool name_condition(const Acquisition *whole);

#endif
