"""Seeded fuzzing of every function's arguments, and of the engine's decoder."""

import itertools
import json
import random
import shutil
import subprocess
from collections import Counter

import psycopg
import pytest

from harness import calls
from harness.calls.batches import GRAPH
from harness.cluster import ROOT, Cluster

CONTRACT = {
    "42703",
    "42702",
    "42804",
    "22023",
    "2202E",
    "22004",
    "22003",
    "23505",
    "53200",
    "54000",
}
BIG = ["9223372036854775807", "-9223372036854775808"]
KEYS = {
    "bigint": BIG,
    "uuid": ["00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
    "text": ["", "é" * 4000],
}
TIMES = ["2020-01-01", "2020-01-05", "2020-01-09", "4000-01-01 BC", "infinity", "-infinity"]
ODD_TABLES = """
    CREATE TABLE empty (src {key}, dst {key}, node {key}, value int, features real[], time int);
    CREATE TABLE odd (src, dst, weight) AS VALUES ('{0}'::{key}, k(0), 'NaN'::float8),
      (k(1), k(1), 'inf'), ('{1}', k(3), -1), (k(3), k(1), 1e308), (k(3), k(1), 1e308);
    CREATE TABLE nulls (src, dst, weight, node, value, features, time) AS VALUES
      (k(1), k(2), NULL::int, k(1), NULL::int, NULL::int[], NULL::int),
      (NULL, NULL, NULL, NULL, 1, '{{1}}', 1);
    CREATE TABLE repeats (node, idx, value, features) AS
      VALUES (k(1), 1, 1, ARRAY[1]), (k(1), 2, 1, ARRAY[1]);
    CREATE TABLE ragged (node, features) AS VALUES (k(1), ARRAY[1]), (k(2), ARRAY[1, 2]);
    CREATE TABLE hollow (node, features) AS VALUES (k(1), '{{}}'::real[]);
    CREATE TABLE batches (id, features) AS VALUES (k(1), ARRAY[[1e300, 2], ['NaN', 4]]::float8[]);
    CREATE TABLE texts (src text, dst text, key text, "Node" int, "NODE" int);
    CREATE TABLE mixed (src, dst, key) AS VALUES (1, md5('')::uuid, md5('')::uuid);
    CREATE VIEW light AS SELECT * FROM g WHERE weight < current_setting('app.most')::int;
    CREATE VIEW joined AS SELECT g.* FROM g JOIN m ON m.key = src WHERE -idx < current_setting('app.most')::int"""
TABLES_OF_VIEWS = {"'light'": "'g'", "'joined'": "'g' 'm'"}
FITTING = {
    "map": "g m v",
    "candidates": "m",
    "vector": "v",
    "features": "f batches hollow",
    "other": "g g odd odd light joined",
}
TIMED = {
    "bigint[]": "timed",
    "date[]": "timed_date",
    "timestamp without time zone[]": "timed_timestamp",
    "timestamp with time zone[]": "timed_timestamptz",
}
WORDS = {
    "direction": "out in both",
    "reduce": "sum mean min max gcn",
    "dtype": "float32 float16 bfloat16",
    "strategy": "uniform last",
    "input_type": "a b ab ba",
    "time_unit": "second microsecond",
    "metric": "common jaccard adamic_adar dot cosine",
    "along": "product sum",
    "across": "sum max min",
}
VALUES = {
    "int2": ["1", "32767", "-32768"],
    "int8": ["0", "2", *BIG],
    "float4": ["1.5", "3e38", "NaN", "-inf"],
    "numeric": ["1.5", "1e400", "NaN"],
    "bool": ["t", "f"],
    "text": ["x"],
}


def array(rng, values, length):
    def row(count):
        items = ("NULL" if rng.random() < 0.02 else rng.choice(values) for _ in range(count))
        return "{" + ",".join(items) + "}"

    length = length if rng.random() < 0.9 else rng.randrange(5)
    form = rng.random()
    if length == 0 or form < 0.7:
        return row(length)
    if form < 0.8:
        return f"[-7:{length - 8}]={row(length)}"
    width = rng.choice([1, 2, 2, 2, 32, 33])
    matrix = "{" + ",".join(row(width) for _ in range(length)) + "}"
    return matrix if form < 0.98 else "{" + matrix + "}"


class Fuzzer:
    def __init__(self, db, key_type):
        self.rng, self.key_type = random.Random(0), key_type
        self.key_columns = calls.key_columns(db)
        usual = db.value("SELECT keys(0, 1, 2, 3, 4, 40)::text[]")
        self.keys = [f'"{key}"' for key in usual + KEYS[key_type]]

    def relation(self, function, name, kinds):
        name = "features" if function == "sddmm" and name != "graph" else name
        name = "features" if function == "nearest" and name != "exclude" else name
        fitting = FITTING.get(name, FITTING["other"])
        fitting = TIMED[kinds["times"]] if function == "sample_at" else fitting
        return self.rng.choice(fitting.split() if self.rng.random() < 0.7 else [*self.key_columns])

    def argument(self, function, name, kinds, length, value_type):
        rng, kind = self.rng, kinds[name]
        if kind == "regclass":
            text = self.relation(function, name, kinds)
        elif kind == "jsonb":  # test_batch_arguments.py damages it
            text = json.dumps(GRAPH)
        elif kind in ("uuid[]", "text[]", "anyarray") or name == "targets":
            text, kind = array(rng, self.keys, length), f"{self.key_type}[]"
        elif kind == "anycompatiblearray":
            text, kind = array(rng, VALUES[value_type], length), f"{value_type}[]"
        elif kind == "bigint[]":
            text = array(rng, ["0", "1", "2", "3", "4", "40", "-1", "-2", *BIG], length)
        elif kind == "double precision[]":
            text = array(rng, ["0", "1", "1", "-2", "1e30", "1e300", "NaN"], length)
        elif kind in TIMED:
            text = array(rng, TIMES, length)
        elif kind == "text":
            text = rng.choice([*WORDS[name].split() * 4, "", "OUT", "é" * 99])
        elif kind == "boolean":
            text = rng.choice("tf")
        elif kind == "bigint":
            text = rng.choice(["0", "1", "1", "2", "3", "-1", "-2", *BIG])
        else:
            text = rng.choice(["0", "0.5", "0.5", "1", "1e-300", "-1", "2", "NaN", "inf"])
        return f"NULL::{kind}" if rng.random() < 0.04 else f"'{text}'::{kind}"

    def statements(self, schema, function, kinds, required):
        """A call, with some of its optional arguments. A write before it makes for a merge."""
        rng = self.rng
        length, value_type = rng.randrange(5), rng.choice(list(VALUES))
        share = rng.choice([0.3, 1])
        arguments = ", ".join(
            f'"{name}" => {self.argument(function, name, kinds, length, value_type)}'
            for i, name in enumerate(kinds)
            if i < required or rng.random() < share
        )
        read = arguments + " ".join(x for view, x in TABLES_OF_VIEWS.items() if view in arguments)
        writes = [
            rng.choice(
                [
                    f"DELETE FROM {table} WHERE {key}::text ~ '1'",
                    f"INSERT INTO {table} TABLE {table}",
                ]
            )
            for table, key in self.key_columns.items()
            if calls.reads(read, table) and rng.random() < 0.15
        ]
        return "; ".join(
            [
                f"SET LOCAL app.most = {rng.choice([-1, 2, 3, 15])}",
                *writes,
                f"SELECT count(x::text) FROM {schema}.{function}({arguments}) x",
            ]
        )


def overloads(db, key_type):
    functions = calls.functions_for(db, key_type)
    # A pattern's arguments are a language, which test_pattern_errors.py fuzzes.
    functions.pop("match")
    for function, schema in functions.items():
        for names, kinds, required in db.rows(
            """SELECT proargnames, proargtypes::regtype[]::text[], pronargs - pronargdefaults
               FROM pg_proc WHERE pronamespace = %s::regnamespace AND proname = %s ORDER BY oid""",
            schema,
            function,
        ):
            yield schema, function, dict(zip(names, kinds)), required


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_any_arguments_give_an_answer_or_an_error_of_the_contract(
    device, key_type, long_run, report
):
    rounds, outcomes = 1000 if long_run else 60 if key_type == "bigint" else 20, Counter()
    with (
        Cluster({"gpugraph.memory_limit": "64MB", "app.most": 0}) as cluster,
        cluster.session(device) as db,
    ):
        db.execute(calls.tables(key_type) + ODD_TABLES.format(*KEYS[key_type], key=key_type))
        calls.track_tables(db)
        fuzzer = Fuzzer(db, key_type)
        for overload in overloads(db, key_type):
            answers = outcomes["answers"]
            for attempt in itertools.count():
                if attempt >= rounds and outcomes["answers"] > answers:
                    break
                assert attempt < 1000, f"no answer from {overload}"
                sql = fuzzer.statements(*overload)
                try:
                    db.execute(f"BEGIN; {sql}; ROLLBACK")
                    outcomes["answers"] += 1
                except psycopg.Error as error:
                    assert error.sqlstate in CONTRACT, f"{sql}: {error}"
                    outcomes["errors"] += 1
                    db.execute("ROLLBACK")
    report(f"fuzzed calls with {key_type} keys: {dict(outcomes)}")


# Each has the parameters that suit it.
PATTERNS = {
    "MATCH (a WHERE a = $1)-[t:{}]->{{1,2}}(b WHERE b <> $2) RETURN count(*)": ("k(1)", "k(2)"),
    "MATCH (a WHERE a = ANY ($1))-[t:{} WHERE t.weight BETWEEN $2 AND 9]-(b) RETURN DISTINCT b": (
        "keys(1, 2)",
        "2",
    ),
    "MATCH p = CHEAPEST $1 (a)-[t:{} COST t.weight * $2]->{{1,3}}(b) RETURN cost(p)": ("2", "0.5"),
    "MATCH p = SHORTEST $1 ACYCLIC (a WHERE a = $2)-[:{}]->{{1,3}}(b) RETURN path_length(p)": (
        "2",
        "k(1)",
    ),
    "MATCH (a)-[t:{0}]->()-[u:{0} WHERE u.weight > t.weight + $1]->() RETURN sum(u.weight * $2)": (
        "1",
        "2",
    ),
    "MATCH (a:{0}) OPTIONAL MATCH (a)-[t:g WHERE t.id IN ($1, $2)]->() RETURN max(t.weight)": (
        "1",
        "2",
    ),
}


@pytest.mark.parametrize("key_type", calls.SCHEMAS)
def test_so_do_any_parameters_and_labels_of_a_pattern(device, key_type, long_run, report):
    """test_pattern_errors.py fuzzes the text. A parameter also meets SQL's own errors of types and values."""
    outcomes = Counter()
    with Cluster({"gpugraph.memory_limit": "64MB", "app.most": 3}) as cluster:
        db = cluster.session(device)
        db.execute(calls.tables(key_type) + ODD_TABLES.format(*KEYS[key_type], key=key_type))
        calls.track_tables(db)
        fuzzer = Fuzzer(db, key_type)
        rng = fuzzer.rng

        def parameter(usual):
            kind = rng.choice(list(VALUES))
            return rng.choice(
                [
                    *[usual] * 6,
                    f"'{rng.choice(VALUES[kind])}'::{kind}",
                    f"'{rng.choice(VALUES[kind])}'",
                    f"'{array(rng, fuzzer.keys, rng.randrange(5))}'::{key_type}[]",
                    rng.choice(["NULL", f"NULL::{kind}", "ROW(1, 2)", "now()", "'{}'::jsonb"]),
                ]
            )

        for _ in range(10000 if long_run else 200):
            text, usual = rng.choice(list(PATTERNS.items()))
            pattern = text.format(fuzzer.relation("match", "map" if "(a:" in text else "graph", {}))
            sql = f"SELECT count(x) FROM gpugraph.match($${pattern}$$, {', '.join(map(parameter, usual))}) m (x text)"
            try:
                db.execute(sql)
                outcomes["answers"] += 1
            except psycopg.Error as error:
                assert error.sqlstate in CONTRACT or str(error.sqlstate)[:2] in (
                    "22",
                    "42",
                    "0A",
                ), sql
                outcomes["errors"] += 1
    assert outcomes["answers"] > outcomes["errors"] / 10
    report(f"fuzzed parameters with {key_type} keys: {dict(outcomes)}")


def test_the_decoder_under_libfuzzer(tmp_path, long_run):
    if not shutil.which("clang"):
        pytest.skip("needs the optional peer clang, for libFuzzer")
    flags = ["-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = ["-Isrc", "-Isrc/engine", "test/fuzz/decode.c", "src/engine/decode.c"]
    subprocess.run(["clang", *flags, *sources, "-o", tmp_path / "fuzzer"], cwd=ROOT, check=True)
    runs = f"-runs={10**7 if long_run else 10**5}"
    done = subprocess.run(
        ["./fuzzer", "-seed=1", runs], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]
