"""Keeps a primary's tables, tracked by gpugraph, on a logical subscriber.

The primary needs no extension and no superuser. Run this again after a table's definition changes,
or to add tables. Roles, grants and row security are not copied.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import sys

try:
    import psycopg
except ImportError:
    sys.exit("gpugraph-subscribe needs psycopg 3. On Debian, install python3-psycopg.")

from servers import PORTABLE, UNRECORDED, Refusal, Server, parse, say
from subscription import Subscription, clean_primary

OLDEST_PRIMARY = 13


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpugraph-subscribe", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="a table of the primary to add")
    parser.add_argument(
        "--primary",
        metavar="CONNECTION",
        help="without a password. Default: GPUGRAPH_PRIMARY, which may have one",
    )
    parser.add_argument(
        "--subscriber",
        metavar="CONNECTION",
        default="",
        help="as a superuser. Default: as for psql",
    )
    parser.add_argument(
        "--name", default="gpugraph", help="of the publication, slot and subscription"
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--afresh", action="store_true", help="copy all tables again")
    action.add_argument(
        "--drop", action="store_true", help="remove the subscription, slot and publication"
    )
    arguments = parser.parse_intermixed_args()
    if not (arguments.primary or os.environ.get("GPUGRAPH_PRIMARY")):
        parser.error("give the primary's connection string in --primary or GPUGRAPH_PRIMARY")
    # These are the names that a slot may have. They need no escaping in SQL.
    if not re.fullmatch("[a-z0-9_]{1,63}", arguments.name):
        parser.error("--name takes up to 63 lower-case letters, digits and underscores")
    if arguments.drop and arguments.tables:
        parser.error("--drop ends the whole subscription, and takes no tables")
    return arguments


def connect_subscriber(text: str) -> Server:
    subscriber = Server(parse(text, "subscriber"), "subscriber")
    subscriber.configure(PORTABLE)
    if subscriber.setting("is_superuser") == "on":
        subscriber.configure(UNRECORDED)
    return subscriber


def run(arguments: argparse.Namespace) -> None:
    for role in "primary", "subscriber":
        if {"password", "sslpassword"} & set(parse(getattr(arguments, role) or "", role)):
            raise Refusal(
                f"Everyone on this machine can see a password in --{role}. Leave it out, and give it "
                "at the prompt or in ~/.pgpass. Or put the primary's whole string in GPUGRAPH_PRIMARY."
            )
    address = arguments.primary or os.environ["GPUGRAPH_PRIMARY"]
    primary = Server(parse(address, "primary"), "primary")
    if primary.major < OLDEST_PRIMARY:
        raise Refusal(f"The primary needs PostgreSQL {OLDEST_PRIMARY} or later.")
    try:
        subscriber = connect_subscriber(arguments.subscriber)
    except Refusal as refusal:
        if not arguments.drop:
            raise
        say(f"Note: {refusal}")
        return clean_primary(primary, arguments.name)

    if subscriber.setting("is_superuser") != "on":
        raise Refusal("Connect to the subscriber as a superuser.")
    if not subscriber.value("SELECT pg_try_advisory_lock(hashtext('gpugraph-subscribe'))"):
        raise Refusal("This command is already running on the subscriber's database.")
    subscription = Subscription(arguments.name, primary, subscriber)
    subscription.check_that_it_was_made_here()
    if arguments.drop:
        subscription.drop()
    else:
        subscription.set_up(arguments.tables, arguments.afresh)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(parse_arguments())
    except Refusal as refusal:
        sys.exit("\n".join(f"Error: {problem}" for problem in refusal.args))
    except psycopg.Error as error:
        # The whole message may quote its statement, and that may have the password.
        parts = error.diag.message_primary, error.diag.message_detail, error.diag.message_hint
        said = "\n".join(filter(None, parts)) or str(error)
        sys.exit(f"Error: {said}\nMend that, and run this again or with --drop.")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run this again to finish, or with --drop to remove its slot.")


if __name__ == "__main__":
    main()
