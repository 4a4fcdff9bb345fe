/* Keeping deletions from logical decoding. */
#ifndef GPUGRAPH_UNDECODED_H
#define GPUGRAPH_UNDECODED_H

#include "utils/relcache.h"

/*
 * No output plugin gets what this transaction does to the table from a call with true until the
 * call with false, which must come before the commit. The table is locked against VACUUM.
 */
extern void hide_changes_from_decoding(Relation table, bool is_hidden);

#endif
