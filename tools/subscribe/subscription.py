"""Setting up, updating and removing the publication, the slot and the subscription, which share a name.

A table is copied whenever the subscription does not have it. So a table whose copy has become wrong is
first taken out of the subscription, and a run that stops at any point leaves the rest to the next.
"""

from __future__ import annotations

import json
from typing import Any

import definitions
import progress
import requirements
from servers import PORTABLE, Refusal, Server, say
from tables import Table, describe_all, find

MARK = "made by gpugraph-subscribe"
# A retired column is gone from the primary, but changes that are on their way may still have it.
RECORDS = "gpugraph_subscribe.tables"
CREATE_RECORDS = f"""
    CREATE SCHEMA IF NOT EXISTS gpugraph_subscribe;
    CREATE TABLE IF NOT EXISTS {RECORDS} (name text PRIMARY KEY, subscription text NOT NULL,
                                          layout jsonb NOT NULL, retired_columns text[] NOT NULL)"""
SAVE_RECORD = f"""INSERT INTO {RECORDS} VALUES (%s, %s, %s, %s) ON CONFLICT (name) DO UPDATE
                  SET layout = excluded.layout, retired_columns = excluded.retired_columns"""
SUBSCRIPTION = """SELECT s.oid FROM pg_subscription s JOIN pg_database d ON d.oid = subdbid
                  WHERE subname = %s AND datname = current_database()"""
SUBSCRIBED = "SELECT srrelid::regclass::text FROM pg_subscription_rel WHERE srsubid = %s"
PUBLICATION = """SELECT obj_description(oid, 'pg_publication') IS NOT DISTINCT FROM %s
                 FROM pg_publication WHERE pubname = %s"""
PUBLISHED = """SELECT prrelid::regclass::text FROM pg_publication_rel
               JOIN pg_publication p ON p.oid = prpubid WHERE pubname = %s"""
SLOT = """SELECT active, wal_status = 'lost' AS is_lost, database IS NOT DISTINCT FROM current_database() AS is_here
          FROM pg_replication_slots WHERE slot_name = %s"""


class Subscription:
    def __init__(self, name: str, primary: Server, subscriber: Server) -> None:
        self.name, self.primary, self.subscriber = name, primary, subscriber

    @property
    def oid(self) -> Any:
        return self.subscriber.value(SUBSCRIPTION, self.name)

    def alter(self, change: str) -> None:
        self.subscriber.run(f'ALTER SUBSCRIPTION "{self.name}" {change}')

    def reconnect(self) -> None:
        """The primary's address or password may have changed since the last run."""
        address = self.primary.address()
        stored = "SELECT subconninfo FROM pg_subscription WHERE oid = %s"
        if self.subscriber.value(stored, self.oid) != address:
            self.alter(f"CONNECTION {self.subscriber.literal(address)}")

    def records(self) -> dict[str, Any]:
        if not self.subscriber.value("SELECT to_regclass(%s)", RECORDS):
            return {}
        return {record.name: record for record in self.subscriber.rows(f"TABLE {RECORDS}")}

    def own_records(self) -> dict[str, Any]:
        return {name: x for name, x in self.records().items() if x.subscription == self.name}

    def name_problems(self, afresh: bool) -> list[str]:
        slot = slot_of(self.primary, self.name)
        if self.primary.value(PUBLICATION, MARK, self.name) is False:
            return [f"The primary has another publication named {self.name}. Choose a --name."]
        if slot and not (self.oid and slot.is_here):
            return [
                f"The primary has a slot named {self.name} already. If another subscriber uses it, "
                "choose a --name. If that subscriber is gone, remove its slot with --drop."
            ]
        if self.oid and (not slot or slot.is_lost) and not afresh:
            return [
                f"The primary has lost the slot {self.name}, as after a failover or a long pause, or "
                "it is the wrong server. To copy all tables again, run this with --afresh."
            ]
        return []

    def checked_tables(self, names: list[str], afresh: bool) -> list[Table]:
        """The named tables and those of earlier runs. Nothing has been changed if this refuses."""
        primary, subscriber, records = self.primary, self.subscriber, self.records()
        found = {name: find(primary, name) for name in names}
        primary.configure(PORTABLE)
        # The publication follows a table that the primary renames.
        published = [name for (name,) in primary.rows(PUBLISHED, self.name)] if self.oid else []
        earlier = [find(primary, name) for name in [*self.own_records(), *published]]
        problems = [
            *requirements.of_primary(primary, has_slot=bool(self.oid)),
            *requirements.of_subscriber(subscriber, primary),
            *self.name_problems(afresh),
            *(f"The primary has no table {name}." for name, oid in found.items() if not oid),
        ]
        tables = describe_all(primary, [x for x in [*found.values(), *earlier] if x], problems)
        for table in tables:
            if table.name in records:
                if (other := records[table.name].subscription) != self.name:
                    problems.append(f"{table.name} belongs to the subscription {other}.")
            elif subscriber.value("SELECT to_regclass(%s)", table.name) and subscriber.rows(
                f"SELECT 1 FROM {table.name} LIMIT 1"
            ):
                problems.append(f"The subscriber has rows in {table.name}. Empty it, or drop it.")
        if problems:
            raise Refusal(*problems)
        return tables

    def publish(self, tables: list[Table]) -> None:
        """Has the primary publish exactly these tables, and the subscriber follow."""
        primary, wanted = self.primary, {table.name for table in tables}
        with primary.connection.transaction():
            # The subscriber then has one table for all partitions, and new ones do not stop it.
            if primary.value(PUBLICATION, MARK, self.name) is None:
                primary.run(
                    f"""CREATE PUBLICATION "{self.name}" WITH (publish_via_partition_root = true);
                        COMMENT ON PUBLICATION "{self.name}" IS '{MARK}'"""
                )
            present = {name for (name,) in primary.rows(PUBLISHED, self.name)}
            for verb, names in ("DROP", present - wanted), ("ADD", wanted - present):
                for name in sorted(names):
                    primary.run(f'ALTER PUBLICATION "{self.name}" {verb} TABLE ONLY {name}')
        if self.oid:
            self.alter("REFRESH PUBLICATION")

    def create(self) -> None:
        say("Creating the slot. This waits for the transactions that are open on the primary.")
        address = self.subscriber.literal(self.primary.address())
        try:
            self.subscriber.run(
                f'CREATE SUBSCRIPTION "{self.name}" CONNECTION {address} PUBLICATION "{self.name}"'
            )
        except BaseException:
            if not slot_of(self.primary, self.name):
                self.primary.run(f'DROP PUBLICATION "{self.name}"')
            raise

    def define(self, tables: list[Table], to_copy: list[Table]) -> None:
        records = self.own_records()
        gone = [name for name in records if name not in {table.name for table in tables}]
        definitions.define(self.subscriber, tables, to_copy, gone)
        self.subscriber.run(CREATE_RECORDS)
        self.subscriber.rows(f"DELETE FROM {RECORDS} WHERE name = ANY (%s) RETURNING name", gone)
        for table in tables:
            old = records.get(table.name)
            known = {*old.layout["columns"], *old.retired_columns} if old else set()
            retired = sorted(known - set(table.layout["columns"]))
            self.subscriber.rows(
                f"{SAVE_RECORD} RETURNING name",
                *(table.name, self.name, json.dumps(table.layout), retired),
            )

    def finish(self, tables: list[Table], copied: list[Table]) -> None:
        """What must follow the rows."""
        subscriber = self.subscriber
        for name, record in self.own_records().items():
            for column in record.retired_columns:
                subscriber.run(f"ALTER TABLE {name} DROP IF EXISTS {column}")
        subscriber.run(
            f"UPDATE {RECORDS} SET retired_columns = '{{}}' WHERE subscription = '{self.name}'"
        )
        say("Indexing and tracking.")
        definitions.add_indexes_and_references(subscriber, tables)
        for table in tables:
            subscriber.rows("SELECT gpugraph.track(%s::text::regclass)", table.name)
        for table in copied:
            subscriber.run(f"ANALYZE {table.name}")

    def set_up(self, names: list[str], afresh: bool) -> None:
        primary, subscriber = self.primary, self.subscriber
        tables, records = self.checked_tables(names, afresh), self.own_records()
        subscribed = set() if afresh else {x for (x,) in subscriber.rows(SUBSCRIBED, self.oid)}
        current = [
            table
            for table in tables
            if table.name in subscribed.intersection(records)
            and table.continues(records[table.name].layout)
        ]
        to_copy = [table for table in tables if table not in current]

        subscriber.run("CREATE EXTENSION IF NOT EXISTS gpugraph")
        if not subscriber.value("SELECT to_regproc('gpugraph.wait_for_lsn')"):
            raise Refusal("Run ALTER EXTENSION gpugraph UPDATE on the subscriber first.")
        definitions.create_types(primary, subscriber, tables)
        # A rehearsal finds what the subscriber lacks, such as a collation, before the primary changes.
        with subscriber.connection.transaction(force_rollback=True):
            self.define(tables, to_copy)
        for caution in requirements.cautions(primary, subscriber, tables):
            say(f"Note: {caution}")
        for name in sorted(set(records) - {table.name for table in tables}):
            say(f"The primary no longer has {name}. Its copy stays as it is.")
        if to_copy:
            say(f"To copy: {', '.join(table.name for table in to_copy)}.")

        if afresh:
            self.unsubscribe()
        if self.oid:
            self.reconnect()
            self.alter("ENABLE")
            self.publish(current)
        with subscriber.connection.transaction():
            self.define(tables, to_copy)
        self.publish(tables)
        if not self.oid:
            self.create()
        lsn = primary.value("SELECT pg_current_wal_flush_lsn()")
        progress.wait(subscriber, self.name, self.oid, lsn, tables)
        self.finish(tables, to_copy)
        say(f"Subscribed to and tracking: {', '.join(table.name for table in tables)}.")

    def unsubscribe(self) -> None:
        """Drops the subscription, and with it its slots on the primary."""
        if not self.oid:
            return
        if (slot := slot_of(self.primary, self.name)) and slot.is_here:
            self.reconnect()
        else:
            say(f"The primary has no slot {self.name}. If another server has it, drop it there.")
            self.alter("DISABLE")
            self.alter("SET (slot_name = NONE)")
        self.subscriber.run(f'DROP SUBSCRIPTION "{self.name}"')

    def drop(self) -> None:
        self.unsubscribe()
        if self.own_records():
            self.subscriber.run(f"DELETE FROM {RECORDS} WHERE subscription = '{self.name}'")
            if not self.records():
                self.subscriber.run(f"DROP TABLE {RECORDS}; DROP SCHEMA gpugraph_subscribe")
            say("The subscriber's tables stay as they are.")


def slot_of(primary: Server, name: str) -> Any:
    return next(iter(primary.rows(SLOT, name)), None)


def clean_primary(primary: Server, name: str) -> None:
    """This needs no subscriber, which may be gone for good."""
    slot, is_ours = slot_of(primary, name), primary.value(PUBLICATION, MARK, name)
    if is_ours is False or (slot and not slot.is_here):
        raise Refusal(
            f"On the primary, {name} is another's publication or another database's slot."
        )
    if slot and slot.active:
        raise Refusal(f"A subscriber is using the slot {name}. Name it with --subscriber.")
    if slot:
        primary.rows("SELECT pg_drop_replication_slot(%s)", name)
    primary.run(f'DROP PUBLICATION IF EXISTS "{name}"')
    say(f"The primary now has no slot and no publication named {name}.")
    # A subscriber that vanished during its copy leaves slots whose names only it knew.
    for (other,) in primary.rows("SELECT slot_name FROM pg_replication_slots WHERE NOT active"):
        say(f"Note: The idle slot {other} also keeps WAL. pg_drop_replication_slot removes it.")
