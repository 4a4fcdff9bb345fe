/*
 * What a relation's rows depend on besides the snapshot and the role.
 *
 * A statement reuses the rows that it has read, and a scan reuses its result. But the statement may
 * call set_config in between, or be a cursor with a SET between two fetches. A plain scan would
 * then see other rows, perhaps another tenant's, so rows are reused only while their circumstances
 * hold.
 *
 * Rows that depend on nothing else have no circumstances, which is a NULL pointer here.
 */
#ifndef GPUGRAPH_CIRCUMSTANCES_H
#define GPUGRAPH_CIRCUMSTANCES_H

#include "source/source.h"

typedef struct Circumstances Circumstances;

/*
 * Notes the present circumstances of a source's rows, in the current memory context. `values` are
 * the source's outer values if they have just been evaluated, and otherwise NULL.
 */
extern Circumstances *note_circumstances(const Source *source, ParamListInfo values);

/* Notes the present settings, for an expression that may read any of them. */
extern Circumstances *note_settings(void);

extern Circumstances *copy_circumstances(const Circumstances *noted, MemoryContext memory);

/* This may run a query, under the active snapshot. */
extern bool circumstances_hold(const Circumstances *noted);

#endif
