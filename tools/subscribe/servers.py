"""The connections to the primary and the subscriber, and keeping the primary's password secret."""

from __future__ import annotations

import getpass
import re
import sys
from typing import Any

import psycopg
from psycopg import conninfo, sql
from psycopg.rows import namedtuple_row

# Both servers then print names in full, and values in a form that the other reads exactly.
PORTABLE = {
    "search_path": "pg_catalog, pg_temp",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "statement_timeout": "0",
    "transaction_timeout": "0",
    "default_transaction_isolation": "read committed",
}
# CREATE SUBSCRIPTION has the password in its text, and each of these could record that.
UNRECORDED = {
    "log_statement": "none",
    "log_min_error_statement": "panic",
    "log_min_duration_statement": "-1",
    "log_min_duration_sample": "-1",
    "log_transaction_sample_rate": "0",
    # This level leaves out errors, and so also the timeouts of waiting for the copy.
    "log_min_messages": "log",
    "debug_print_parse": "off",
    "debug_print_raw_parse": "off",
    "debug_print_rewritten": "off",
    "track_activities": "off",
    "pg_stat_statements.track": "none",
    "pgaudit.log": "none",
}
# The subscriber's server lacks this user's environment and files, so it is told what they said.
PASSED_ON = {"host", "port", "dbname", "user", "channel_binding", "require_auth"}
PASSED_ON |= {"sslmode", "sslrootcert", "sslcert", "sslkey", "sslcrl"}


class Refusal(Exception):
    """Its arguments are sentences for the user, each of which names one problem."""


def say(text: str) -> None:
    print(text, flush=True)


def parse(text: str, role: str) -> dict[str, Any]:
    # libpq would take the rest of such a password for a host or a port, and quote it in its errors.
    if re.match("postgres(ql)?://[^@/]*[@/][^?]*@", text):
        raise Refusal(f"In the {role}'s URL, write a name's or password's @ as %40, and / as %2F.")
    try:
        return dict(conninfo.conninfo_to_dict(text))
    except psycopg.Error:
        # The message of libpq would quote the string, which may have a password.
        raise Refusal(
            f"The {role}'s connection string is neither a postgresql:// URL nor key=value pairs."
        ) from None


class Server:
    def __init__(self, options: dict[str, Any], role: str) -> None:
        self.options, self.role = options, role
        try:
            self.connection = self.connect()
        except psycopg.OperationalError as error:
            if not (error.pgconn and error.pgconn.needs_password and sys.stdin.isatty()):
                raise Refusal(f"Cannot connect to the {role}: {error}") from None
            self.options["password"] = getpass.getpass(f"Password for the {role}: ")
            self.connection = self.connect()
        self.major = self.connection.info.server_version // 10000

    def connect(self, **more: str) -> psycopg.Connection[Any]:
        text = conninfo.make_conninfo(**self.options, **more)
        return psycopg.connect(
            text, autocommit=True, row_factory=namedtuple_row, client_encoding="UTF8"
        )

    def run(self, statement: str) -> None:
        self.connection.execute(statement.encode())

    def rows(self, query: str, *parameters: Any) -> list[Any]:
        return self.connection.execute(query.encode(), parameters or None).fetchall()

    def value(self, query: str, *parameters: Any) -> Any:
        """The first column of the first row, or None without one."""
        return next((row[0] for row in self.rows(query, *parameters)), None)

    def literal(self, text: str) -> str:
        return sql.Literal(text).as_string(self.connection)

    def setting(self, name: str) -> Any:
        return self.value("SELECT current_setting(%s, true)", name)

    def configure(self, settings: dict[str, str]) -> None:
        """Passes over the settings of modules and versions that this server lacks."""
        for name, value in settings.items():
            self.rows(
                "SELECT set_config(name, %s, false) FROM pg_settings WHERE name = %s", value, name
            )

    def address(self) -> str:
        """The connection string by which another server reaches this one, password included."""
        state = self.connection.pgconn
        options = {
            option.keyword.decode(): option.val.decode()
            for option in state.info
            if option.keyword.decode() in PASSED_ON and option.val
        }
        options |= {k: v for k, v in self.options.items() if k not in ("service", "passfile")}
        # A time limit of the role would end each long copy, and PostgreSQL would begin it again.
        limits = ["statement", "lock", *(["transaction"] if self.major >= 17 else [])]
        lifted = " ".join(f"-c {limit}_timeout=0" for limit in limits)
        options["options"] = f"{options.get('options', '')} {lifted}".strip()
        if state.used_password:
            options["password"] = state.password.decode()
        return conninfo.make_conninfo(**options)
