"""Answers known from the tests and bug reports of pyg-lib, GraphLearn, PyG and cuGraph."""

import pytest


def columns(db, sql, *parameters):
    return [list(column) for column in zip(*db.rows(sql, *parameters))]


def load_edges(db, src, dst, first_id=0):
    rows = [(a, b, first_id + i) for i, (a, b) in enumerate(zip(src, dst))]
    db.table("g", "src bigint, dst bigint, id bigint", rows)


@pytest.mark.parametrize("key_type", ["smallint", "integer", "bigint"])
def test_hash_map_and_its_stored_form(db, key_type):
    keys = f"ARRAY[0, 10, 30, 20]::{key_type}[]"
    remapped = f"SELECT idx FROM gpugraph.array_remap({keys}, ARRAY[30, 10, 20, 40])"
    assert columns(db, remapped) == [[2, 1, 3, None]]
    db.execute(
        f"CREATE TABLE m AS SELECT key::{key_type}, idx FROM gpugraph.array_renumber({keys})"
    )
    assert db.value("SELECT gpugraph.lookup('m', ARRAY[30, 10, 20, 40], -1)") == [2, 1, 3, -1]
    assert columns(db, "SELECT key FROM gpugraph.renumber('m')") == [[0, 10, 30, 20]]


@pytest.mark.parametrize(
    "keys, queries, expected",
    [
        ([0, 1, 2] * 3 + [0], [0, 1, 2] * 3 + [0], [0, 1, 2] * 3 + [0]),
        ([0, 1, 2] * 3 + [0, 1, 2, 3, 3, 6], [1, 2, 3, 3, 6], [1, 2, 3, 3, 4]),
        ([0, 1, 2, 3, 4, 5, 1, 7, 2, 3, 4, 6, 7], [1, 7, 2, 3, 4, 6, 7], [1, 6, 2, 3, 4, 7, 6]),
        ([3, 2, 0, 1], [2, 0, 1, 0, 3], [1, 2, 3, 2, 0]),
        ([10**8, 2, 0, 1], [2, 0, 1, 0, 10**8], [1, 2, 3, 2, 0]),
        ([3, 2, 0], [2, 0, 1, 0, 3], [1, 2, None, 2, 0]),
        ([10**8, 2, 0], [2, 0, 1, 0, 10**8], [1, 2, None, 2, 0]),
        ([1], [2, -1], [None, None]),
    ],
)
def test_remapping(db, keys, queries, expected):
    assert columns(db, "SELECT idx FROM gpugraph.array_remap(%s, %s)", keys, queries) == [expected]


PATH = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6], [1, 0, 2, 1, 3, 2, 4, 3, 5, 4, 6, 5]
GRAPH_A = [0, 0, 1, 1, 2, 2, 2, 3], [0, 1, 1, 3, 2, 3, 4, 5]
GRAPH_B = [0, 0, 1, 1, 2, 2, 3], [0, 1, 1, 3, 2, 4, 5]


@pytest.mark.parametrize(
    "edges, nodes, expected",
    [
        (GRAPH_A, [0, 2, 1, 2, 4], [[0, 0, 1, 1, 2], [0, 2, 1, 3, 2], [0, 1, 4, 6, 2]]),
        (GRAPH_B, [0, 1, 2, 2, 4], [[0, 0, 1, 2, 2], [0, 1, 1, 2, 3], [0, 1, 2, 4, 5]]),
        (PATH, [3, 4, 5], [[0, 1, 1, 2], [1, 0, 2, 1], [6, 7, 8, 9]]),
        (PATH, [5, 4, 3], [[0, 1, 1, 2], [1, 0, 2, 1], [9, 8, 7, 6]]),
        (([50000000], [50000000]), [50000000], [[0], [0], [0]]),
    ],
)
def test_subgraphs(db, edges, nodes, expected):
    load_edges(db, *edges)
    select = "SELECT src_idx, dst_idx, id FROM gpugraph"
    assert columns(db, f"{select}.subgraph('g', %s)", nodes) == expected
    assert columns(db, f"{select}.bipartite_subgraph('g', %s, %s)", nodes, nodes) == expected
    assert columns(db, f"{select}.array_subgraph(%s, %s, %s)", *edges, nodes) == expected


def test_bipartite_subgraphs(db):
    call = "SELECT src_idx, dst_idx, id FROM gpugraph.bipartite_subgraph('g', %s, %s)"
    load_edges(db, [0, 5, 2, 3, 3, 4, 4, 3, 5, 5, 6], [0, 0, 3, 2, 0, 0, 2, 1, 2, 3, 1], first_id=1)
    assert columns(db, call, [2, 3, 5], [2, 3]) == [[0, 1, 2, 2], [1, 0, 0, 1], [3, 4, 9, 10]]
    load_edges(db, [0, 1, 2], [0, 0, 3])
    assert columns(db, call, [0, 1], [0, 3])[:2] == [[0, 1], [0, 0]]


def test_subgraphs_as_csr(db):
    call = "SELECT indptr, indices, ids FROM gpugraph.subgraph_csr('g', %s)"
    load_edges(db, [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5], [5, 1, 0, 2, 1, 3, 2, 4, 3, 5, 4, 0])
    assert db.row(call, [1, 2, 3, 4]) == ([0, 1, 3, 5, 6], [1, 0, 2, 1, 3, 2], [3, 4, 5, 6, 7, 8])
    load_edges(db, [1, 0], [2, 3])
    assert db.row(call, [0, 1, 2])[:2] == ([0, 0, 1, 1], [2])


def test_a_node_with_only_a_loop_stays(db):
    load_edges(db, [9001, 9002, 9003], [9003, 9002, 9001])
    assert db.value("SELECT count(*) FROM gpugraph.nodes('g')") == 3


def through_psql(cluster, device, columns, options, file, queries):
    load = (
        f"CREATE TEMP TABLE g ({columns});\nCOPY g FROM STDIN {options};\n{file.read_text()}\\.\n"
    )
    return cluster.psql(load + queries, device=device).split()


COUNTS = """SELECT count(*) FROM gpugraph.nodes('g');
            SELECT count(*) FROM gpugraph.edges('g');"""


def test_cora(cluster, device, shared_file):
    queries = f"""{COUNTS} SELECT min(key), max(key) FROM gpugraph.renumber('g');
        SELECT count(*) FROM gpugraph.subgraph('g', ARRAY(SELECT src FROM g UNION SELECT dst FROM g));"""
    got = through_psql(
        cluster, device, "dst int, src int", "", shared_file("data/cora.cites"), queries
    )
    assert got == ["2708", "5429", "35|1155073", "5429"]


def test_email_eu_core(cluster, device, shared_file):
    queries = f"""{COUNTS}
        WITH RECURSIVE largest (node) AS (
          SELECT 0 UNION
          SELECT CASE node WHEN src THEN dst ELSE src END FROM largest JOIN g ON node IN (src, dst))
        SELECT (SELECT count(*) FROM largest), count(*)
        FROM gpugraph.subgraph('g', ARRAY(TABLE largest));"""
    file = shared_file("data/email-Eu-core.csv")
    got = through_psql(
        cluster, device, "src int, dst int, weight real", "(DELIMITER ' ')", file, queries
    )
    assert got == ["1005", "25571", "986|25552"]
