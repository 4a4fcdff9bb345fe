/*
 * Making `x = ANY (list)` and `x <> ALL (list)` look x up in a hash table.
 *
 * An IN (SELECT ...) that is an outer value becomes such a test. In a plain query it would be a
 * join, so a search of the whole list for each row would cost far more than SQL does. PostgreSQL
 * hashes a list only if it is a constant of the same type as x, and that type has a hash function.
 */
#ifndef GPUGRAPH_HASHED_LISTS_H
#define GPUGRAPH_HASHED_LISTS_H

#include "nodes/params.h"

/*
 * Returns a copy of a query or an expression, in which the lists that are constants or outer values
 * are hashed. The copy gives the same results under the current time zone. `values` may be NULL.
 */
extern Node *hash_lists(Node *tree, ParamListInfo values);

#endif
