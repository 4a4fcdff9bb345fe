/*
 * Which columns of a table the row log keeps: those that an input could be made of. A reader that
 * needs another reads afresh, so a wrong guess costs only time.
 */
#ifndef GPUGRAPH_LOGGED_COLUMNS_H
#define GPUGRAPH_LOGGED_COLUMNS_H

#include "nodes/bitmapset.h"
#include "utils/relcache.h"

/*
 * Their numbers, in the current memory context. `properties` gets those among them that only a
 * pattern could use. This locks no view, so a writer waits for none.
 */
extern Bitmapset *logged_columns(Relation table, Bitmapset **properties);

#endif
