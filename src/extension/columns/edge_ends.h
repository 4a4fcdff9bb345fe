/* Which two columns of a relation are the ends of its edges, for a hint. */
#ifndef GPUGRAPH_EDGE_ENDS_H
#define GPUGRAPH_EDGE_ENDS_H

#include "columns/fields.h"

typedef struct EdgeEnds
{
	Form_pg_attribute columns[2]; /* NULL if there is no reading, or more than one */
	const char *kinds[2];		  /* the tables that the columns refer to, if those differ */
} EdgeEnds;

/* `src` and `dst` are the columns that already have those names, or NULL. */
extern EdgeEnds find_edge_ends(Relation relation, Form_pg_attribute src, Form_pg_attribute dst);

/* Whether the column's name, such as tenant_id or created_by, says that it holds no node. */
extern bool is_bookkeeping(Form_pg_attribute column);

#endif
