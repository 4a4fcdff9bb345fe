"""What each server must offer. Each function yields a sentence for everything that is missing."""

from __future__ import annotations

from collections.abc import Iterator

import psycopg

from servers import Server
from tables import Table


def copies_at_once(subscriber: Server) -> int:
    return int(subscriber.setting("max_sync_workers_per_subscription"))


def of_primary(primary: Server, subscriber: Server, has_slot: bool) -> Iterator[str]:
    if primary.value("SELECT pg_is_in_recovery()"):
        yield "The primary is a standby. Connect to the server that takes the writes."
    # From PostgreSQL 19 on, a server at the level replica begins to decode when a slot asks for it.
    if primary.setting("wal_level") not in ("logical", "replica" if primary.major >= 19 else None):
        yield "The primary needs wal_level = logical. A managed service may call it logical replication."
    if not primary.value("SELECT has_database_privilege(current_database(), 'CREATE')"):
        yield "The role needs CREATE on the primary's database, for a publication."
    # The subscription takes one of each, and so does each table while it is being copied.
    needed = copies_at_once(subscriber) + (0 if has_slot else 1)
    for setting, users in ("max_replication_slots", "slots"), ("max_wal_senders", "senders"):
        view = "pg_replication_slots" if users == "slots" else "pg_stat_replication"
        if int(primary.setting(setting)) - primary.value(f"SELECT count(*) FROM {view}") < needed:
            yield (
                f"The primary needs {needed} free replication {users}. Raise {setting}, "
                "or lower max_sync_workers_per_subscription on the subscriber."
            )
    # Managed services grant replication through roles of their own, so only trying tells.
    try:
        primary.connect(replication="database").close()
    except psycopg.OperationalError as error:
        yield f"The role needs REPLICATION, or your service's role for that. The primary says: {error}"


def of_subscriber(subscriber: Server, primary: Server) -> Iterator[str]:
    started = "SELECT pg_postmaster_start_time()"
    if subscriber.value(started) == primary.value(started):
        yield "The subscriber and the primary are the same server. Name another with --subscriber."
    if subscriber.value("SELECT pg_is_in_recovery()"):
        yield "The subscriber is a standby, and cannot be written to."
    if not subscriber.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'gpugraph'"):
        yield "gpugraph is not installed on the subscriber's server."
    origins = (
        "max_active_replication_origins" if subscriber.major >= 18 else "max_replication_slots"
    )
    # Three workers replicate, and three are gpugraph's.
    least = {"max_logical_replication_workers": 2, "max_worker_processes": 6}
    least |= {"max_sync_workers_per_subscription": 1, origins: copies_at_once(subscriber) + 1}
    for setting, count in least.items():
        if int(subscriber.setting(setting)) < count:
            yield f"The subscriber needs {setting} of at least {count}."
    encoding = primary.setting("server_encoding")
    if subscriber.setting("server_encoding") not in ("UTF8", encoding):
        yield f"The subscriber's database needs the encoding UTF8, or the primary's ({encoding})."


def of_route(subscriber: Server, primary: Server) -> Iterator[str]:
    """This command may reach the primary where the subscriber's server cannot, as through a tunnel."""
    try:
        with subscriber.connection.transaction(force_rollback=True):
            subscriber.run(
                f"""CREATE SUBSCRIPTION "gpugraph-trial" CONNECTION {subscriber.literal(primary.address())}
                    PUBLICATION "gpugraph-trial" WITH (slot_name = NONE, create_slot = false, enabled = false)"""
            )
    except psycopg.Error as error:
        yield (
            "The subscriber's server cannot reach the primary by this connection string. "
            f"It says: {error.diag.message_primary}"
        )


def cautions(primary: Server, subscriber: Server, tables: list[Table]) -> Iterator[str]:
    """What does not stop the subscription, but the user must know."""
    yield "Roles, grants and row security are not copied, and nothing is granted."
    if guarded := [table.name for table in tables if table.facts.has_row_security]:
        yield f"On the primary, row security guards {', '.join(guarded)}. Here it does not."
    if primary.setting("max_slot_wal_keep_size") == "-1":
        yield (
            "While this subscriber is down or stuck, the primary keeps all its WAL. Bound that with "
            "max_slot_wal_keep_size, and end the subscription with --drop."
        )
    locale = "SELECT datcollate FROM pg_database WHERE datname = current_database()"
    if primary.value(locale) != subscriber.value(locale):
        yield f"The primary sorts text as {primary.value(locale)}, and this database does not."
