/* Refusing a call that seems to name a WITH query. See with_queries.h. */
#include "postgres.h"

#include "catalog.h"
#include "plan/with_queries.h"
#include "utils/lsyscache.h"

List *
unused_with_queries(const PlannerInfo *root)
{
	List *names = NIL;
	ListCell *cell;

	/* An expression that is planned on its own, such as a column's default, has no query. */
	for (; root != NULL && root->parse != NULL; root = root->parent_root)
		foreach (cell, root->parse->cteList)
		{
			const CommonTableExpr *with = lfirst(cell);

			/* A WITH query that writes has its use even if nothing reads it. */
			if (with->cterefcount == 0 &&
				castNode(Query, with->ctequery)->commandType == CMD_SELECT)
				names = lappend(names, makeString(with->ctename));
		}
	return names;
}

void
check_not_with_query(Oid relid, const List *names)
{
	char *name = names != NIL ? get_rel_name(relid) : NULL;

	if (name != NULL && list_member(names, makeString(name)))
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_ALIAS),
				errmsg("a call cannot read the WITH query \"%s\"", name),
				errdetail("The call would read the relation %s, and nothing uses the WITH query.",
						  qualified_name(relid)),
				errhint("Make the query a view and pass the view, or remove the WITH query."));
}
