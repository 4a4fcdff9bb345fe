"""A view's casts give what a stored copy of the view gives, whichever way its rows come in."""

import itertools

import psycopg
import pytest

from harness.checks import raises

NUMBERS = ["int2", "int4", "int8", "float4", "float8", "numeric"]
# On each side of where a type begins to round.
VALUES = ["-7", "16777217", "9007199254740991", "9007199254740993", "-9223372036854775807", "2.5"]
# The first is read from its pages, and the second through its plan.
SELECTS = ["SELECT", "SELECT DISTINCT"]


def outcome(db, relation):
    try:
        return db.rows(f"SELECT * FROM gpugraph.edges('{relation}')")
    except psycopg.Error as error:
        return error.sqlstate


def assert_reads_as_a_stored_copy(db, select):
    """An SQL error in the view counts as its result."""
    db.execute(f"CREATE VIEW g AS {select}")
    try:
        db.execute("CREATE TEMP TABLE stored AS TABLE g")
        expected = outcome(db, "stored")
    except psycopg.DataError as error:
        expected = error.sqlstate
    assert outcome(db, "g") == expected, (select, db.rows("TABLE t"))
    db.execute("DROP VIEW g; DROP TABLE IF EXISTS stored")


@pytest.mark.parametrize("select", SELECTS)
@pytest.mark.parametrize("stored", NUMBERS)
def test_casts_between_numbers(db, select, stored):
    db.execute(f"CREATE TABLE t (x {stored}, one int)")
    for value in VALUES:
        try:
            db.execute(f"DELETE FROM t; INSERT INTO t VALUES ({value}, 1)")
        except psycopg.DataError:
            continue
        for cast, column in itertools.product(NUMBERS, ["dst", "weight"]):
            others = "one src" if column == "dst" else "one src, one dst"
            assert_reads_as_a_stored_copy(db, f"{select} {others}, x::{cast} {column} FROM t")


def test_a_merged_key_that_its_cast_rounds(db):
    db.execute(
        """CREATE TABLE t (a, b) AS VALUES (1::int8, 2::int8);
           CREATE VIEW g AS SELECT a::float8 src, b dst FROM t; SELECT gpugraph.track('g')"""
    )
    assert db.value("SELECT gpugraph.prewarm('g')") > 0
    db.execute("INSERT INTO t VALUES (9007199254740993, 1)")
    with raises("22003", "too large for type double precision"):
        db.execute("SELECT * FROM gpugraph.edges('g')")


def test_a_cast_without_a_function_keeps_the_bits(db):
    db.execute(
        """BEGIN; CREATE CAST (timestamp AS float8) WITHOUT FUNCTION;
           CREATE TABLE t (a, at) AS VALUES (1, timestamp '2020-01-01')"""
    )
    assert_reads_as_a_stored_copy(db, "SELECT a src, a dst, at::float8 weight FROM t")
    db.execute("ROLLBACK")
