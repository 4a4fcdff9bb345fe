"""Setting up, updating and removing the publication, the slot and the subscription, which share a name.

A table is copied whenever the subscription does not have it. So a table whose copy has become wrong is
first taken out of the subscription, and a run that stops at any point leaves the rest to the next.
"""

from __future__ import annotations

import json
import re
from typing import Any

import definitions
import progress
import requirements
from servers import PORTABLE, Refusal, Server, say
from tables import Table, describe_all, find

# The comment on the publication begins with this. The subscription has the same comment, which pairs
# the two: any number of subscribers and primaries may use one name.
MARK = "made by gpugraph-subscribe"
PAIRED_MARK = MARK + " for subscription {} of server {}"
# gpugraph.wait_for_lsn waits while the subscription's comment ends in this.
PREPARING = " (preparing a copy)"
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
SUBSCRIPTION_COMMENT = "SELECT coalesce(obj_description(%s, 'pg_subscription'), '')"
IS_SUBSCRIBED = (
    "SELECT true FROM pg_subscription_rel WHERE srsubid = %s AND srrelid = to_regclass(%s)"
)
APPLY_WORKERS = (
    "SELECT pid FROM pg_stat_subscription WHERE subid = %s AND relid IS NULL AND pid IS NOT NULL"
)
PUBLICATION_COMMENT = """SELECT coalesce(obj_description(oid, 'pg_publication'), '')
                         FROM pg_publication WHERE pubname = %s"""
IS_TABLE = "SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = %s"
PUBLISHED = """SELECT prrelid::regclass::text FROM pg_publication_rel
               JOIN pg_publication p ON p.oid = prpubid WHERE pubname = %s"""
SLOT = """SELECT active, wal_status = 'lost' AS is_lost, database IS NOT DISTINCT FROM current_database() AS is_here
          FROM pg_replication_slots WHERE slot_name = %s"""
DROP_IDLE_SLOTS = """SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
                     WHERE slot_name ~ %s AND NOT active"""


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
        has_changed = self.subscriber.value(stored, self.oid) != address
        if has_changed and not any(requirements.of_route(self.subscriber, self.primary)):
            self.alter(f"CONNECTION {self.subscriber.literal(address)}")

    def records(self) -> dict[str, Any]:
        if not self.subscriber.value("SELECT to_regclass(%s)", RECORDS):
            return {}
        return {record.name: record for record in self.subscriber.rows(f"TABLE {RECORDS}")}

    def own_records(self) -> dict[str, Any]:
        return {name: x for name, x in self.records().items() if x.subscription == self.name}

    def published(self) -> set[str]:
        return {name for (name,) in self.primary.rows(PUBLISHED, self.name)}

    def own_mark(self) -> str:
        comment: str = self.subscriber.value(SUBSCRIPTION_COMMENT, self.oid)
        return comment.removesuffix(PREPARING)

    def hold_clients(self, is_preparing: bool) -> None:
        """A table is outside the subscription while it is emptied, so its state cannot make them wait."""
        comment = self.subscriber.literal(self.own_mark() + PREPARING * is_preparing)
        self.subscriber.run(f'COMMENT ON SUBSCRIPTION "{self.name}" IS {comment}')

    def check_that_it_was_made_here(self) -> None:
        if self.oid and not self.own_mark().startswith(MARK):
            raise Refusal(
                f"This command did not make the subscription {self.name}. Choose a --name."
            )

    def own_slot(self) -> Any:
        """The primary's slot of this name, unless it serves another subscription."""
        slot = slot_of(self.primary, self.name)
        if not (self.oid and slot and slot.is_here):
            return None
        mark = self.primary.value(PUBLICATION_COMMENT, self.name)
        return slot if mark in (None, self.own_mark()) else None

    def name_problems(self, afresh: bool) -> list[str]:
        slot, mark = self.own_slot(), self.primary.value(PUBLICATION_COMMENT, self.name)
        if mark is not None and not mark.startswith(MARK):
            return [f"The primary has another publication named {self.name}. Choose a --name."]
        if not slot and slot_of(self.primary, self.name):
            return [
                f"The primary has a slot named {self.name} already. If another subscriber uses it, "
                "check --primary, or choose a --name. If that subscriber is gone, remove its slot with --drop."
            ]
        if self.oid and (not slot or slot.is_lost or mark is None) and not afresh:
            return [
                f"The primary has lost the slot or the publication {self.name}, as after a failover or "
                "a long pause, or it is the wrong server. To copy all tables again, run this with --afresh."
            ]
        return []

    def checked_tables(self, names: list[str], afresh: bool) -> list[Table]:
        """The named tables and those of earlier runs. Nothing has been changed if this refuses."""
        primary, subscriber, records = self.primary, self.subscriber, self.records()
        found = {name: find(primary, name) for name in names}
        primary.configure(PORTABLE)
        # The publication follows a table that the primary renames.
        earlier_names = [*self.own_records(), *(self.published() if self.oid else [])]
        # A view that has taken a table's name counts as that table's absence.
        earlier = [find(primary, name) for name in earlier_names]
        earlier = [oid for oid in earlier if primary.value(IS_TABLE, oid)]
        problems = [
            *requirements.of_primary(primary, subscriber, has_slot=bool(self.own_slot())),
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
        if problems := [*problems, *requirements.of_route(subscriber, primary)]:
            raise Refusal(*problems)
        return tables

    def current_tables(self, tables: list[Table]) -> list[Table]:
        """Those whose copies have missed nothing."""
        records, published = self.own_records(), self.published()
        return [
            table
            for table in tables
            if table.name in published.intersection(records)
            and self.subscriber.value(IS_SUBSCRIBED, self.oid, table.name)
            and table.continues(records[table.name].layout)
            and definitions.has_same_types(self.subscriber, table)
        ]

    def publish(self, tables: list[Table]) -> None:
        """Has the primary publish exactly these tables, and the subscriber follow."""
        wanted, present = {table.name for table in tables}, self.published()
        # Each is a transaction. One that held a table's lock while it waited for another's could
        # make a migration wait, and the primary's writers would queue behind that migration.
        for verb, names in ("DROP", present - wanted), ("ADD", wanted - present):
            for name in sorted(names):
                self.primary.run(f'ALTER PUBLICATION "{self.name}" {verb} TABLE ONLY {name}')
        if self.oid:
            self.alter("REFRESH PUBLICATION")

    def restart_worker(self) -> None:
        """A running worker remembers which tables were ready, even once they have left the subscription.
        It would apply their older changes to the new copies, which have those changes already."""
        for (pid,) in self.subscriber.rows(APPLY_WORKERS, self.oid):
            while (pid,) in self.subscriber.rows(APPLY_WORKERS, self.oid):
                self.subscriber.rows("SELECT pg_terminate_backend(%s), pg_sleep(0.05)", pid)

    def create(self, tables: list[Table]) -> None:
        """The slot comes last, so that it never exists without its subscription. It is made on this
        command's own connection, since an interrupt would not reach the one of CREATE SUBSCRIPTION."""
        primary, subscriber, name = self.primary, self.subscriber, f'"{self.name}"'
        try:
            # The subscriber then has one table for all partitions, and new ones do not stop it.
            if primary.value(PUBLICATION_COMMENT, self.name) is None:
                primary.run(
                    f"""CREATE PUBLICATION {name} WITH (publish_via_partition_root = true);
                        COMMENT ON PUBLICATION {name} IS '{MARK}'"""
                )
            self.publish(tables)
            with subscriber.connection.transaction():
                subscriber.run(
                    f"""CREATE SUBSCRIPTION {name} CONNECTION {subscriber.literal(primary.address())}
                        PUBLICATION {name} WITH (create_slot = false, enabled = false)"""
                )
                server = subscriber.value("SELECT system_identifier FROM pg_control_system()")
                mark = PAIRED_MARK.format(self.oid, server)
                subscriber.run(f"COMMENT ON SUBSCRIPTION {name} IS '{mark}'")
            primary.run(f"COMMENT ON PUBLICATION {name} IS '{mark}'")
            say("Creating the slot. This waits for the transactions that are open on the primary.")
            primary.configure({"lock_timeout": "0"})
            primary.rows("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", self.name)
        except BaseException:
            if not slot_of(primary, self.name):
                primary.run(f"DROP PUBLICATION IF EXISTS {name}")
                if self.oid:
                    self.drop_without_slot()
            raise
        self.alter("ENABLE")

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
        current = [] if afresh else self.current_tables(tables)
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
            self.hold_clients(bool(to_copy))
            self.publish(current)
            if any(table.name in records for table in to_copy):
                self.restart_worker()
        with subscriber.connection.transaction():
            self.define(tables, to_copy)
        if self.oid:
            self.publish(tables)
            self.hold_clients(False)
        else:
            self.create(tables)
        lsn = primary.value("SELECT pg_current_wal_flush_lsn()")
        progress.wait(subscriber, self.name, self.oid, lsn, tables)
        self.finish(tables, to_copy)
        say(f"Subscribed to and tracking: {', '.join(table.name for table in tables)}.")

    def drop_without_slot(self) -> None:
        self.alter("DISABLE")
        self.alter("SET (slot_name = NONE)")
        self.subscriber.run(f'DROP SUBSCRIPTION "{self.name}"')

    def unsubscribe(self) -> None:
        """Drops the subscription, and with it its slots on the primary."""
        if self.own_slot():
            self.reconnect()
            self.subscriber.run(f'DROP SUBSCRIPTION "{self.name}"')
        elif self.oid:
            say(
                f"The primary has no slot of this subscription. If another server has {self.name}, drop it there."
            )
            self.drop_without_slot()

    def drop(self) -> None:
        is_anothers = self.oid and slot_of(self.primary, self.name) and not self.own_slot()
        self.unsubscribe()
        if self.own_records():
            self.subscriber.run(f"DELETE FROM {RECORDS} WHERE subscription = '{self.name}'")
            if not self.records():
                self.subscriber.run(f"DROP TABLE {RECORDS}; DROP SCHEMA gpugraph_subscribe")
            say("The subscriber's tables stay as they are.")
        if is_anothers:
            say(f"The primary's slot {self.name} is another subscriber's, and stays.")
        else:
            clean_primary(self.primary, self.name)


def slot_of(primary: Server, name: str) -> Any:
    return next(iter(primary.rows(SLOT, name)), None)


def clean_primary(primary: Server, name: str) -> None:
    """This needs no subscriber, which may be gone for good."""
    slot, mark = slot_of(primary, name), primary.value(PUBLICATION_COMMENT, name)
    if (mark is not None and not mark.startswith(MARK)) or (slot and not slot.is_here):
        raise Refusal(
            f"On the primary, {name} is another's publication or another database's slot."
        )
    if slot and slot.active:
        raise Refusal(f"A subscriber is using the slot {name}. Name it with --subscriber.")
    if slot:
        primary.rows("SELECT pg_drop_replication_slot(%s)", name)
    # A subscriber that vanished during its copy leaves a slot for each unfinished table.
    if pair := re.fullmatch(PAIRED_MARK.format(r"(\d+)", r"(-?\d+)"), mark or ""):
        primary.rows(DROP_IDLE_SLOTS, rf"^pg_{pair[1]}_sync_\d+_{int(pair[2]) % 2**64}$")
    primary.run(f'DROP PUBLICATION IF EXISTS "{name}"')
    say(f"The primary now has no slot and no publication named {name}.")
    for (other,) in primary.rows("SELECT slot_name FROM pg_replication_slots WHERE NOT active"):
        say(f"Note: The idle slot {other} also keeps WAL. pg_drop_replication_slot removes it.")
