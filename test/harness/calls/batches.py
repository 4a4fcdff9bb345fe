"""The functions for training. They read the relations g, m and f of basics.py too."""

import json

TABLES = """
    CREATE TABLE timed AS SELECT k(i % 23) src, k(i * i % 19) dst, i id, nullif(i % 11, 3) AS time
      FROM generate_series(1, 300) i;
    CREATE TABLE born AS SELECT k(i) node, i % 7 AS time FROM generate_series(1, 20) i;
"""
TIME_TYPES = ["date", "timestamp", "timestamptz"]
TABLES += "".join(
    f"""CREATE TABLE timed_{kind} AS
          SELECT src, dst, id, (date '2020-01-01' + time)::{kind} AS time FROM timed;"""
    for kind in TIME_TYPES
)
GRAPH = {
    "nodes": {
        "a": {"features": "f"},
        "b": {"times": "born"},
        "c": {"keys": "m", "inherits_time": True},
    },
    "edges": {
        "ab": {"src": "a", "dst": "b", "relation": "timed", "timed": True, "fanouts": [2, 2]},
        "ba": {"src": "b", "dst": "a", "relation": "g", "reverse": True, "fanouts": [2]},
        "cb": {"src": "c", "dst": "b", "relation": "g", "foreign_key": True, "fanouts": [2]},
    },
}
CALLS = {
    "sample_at": "'timed', keys(4, 1, NULL, 4), ARRAY[5, 9, 1, 2], ARRAY[2, 2], random_seed => 1",
    "gather": "'f', keys(3, 1, NULL, 3, 99), 'bfloat16'",
    "negative_sample": "'g', keys(3, 1, NULL, 3, 99), 3, 'm', 1",
    "mini_batch": f"""'{json.dumps(GRAPH)}', 'ab', keys(1, 2), keys(1, 4), ARRAY[5, 9],
                      negatives => 1, random_seed => 1""",
}
OVERLOADS = [
    (
        "sample_at",
        f"""'timed_{kind}', keys(4, 1), '{{2020-01-06, infinity}}'::{kind}[], ARRAY[2, 2],
            since => '{{2020-01-02, 2020-01-03}}', random_seed => 1""",
    )
    for kind in TIME_TYPES
]
TABLES += "CREATE TABLE named_edges AS SELECT src, dst, md5(id::text) id, time FROM timed;"
NAMED = {"edges": {"e": {"src": "n", "dst": "n", "relation": "named_edges", "fanouts": [3]}}}
OVERLOADS.append(
    (
        "mini_batch",
        f"'{json.dumps(NAMED)}', 'n', keys(1, 4), with_keys => true, random_seed => 1",
    )
)
COLUMNS = {
    "nodes": {"n": {"features": "coded", "categories": [1], "ages": [2], "missing": True}},
    "edges": {"e": NAMED["edges"]["e"] | {"weight": "price", "features": ["price"]}},
    "links": {"l": {"src": "n", "dst": "n"}},
    "induced": True,
}
COLUMNS["edges"]["e"]["relation"] = "priced"
TABLES += """
    CREATE TABLE priced AS SELECT src, dst, md5(id::text) id, id % 5 AS price FROM timed;
    CREATE TABLE coded AS SELECT node, ARRAY[time, time % 3, 1e11] AS features FROM born;"""
OVERLOADS.append(
    (
        "mini_batch",
        f"""'{json.dumps(COLUMNS)}', 'l', keys(1, 4), keys(2, 3), negatives => 1, with_keys => true,
            random_seed => 1""",
    )
)
