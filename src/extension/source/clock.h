/* Recognizing outer values that no later transaction will have again, such as now() - '1 day'. */
#ifndef GPUGRAPH_CLOCK_H
#define GPUGRAPH_CLOCK_H

#include "source/source.h"

/*
 * Whether the source's outer values would be others with the clock a microsecond earlier, and also
 * with it a microsecond later. current_date and date_trunc('hour', now()) would not.
 */
extern bool values_follow_clock(const Source *source);

#endif
