/*
 * The triggers that track a table: one for the rows that it gains, and one for those that it loses.
 * A partitioned table has only a mark, by which an event trigger knows to track its new partitions.
 */
#ifndef GPUGRAPH_TRIGGERS_H
#define GPUGRAPH_TRIGGERS_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

typedef enum TriggerRole
{
	TRACKS_NEW_ROWS, /* INSERT and UPDATE */
	TRACKS_OLD_ROWS, /* UPDATE and DELETE */
	/* The two of release 0.1.0, which track nothing until they are converted. */
	UNCONVERTED_NEW_ROWS,
	UNCONVERTED_OLD_ROWS,
	MARKS_PARENT,
	TRACKS_NOTHING /* it has the tracking function, but another definition */
} TriggerRole;

typedef struct TrackingTrigger
{
	Oid oid;
	ItemPointerData address; /* of its row in pg_trigger */
	TransactionId xmin;		 /* changes whenever the trigger is disabled or enabled */
	char *name;
	TriggerRole role;
	char fires; /* as pg_trigger.tgenabled */
	bool is_inherited;
} TrackingTrigger;

/* The table's triggers that have the tracking function. A NULL snapshot means the latest. */
extern List *tracking_triggers(Oid relid, Snapshot snapshot);

/* The trigger that has this role, or NULL. Of several, it prefers a trigger that always fires. */
extern const TrackingTrigger *best_trigger(List *triggers, TriggerRole role);

/* `fires` is as pg_trigger.tgenabled. The caller has checked that the user owns the table. */
extern void create_trigger(Oid relid, TriggerRole role, const char *name, char fires);
extern void drop_trigger(Oid relid, const TrackingTrigger *trigger);

/*
 * Adds or enables the triggers that the table lacks, unless it is of a kind that cannot have any.
 */
extern void track_table(Oid relid);

/*
 * TimescaleDB gives each new chunk copies of its parent's triggers, but not their ENABLE ALWAYS.
 * This adds that, to a child table that the current transaction has created.
 */
extern void adopt_copied_triggers(Relation table);

#endif
