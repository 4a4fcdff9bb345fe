"""Random conditions over every type that has codes give plain SQL's rows, from one read."""

import random

import pytest

from harness.freshness import conditions, origin

LONG = "a string that is longer than the code "
WHOLE = ["0", "1", "-1", "7", "32767", "-32768"]
FLOATS = ["0", "-0", "NaN", "Infinity", "-Infinity", "0.1", "-0.1", "1", "1e-30", "16777217"]
# The clocks of New York skipped 02:30 on that day in March, and showed 01:30 twice in November.
LOCAL_TIMES = ["infinity", "-infinity", "1999-12-31 23:59:59.999999", "2024-03-10"] + [
    *(f"2024-03-10 {time}" for time in ("01:59", "02:30", "03:00", "03:15", "03:30")),
    *(f"2024-11-03 {time}" for time in ("00:00", "01:30", "02:00")),
]
STRINGS = ["", "a", "a ", "A", "ab", "é", "fifteen bytes.."]
VALUES = {
    "int2": WHOLE,
    "int4": [*WHOLE, "2147483647", "-2147483648"],
    "int8": [*WHOLE, "2147483648", "9223372036854775807", "-9223372036854775808"],
    "small": ["0", "1", "7"],
    "oid": ["0", "1", "2147483648", "4294967295"],
    "float4": FLOATS,
    "float8": [*FLOATS, "0.10000000149011612", "5e-324", "-1.7e308"],
    "numeric": [
        *FLOATS,
        "1.000",
        "10000",
        "9999.9999",
        "1e-4000",
        "-1e4000",
        "1." + "0" * 27 + "1",
    ],
    "bool": ["t", "f"],
    "mood": ["sad", "fine", "glad", "between"],
    "date": ["infinity", "-infinity", "2024-03-10", "2024-03-11", "2024-11-03", "0001-01-01 BC"],
    "time": ["00:00", "12:00", "24:00"],
    "timestamp": LOCAL_TIMES,
    "timestamptz": [*LOCAL_TIMES, "2024-11-03 01:30-04"],
    "uuid": [high * 16 + low * 16 for high in "078f" for low in "078f"],
    "text": [*STRINGS, "fifteen bytes..!", LONG, LONG + "!"],
    "varchar": [*STRINGS, LONG],
    "name": [*STRINGS, LONG],
    "bpchar": [*STRINGS, LONG, LONG + " "],
    "bytea": ["\\x", "\\x00", "\\x0000", "\\x80", "\\xff", "\\x" + "ff" * 15],
}
# Rows may have these too, but the device could not order rows by them.
ROWS_ONLY = {
    "numeric": [sign + "1." + "0" * 40 + digit for sign in "+-" for digit in "12"],
    "bytea": ["\\x" + "ff" * 16, "\\x" + "00" * 20],
}
STRING_TYPES = ["text", "varchar", "name", "bpchar"]
FAMILIES = [
    ["int2", "int4", "int8", "small", "numeric"],
    ["float4", "float8"],
    ["date", "timestamp", "timestamptz"],
    STRING_TYPES,
    *([each] for each in ("oid", "bool", "mood", "time", "uuid", "numeric", "bytea")),
]
EQUALITIES = ["=", "<>"]
ORDERS = ["<", "<=", ">", ">="]


class Generator:
    """Makes conditions on the table t. Each outer value is a setting of its own."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.settings = []

    def value(self, type_, pool, is_list=False):
        self.settings.append((pool, is_list))
        setting = f"nullif(current_setting('app.v{len(self.settings)}'), 'NULL')"
        return f"{setting}::{type_}{'[]' * is_list}"

    def comparison(self):
        family = self.random.choice(FAMILIES)
        row, other = f"a_{self.random.choice(family)}", self.random.choice(family)
        operator, pool = self.random.choice(EQUALITIES + ORDERS), VALUES[other]
        if family is STRING_TYPES and operator in ORDERS:
            row, pool = row + ' COLLATE "C"', STRINGS
        shapes = [
            lambda: f"{row} {operator} {self.value(other, pool)}",
            lambda: f"{self.value(other, pool)} {operator} {row}",
            lambda: f"{row} {operator} ANY ({self.value(other, pool, True)})",
            lambda: f"{row} {operator} ALL ({self.value(other, pool, True)})",
            lambda: f"{row} {operator} ALL (SELECT unnest({self.value(other, pool, True)}))",
            lambda: f"{row} IN (SELECT unnest({self.value(other, pool, True)}))",
            lambda: f"{row} NOT IN ({self.value(other, pool)}, {self.value(other, pool)})",
            lambda: f"{row} IS DISTINCT FROM {self.value(other, pool)}",
            lambda: f"{self.value(other, pool)} IS NOT DISTINCT FROM {row}",
        ]
        if operator in ORDERS:
            shapes.append(
                lambda: f"{row} BETWEEN {self.value(other, pool)} AND {self.value(other, pool)}"
            )
        return self.random.choice(shapes)()

    def condition(self, depth):
        if depth == 0:
            return self.comparison()
        first = self.condition(depth - 1)
        second = self.random.choice(
            [
                lambda: self.condition(depth - 1),
                lambda: self.condition(depth - 1),
                lambda: self.random.choice(["a_bool", "a_int4 IS NULL", "a_int2 > 0"]),
                lambda: self.value("bool", VALUES["bool"]) + self.random.choice(["", " IS NULL"]),
            ]
        )()
        return f"{self.random.choice(['', 'NOT'])} ({first} {self.random.choice(['AND', 'OR'])} {second})"

    def choose_values(self, db):
        for number, (pool, is_list) in enumerate(self.settings, 1):
            value = self.random.choice([*pool, "NULL"])
            if is_list and value != "NULL":
                members = self.random.choices([*pool, None], k=self.random.randrange(4))
                value = db.value("SELECT %s::text[]::text", members)
            db.execute("SELECT set_config(%s, %s, false)", (f"app.v{number}", value))

    def insert(self, db, ids):
        pools = [[*pool, *ROWS_ONLY.get(type_, []), None] for type_, pool in VALUES.items()]
        with db.cursor().copy("COPY t FROM STDIN") as copy:
            for i in ids:
                ends = self.random.randrange(20), self.random.randrange(20)
                copy.write_row([*ends, i, *map(self.random.choice, pools)])


@pytest.mark.parametrize("seed", range(4))
def test_random_conditions_agree_with_sql(db, seed, long_run):
    db.execute(
        f"""SET timezone = 'America/New_York'; CREATE DOMAIN small AS int2 CHECK (VALUE >= 0);
            CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
            ALTER TYPE mood ADD VALUE 'between' BEFORE 'fine';
            CREATE TABLE t (src int, dst int, id int, {", ".join(f"a_{each} {each}" for each in VALUES)});
            SELECT gpugraph.track('t')"""
    )
    generator = Generator(seed)
    generator.insert(db, range(200))
    sizes = set()
    for view in range(1, 1000 if long_run else 50):
        generator.settings = []
        condition = generator.condition(view % 3)
        db.execute(f"CREATE VIEW v{view} AS SELECT src, dst, id FROM t WHERE {condition}")
        builds = db.status("builds")
        for call in range(8):
            generator.choose_values(db)
            if call == 4:
                db.execute(f"DELETE FROM t WHERE id IN ({view}, {-view + 1})")
                generator.insert(db, [view, -view])
            expected = db.rows(f"SELECT src, dst, id FROM v{view} ORDER BY id")
            got = db.rows(f"SELECT src, dst, id FROM gpugraph.edges('v{view}') ORDER BY id")
            assert got == expected, condition
            sizes.add(len(got))
        assert set(conditions(db, f"v{view}").values()) == {None}, condition
        assert db.status("builds") == builds + 1, condition
        db.execute(f"DROP VIEW v{view}")
    assert len(sizes) > 30


@pytest.mark.parametrize("type_", VALUES)
@pytest.mark.parametrize("way", ["pages", "plan"])
def test_each_way_of_reading_gives_the_same_codes(db, type_, way):
    """Page reads have a loop of their own for columns at fixed offsets."""
    db.execute(
        "CREATE DOMAIN small AS int2; CREATE TYPE mood AS ENUM ('glad', 'sad', 'between', 'fine')"
    )
    rows = [(i, i, each) for i, each in enumerate([*VALUES[type_], None])]
    db.table("t", f"src int, dst int, a {type_}", rows)
    db.execute(
        f"""CREATE VIEW g AS SELECT src, dst FROM {"t" if way == "pages" else "(SELECT DISTINCT * FROM t) t"}
            WHERE a = current_setting('app.a')::{type_}; SELECT gpugraph.track('t')"""
    )
    for i, value in enumerate(VALUES[type_]):
        db.execute("SELECT set_config('app.a', %s, false)", (value,))
        assert origin(db).way == (way if i == 0 else "copy")
        assert db.rows("SELECT src, dst FROM gpugraph.edges('g')") == db.rows("TABLE g ORDER BY 1")
