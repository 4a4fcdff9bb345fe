/*
 * What a relation's names and constraints say about its columns, for hints.
 *
 * A user will run a finished view without a second look, so each function here answers only where
 * there is one plausible reading, and never picks the likeliest of several.
 */
#ifndef GPUGRAPH_MEANINGS_H
#define GPUGRAPH_MEANINGS_H

#include "columns/fields.h"

/* The two ends of a graph's edges. */
typedef struct Ends
{
	Form_pg_attribute columns[2]; /* NULL if they are not settled */
	const char *kinds[2];		  /* the tables that they refer to, if those differ; else NULL */
} Ends;

/* `src` and `dst` are the columns that already have those names, or NULL. */
extern Ends settled_ends(Relation relation, Form_pg_attribute src, Form_pg_attribute dst);

/* The column that identifies a row, or NULL. */
extern Form_pg_attribute settled_key(Relation relation);

/* The only usable column with one of these names, which spaces separate, or NULL. */
extern Form_pg_attribute settled_synonym(Relation relation, const char *names, Content content);

/* Columns such as f0, f1 and f2, in the order of their numbers, or NIL. */
extern List *settled_series(Relation relation);

/* Whether its name says that it is about the row, as `index` and `tenant_id` are, and no node. */
extern bool is_bookkeeping(Form_pg_attribute column);

#endif
