/* Asking the engines about their copies. No engine is started for that. */
#include "postgres.h"

#include "catalog.h"
#include "catalog/pg_authid.h"
#include "client/copies.h"
#include "client/supervisor.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/syscache.h"

static int64
evict_relation(Lease *lease, Oid database, Oid relid)
{
	Request request = {.kind = REQUEST_EVICT, .label = {.database = database, .relation = relid}};
	Reply reply;

	lease_exchange(lease, &request, &reply);
	return reply.rows;
}

static List *
request_list(Lease *lease, Request request)
{
	List *copies = NIL;
	Reply reply;

	lease_exchange(lease, &request, &reply);

	size_t bytes = reply.rows * sizeof(CopyInfo);
	CopyInfo *listed = memcpy(palloc(bytes), lease_buffer(lease), bytes);

	for (int64 i = 0; i < reply.rows; i++)
		copies = lappend(copies, &listed[i]);
	return copies;
}

/* Returns the copies that remain and belong to this database. */
static List *
evict_dropped(Lease *lease, List *copies)
{
	const Label *evicted = NULL;
	List *kept = NIL;
	ListCell *cell;

	AcceptInvalidationMessages();
	foreach (cell, copies)
	{
		const Label *label = &((CopyInfo *) lfirst(cell))->label;
		bool is_here = label->database == MyDatabaseId;

		if (evicted != NULL && evicted->database == label->database &&
			evicted->relation == label->relation)
			continue;
		if (is_here ? !SearchSysCacheExists1(RELOID, ObjectIdGetDatum(label->relation))
					: !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(label->database)))
		{
			evict_relation(lease, label->database, label->relation);
			evicted = label;
		}
		else if (is_here)
			kept = lappend(kept, lfirst(cell));
	}
	return kept;
}

List *
list_all_copies(Lease *lease)
{
	List *copies = NIL, *page;

	do
	{
		page = request_list(lease, (Request){.kind = REQUEST_LIST, .rows = list_length(copies)});
		copies = list_concat(copies, page);
	} while (list_length(page) == COPIES_IN_BUFFER);
	return evict_dropped(lease, copies);
}

List *
list_plain_copies(Lease *lease, Oid relid)
{
	return request_list(lease, (Request){.kind = REQUEST_LIST,
										 .label = {.database = MyDatabaseId, .relation = relid}});
}

void
sweep_some_copies(Lease *lease)
{
	evict_dropped(lease, request_list(lease, (Request){.kind = REQUEST_LIST_IN_TURN}));
}

/*
 * How many rows a read or a variant has depends on who asked, so it is shown only to that role and
 * to those who may monitor it.
 */
bool
may_see_copy(const CopyInfo *copy)
{
	if (copy->resident && copy->label.variant == 0)
		return may_read_whole(copy->label.relation, GetUserId(), copy->label.definition);
	return has_privs_of_role(GetUserId(), copy->label.role) ||
		   has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

Lease *
lease_if_running(Device device)
{
	Failure ignored;

	return engine_is_running(device) ? lease_try(device, &ignored) : NULL;
}

int64
evict_everywhere(Oid relid)
{
	int64 count = 0;

	for (Device device = 0; device < DEVICE_COUNT; device++)
	{
		Lease *lease = lease_if_running(device);

		if (lease == NULL)
			continue;
		count += evict_relation(lease, MyDatabaseId, relid);
		lease_end(lease);
	}
	return count;
}
