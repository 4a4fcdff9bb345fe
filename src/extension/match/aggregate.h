/* count, sum, avg, min and max, with the results that SQL's aggregates give. */
#ifndef GPUGRAPH_MATCH_AGGREGATE_H
#define GPUGRAPH_MATCH_AGGREGATE_H

#include "match/pattern.h"

typedef struct Aggregate Aggregate;

/* It keeps its values in a child of the current memory context. */
extern Aggregate *begin_aggregate(const Derived *derived);

/* Adds a value that is not NULL, that many times. INT64_MAX means too many times to count. */
extern void aggregate_add(Aggregate *aggregate, Datum value, int64 times);

/* The result is in the current memory context. The aggregate then starts again. */
extern NullableDatum aggregate_finish(Aggregate *aggregate);

/* `type` is that of the sum and of the average. */
extern Datum average_of(Oid type, Datum sum, int64 count);

/* Raises 22003. */
extern void reject_too_many_matches(void) pg_attribute_cold;

#endif
