/*
 * The planner trusts today's constraints, even under a snapshot that still sees rows which violate
 * them. Given a unique index, say, a join stops at its first match. Such a result has neither the
 * old rows nor the new ones, and a merge would carry the fault into every later copy.
 */
#ifndef GPUGRAPH_CONSTRAINTS_H
#define GPUGRAPH_CONSTRAINTS_H

#include "source/source.h"

/*
 * Why the active snapshot may see rows of the source that violate a constraint, or NULL. Ask
 * after planning, since an index can be created while its table is locked for reading.
 */
extern const char *why_constraints_may_not_hold(const Source *source);

#endif
