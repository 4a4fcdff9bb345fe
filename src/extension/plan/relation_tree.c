/* A walk through views, policies, inheritance and indexes. See relation_tree.h. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog.h"
#include "catalog/pg_inherits.h"
#include "plan/relation_tree.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

static Relation
try_open(Oid relid)
{
	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return NULL;

	Relation relation = try_relation_open(relid, NoLock);

	if (relation == NULL)
		UnlockRelationOid(relid, AccessShareLock);
	return relation;
}

static void
close_all(List *relations, LOCKMODE released)
{
	ListCell *cell;

	foreach (cell, relations)
		relation_close(lfirst(cell), released);
}

List *
try_open_tree(Oid relid)
{
	List *relids = list_make1_oid(relid);
	List *relations = NIL;

	for (int i = 0; i < list_length(relids); i++)
	{
		Relation relation = try_open(list_nth_oid(relids, i));

		if (relation == NULL)
		{
			close_all(relations, AccessShareLock);
			return NIL;
		}
		relations = lappend(relations, relation);
		/* Only views and policies can form a cycle. */
		if (relation->rd_rel->relkind == RELKIND_VIEW)
			relids = list_concat_unique_oid(relids, relations_in_view(relation));
		else
			relids = list_concat(relids, find_inheritance_children(relation->rd_id, NoLock));
		relids = list_concat_unique_oid(relids, relations_in_policies(relation));
		if (relation->rd_rel->relhasindex)
			relids = list_concat(relids, RelationGetIndexList(relation));
	}
	return relations;
}

void
close_tree(List *relations)
{
	close_all(relations, NoLock);
}
