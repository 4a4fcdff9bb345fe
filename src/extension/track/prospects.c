/* Judging a relation's prospects of residency, without reading it. See prospects.h. */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "rewrite/rowsecurity.h"
#include "source/outer_values.h"
#include "tcop/tcopprot.h"
#include "track/assessment.h"
#include "track/prospects.h"
#include "track/triggers.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

static List *
add_tables_under(Oid relid, List *tables)
{
	Relation relation = relation_open(relid, AccessShareLock);
	ListCell *cell;

	check_stack_depth();
	if (relation->rd_rel->relkind == RELKIND_VIEW)
	{
		foreach (cell, relations_in_view(relation))
			tables = add_tables_under(lfirst_oid(cell), tables);
	}
	else
		tables = list_concat_unique_oid(tables, find_all_inheritors(relid, AccessShareLock, NULL));
	relation_close(relation, NoLock);
	return tables;
}

List *
tables_under(Oid relid)
{
	return add_tables_under(relid, NIL);
}

void
require_updated_extension(void)
{
	if (current_extension_row(NULL) == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the extension is older than its library"),
				errhint("Run ALTER EXTENSION gpugraph UPDATE as a superuser."));
}

/* Returns the first table that the query reads but that is not tracked, or InvalidOid. */
static Oid
untracked_table_in(Query *query)
{
	ListCell *relation, *table;

	foreach (relation, relations_in_query(query))
		foreach (table, tables_under(lfirst_oid(relation)))
		{
			char kind = get_rel_relkind(lfirst_oid(table));

			if (kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_MATVIEW &&
				best_trigger(tracking_triggers(lfirst_oid(table), NULL), TRACKS_NEW_ROWS) == NULL)
				return lfirst_oid(table);
		}
	return InvalidOid;
}

/* The owner, who calls track, is usually exempt from the policies. So each is applied by hand. */
static const char *
obstacle_in_policy(Relation table, const RowSecurityPolicy *policy)
{
	char *sql = psprintf("SELECT FROM %s", qualified_name(RelationGetRelid(table)));
	Query *query = parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL);

	linitial_node(RangeTblEntry, query->rtable)->securityQuals =
		list_make1(copyObject(policy->qual));
	query->hasSubLinks = policy->hassublinks;
	query = extract_outer_values(query).query;

	Oid untracked = untracked_table_in(query);

	if (OidIsValid(untracked))
		return psprintf("it reads \"%s\", which is not tracked", get_rel_name(untracked));
	return assess_stability((Node *) query).obstacle;
}

static void
warn_of_policies(Oid relid, Relation table)
{
	/* A copy, since looking at one policy may rebuild the table's descriptor. */
	List *policies = NIL;
	ListCell *cell;

	foreach (cell, table->rd_rsdesc != NULL ? table->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);
		RowSecurityPolicy *copy = palloc(sizeof(RowSecurityPolicy));

		*copy = (RowSecurityPolicy){.policy_name = pstrdup(policy->policy_name),
									.qual = copyObject(policy->qual),
									.hassublinks = policy->hassublinks};
		if (policy->qual != NULL && (policy->polcmd == '*' || policy->polcmd == ACL_SELECT_CHR))
			policies = lappend(policies, copy);
	}
	foreach (cell, policies)
	{
		const RowSecurityPolicy *policy = lfirst(cell);
		const char *obstacle = obstacle_in_policy(table, policy);

		if (obstacle != NULL)
			ereport(WARNING,
					errmsg("relation \"%s\" cannot stay resident under policy \"%s\" of \"%s\": %s",
						   get_rel_name(relid), policy->policy_name, RelationGetRelationName(table),
						   obstacle));
	}
}

void
warn_if_never_resident(Oid relid, List *tables)
{
	ListCell *cell;

	/* A snapshot that sees the triggers, whoever made them. */
	CommandCounterIncrement();
	PushActiveSnapshot(GetLatestSnapshot());

	Source *source = make_source(relid, psprintf("SELECT FROM %s", qualified_name(relid)));
	Obstacle obstacle = assess_source(source, store_snapshot(GetActiveSnapshot()))->obstacle;

	PopActiveSnapshot();
	if (obstacle.reason != NULL && obstacle.duration != PASSING)
	{
		ereport(WARNING,
				errmsg("relation \"%s\" cannot stay resident: %s", get_rel_name(relid),
					   obstacle.reason),
				errhint("A materialized view over it can, but that applies no row security to its "
						"readers."));
		return;
	}
	foreach (cell, tables)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		warn_of_policies(relid, table);
		relation_close(table, NoLock);
	}
}
