/* Converting the tracking triggers that release 0.1.0 stored in databases and in their dumps. */
#ifndef GPUGRAPH_OLD_TRIGGERS_H
#define GPUGRAPH_OLD_TRIGGERS_H

/* Replaces those that were created on this table, and their copies on its partitions. */
extern void convert_old_triggers(Oid relid);

/* What such a trigger does between the installation of this library and the extension's update. */
extern void note_write_before_update(Oid schema, Oid relid);

#endif
