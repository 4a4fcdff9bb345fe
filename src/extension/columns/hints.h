/* The hint that shows how a view turns a relation into an input. */
#ifndef GPUGRAPH_HINTS_H
#define GPUGRAPH_HINTS_H

#include "columns/fields.h"
#include "key_types.h"

/*
 * For ereport. The hint ends with a CREATE VIEW, named for the relation and `kind`. `keys` are
 * those of the function that was called, or NULL if it takes any. The view also keeps the columns
 * of `features`, a list of EdgeFeature.
 */
extern int errhint_view(Relation relation, const char *kind, const KeyType *keys,
						const Field *fields, List *features);

#endif
