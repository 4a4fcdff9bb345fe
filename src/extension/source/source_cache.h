/* Sources kept for the session, because making one costs more than the rest of a small call. */
#ifndef GPUGRAPH_SOURCE_CACHE_H
#define GPUGRAPH_SOURCE_CACHE_H

#include "source/source.h"

/* As make_source. The source lasts at least as long as the current memory context. */
extern Source *source_for(Oid relid, const char *sql);

/* Whether a source from source_for has since been outdated, as by a new partition or role. */
extern bool source_is_outdated(const Source *source);

#endif
