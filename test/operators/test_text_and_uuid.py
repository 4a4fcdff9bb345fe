"""What is particular to uuid and text keys: their sizes, storage, collations and known cases."""

import uuid

import pytest

from harness.checks import raises
from harness.cluster import Cluster
from harness.freshness import assert_merges

# By number, in an order of their own. The text runs from a few bytes to a few hundred.
KEY_OF_I = {
    "uuid": "md5(i::text)::uuid",
    "text": "i || repeat('x', CASE WHEN i / 5000 % 2 = 0 THEN i % 3 ELSE i % 400 END)",
}
# Hardly compressible, so that a long one is stored out of line.
NOISE = "(SELECT string_agg(md5(i || ':' || j), '') FROM generate_series(1, {}) j)"


def column(db, sql, *parameters):
    return [value for (value,) in db.rows(sql, *parameters)]


def text_graph(db, *edges, key_type="text"):
    db.table("g", f"src {key_type}, dst {key_type}", edges)


def test_the_empty_string_is_a_key(db):
    text_graph(db, ("", ""), ("a", "b"), ("b", ""), (None, "z"))
    components = db.rows("SELECT * FROM gpugraph_text.components('g')")
    assert components == [("", ""), ("a", ""), ("b", ""), ("z", "z")]
    assert db.value("SELECT count(*) FROM gpugraph_text.edges('g')") == 3
    assert db.value("SELECT gpugraph_text.lookup('g', ARRAY['', NULL, ' '])") == [0, None, None]
    assert db.value("SELECT gpugraph_text.reverse_lookup('g', ARRAY[0, 4])") == ["", None]


def test_text_that_looks_like_a_number_stays_text(db):
    text_graph(db, ("007", "8"), ("7", "9"), ("NaN", "NA"))
    counts = "SELECT count(*), count(DISTINCT component) FROM gpugraph_text.components('g')"
    assert db.row(counts) == (6, 3)


def test_uuids_that_differ_in_one_byte(db):
    ends = [(0, 0), (0, 1), (0, 255), (1, 0), (127, 0), (128, 0), (255, 0), (255, 1)]
    keys = [uuid.UUID(bytes=bytes([first, *[7] * 14, last])) for first, last in ends]
    db.table("g", "src uuid, dst uuid", zip(keys[::-1], keys[3:] + keys[:3]))
    assert column(db, "SELECT node FROM gpugraph_uuid.nodes('g')") == keys
    assert db.value("SELECT gpugraph_uuid.lookup('g', %s)", keys) == list(range(8))


@pytest.mark.parametrize(
    ("key_type", "nodes"),
    [
        ("varchar(9)", [" a", "A", "a", "a  "]),
        ("char(9)", [" a", "A", "a"]),
        ("code", [" a", "A", "a"]),
    ],
)
def test_only_char_loses_its_padding(db, key_type, nodes):
    db.execute("CREATE DOMAIN code AS char(5)")
    text_graph(db, ("a", "a  "), (" a", "A"), key_type=key_type)
    assert column(db, "SELECT node FROM gpugraph_text.nodes('g')") == nodes


@pytest.mark.parametrize("workers", [0, 2])
def test_compressed_and_toasted_keys(db, workers):
    db.execute(
        f"""CREATE TABLE g (src text, dst text) WITH (parallel_workers = 2);
            INSERT INTO g SELECT repeat('ab', 3990) || i % 50, {NOISE.format(250)}
              FROM generate_series(1, 200) i;
            INSERT INTO g SELECT i, i + 1 FROM generate_series(1, 20000) i;
            ANALYZE g; SET max_parallel_workers_per_gather = {workers};
            SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0"""
    )
    stored = (
        "SELECT max(pg_column_size(src)), pg_relation_size(max(reltoastrelid)) FROM g, pg_class"
    )
    compressed_bytes, toast_bytes = db.row(f"{stored} WHERE oid = 'g'::regclass")
    assert compressed_bytes < 1000
    assert toast_bytes > 200 * 8000
    edges = db.rows("SELECT src, dst FROM gpugraph_text.edges('g')")
    assert edges == sorted(db.rows("TABLE g"))


def test_a_key_may_have_8000_bytes_and_no_more(db):
    longest = ["é" * 3999 + "ab", "é" * 3999 + "ac", "é" * 4000]
    text_graph(db, longest[:2], longest[1:])
    assert column(db, "SELECT node FROM gpugraph_text.k_hop('g', %s, 2)", longest[:1]) == longest
    with raises("54000", "8001", "8000"):
        db.rows("SELECT gpugraph_text.lookup('g', %s)", [longest[2] + "a"])
    db.execute("UPDATE g SET dst = dst || 'a'")
    with raises("54000", "8001", "8000"):
        db.rows("SELECT gpugraph_text.nodes('g')")


def test_keys_of_more_than_four_gigabytes(device, long_run):
    count = 540_000
    assert 8000 * count > 2**32
    if device == "cpu" and not long_run:
        pytest.skip("needs a GPU, or the long run")
    with Cluster({"gpugraph.memory_limit": 0}) as cluster, cluster.session(device) as db:
        if db.status("memory_limit") < 16 << 30:
            pytest.skip("needs a GPU with 16 GB to spare")
        db.execute(
            f"""CREATE FUNCTION k(int) RETURNS text IMMUTABLE
                  RETURN repeat(repeat('x', 799), 10) || lpad($1::text, 10, '0');
                CREATE VIEW m AS SELECT k(i * 7 % {count}) AS key FROM generate_series(1, {count}) i"""
        )
        ranks = [0, 2**31 // 8000 + 1, 2**32 // 8000, 2**32 // 8000 + 1, count - 1]
        found = """SELECT idx, key = k(idx::int) FROM gpugraph_text.renumber('m')
                   WHERE key = ANY (ARRAY(SELECT k(unnest(%s::int[]))))"""
        assert db.rows(found, ranks) == [(rank, True) for rank in ranks]


def test_keys_that_are_all_prefixes_of_each_other(db):
    db.execute(
        "CREATE TABLE m AS SELECT repeat('a', i * 37 % 1601 * 5) AS key FROM generate_series(1, 1601) i"
    )
    lengths = column(db, "SELECT length(key) FROM gpugraph_text.renumber('m')")
    assert lengths == list(range(0, 8001, 5))


@pytest.mark.parametrize(("key_type", "count"), [("uuid", 270_000), ("text", 45_000)])
def test_lists_and_results_larger_than_the_buffer(db, key_type, count):
    db.execute(
        f"""CREATE TABLE m AS SELECT {KEY_OF_I[key_type]} AS key, i - 1 AS idx
              FROM generate_series(1, {count}) i;
            CREATE TABLE listed AS SELECT array_agg(CASE WHEN idx <> 7 THEN key END ORDER BY idx) keys,
              array_agg(nullif(idx, 7)::bigint ORDER BY idx) numbers FROM m"""
    )
    assert db.value("SELECT length(array_send(keys)) FROM listed") > 4 << 20
    schema = f"gpugraph_{key_type}"
    assert db.value(f"SELECT {schema}.lookup('m', keys) = numbers FROM listed")
    assert db.value(f"SELECT {schema}.reverse_lookup('m', numbers) = keys FROM listed")
    in_order = f"""ARRAY(SELECT key FROM listed, {schema}.array_renumber(keys, sorted => true))
                   = ARRAY(SELECT key FROM m WHERE idx <> 7 ORDER BY key)"""
    assert db.value(f"SELECT {in_order}")


@pytest.mark.parametrize(("key_type", "count"), [("uuid", 250_000), ("text", 60_000)])
def test_a_cursor_moves_both_ways_over_many_chunks(db, key_type, count):
    db.execute(
        f"""CREATE TABLE g AS SELECT {KEY_OF_I[key_type]} src, {KEY_OF_I[key_type]} dst, i id
            FROM generate_series(1, {count}) i"""
    )
    moves = [f"ABSOLUTE {count}", f"ABSOLUTE {count // 2}", "BACKWARD 3", "FORWARD 2", "FIRST"]
    queries = {"ours": f"gpugraph_{key_type}.edges('g')", "plain": "g ORDER BY src"}
    with db.transaction():
        for name, source in queries.items():
            db.execute(f"DECLARE {name} SCROLL CURSOR FOR SELECT src, dst, id FROM {source}")
        for move in moves:
            assert db.rows(f"FETCH {move} FROM ours") == db.rows(f"FETCH {move} FROM plain") != []
        db.execute(
            """DO $$ DECLARE ours refcursor := 'ours'; plain refcursor := 'plain'; a record; b record;
               BEGIN
                 MOVE LAST FROM ours; MOVE LAST FROM plain;
                 WHILE FOUND LOOP
                   FETCH RELATIVE -7 FROM ours INTO a; FETCH RELATIVE -7 FROM plain INTO b;
                   ASSERT a::text = b::text;
                 END LOOP;
               END $$"""
        )


def test_keys_outlive_the_row_that_they_came_in(db):
    """Sorts, hashes and aggregates keep values while the scan moves on."""
    db.execute(
        f"CREATE TABLE m AS SELECT {KEY_OF_I['text']} AS key FROM generate_series(1, 9000) i"
    )
    for query in [
        "SELECT min(key), max(key), count(DISTINCT key) FROM {}",
        "SELECT lag(key) OVER (ORDER BY key), key FROM {} ORDER BY key",
        "SELECT DISTINCT ON (left(key, 2)) key FROM {} ORDER BY left(key, 2), key",
        "SELECT count(*) FROM {0} a JOIN {0} b ON a.key = b.key || 'x'",
    ]:
        assert db.rows(query.format("gpugraph_text.renumber('m')")) == db.rows(query.format("m"))


@pytest.fixture
def database(cluster, device):
    """Makes a database of its own, with these options, and connects to it."""
    names = []

    def create(options=""):
        names.append(f"keys{len(names)}")
        cluster.psql(f"CREATE DATABASE {names[-1]} TEMPLATE template0 {options}")
        return cluster.connect(device, names[-1])

    yield create
    for name in names:
        cluster.run("dropdb", "--force", name)


@pytest.mark.needs_icu
def test_a_query_keeps_its_own_collation(database):
    with database("LOCALE_PROVIDER icu ICU_LOCALE 'en'") as db:
        db.execute("CREATE EXTENSION gpugraph")
        db.table("m", "key text PRIMARY KEY", "bZaBzé")
        call = "gpugraph_text.renumber('m')"
        assert column(db, f"SELECT key FROM {call}") == list("BZabzé")
        assert column(db, f'SELECT key FROM {call} ORDER BY key COLLATE "C"') == list("BZabzé")
        db.execute("SET enable_hashjoin = off; SET enable_nestloop = off; SET enable_sort = off")
        db.execute("CREATE VIEW g AS SELECT key src, key dst FROM m")
        nodes = "SELECT node FROM gpugraph_text.nodes('g')"
        assert column(db, f"{nodes} ORDER BY node") == list("abBézZ")
        joined = f"{nodes} JOIN m ON key = node"
        assert "Merge Join" in str(db.rows(f"EXPLAIN {joined}"))
        assert column(db, joined) == list("abBézZ")


def test_keys_in_another_encoding(database):
    with database("ENCODING 'LATIN1'") as db:
        db.execute("CREATE EXTENSION gpugraph")
        db.table("v", "node text, value int", [("é", 1), ("z", 2)])
        assert column(db, "SELECT key FROM gpugraph_text.renumber('v')") == ["z", "é"]


@pytest.mark.parametrize(
    ("key_type", "key", "shown"),
    [
        ("uuid", "ff000000-0000-4000-8000-0000000000a1", "ff000000-0000-4000-8000-0000000000a1"),
        ("text", "", '""'),
        ("text", "100%s", '"100%s"'),
        ("text", "a" + "é" * 500, '"a' + "é" * 31),
    ],
)
def test_messages_name_the_key(db, key_type, key, shown):
    db.table("v", f"node {key_type}, value int", [(key, 1), (key, 2)])
    db.table("g", f"src {key_type}, dst {key_type}, weight int", [(key, key, None)])
    with raises("23505", shown):
        db.rows(f"SELECT gpugraph_{key_type}.spmv('g', 'v')")
    with raises("22004", f"from {shown}"):
        db.rows(f"SELECT gpugraph_{key_type}.pagerank('g', weighted => true)")


@pytest.mark.parametrize("key_type", ["uuid", "text"])
def test_a_resident_copy_follows_keys_that_come_and_go(db, key_type):
    rows = f"SELECT {KEY_OF_I[key_type]}, {KEY_OF_I[key_type].replace('i', '(i / 3)', 1)}, i"
    db.execute(f"CREATE TABLE g (src, dst, id) AS {rows} FROM generate_series(1, 3000) i")
    db.execute("SELECT gpugraph.track('g')")
    db.execute("SELECT gpugraph.prewarm('g')")
    builds = db.status("builds")
    for write in [
        "SELECT",
        f"INSERT INTO g {rows} FROM generate_series(7001, 7005) i",
        "DELETE FROM g WHERE id IN (2999, 7003)",
        "UPDATE g SET src = dst, dst = NULL WHERE id = 2000",
    ]:
        db.execute(write)
        nodes = "SELECT src FROM g UNION SELECT dst FROM g WHERE dst IS NOT NULL ORDER BY 1"
        assert db.rows(f"SELECT node FROM gpugraph_{key_type}.nodes('g')") == db.rows(nodes)
        edges = "SELECT src, dst, id FROM g WHERE dst IS NOT NULL ORDER BY 1, 2, 3"
        assert db.rows(f"SELECT src, dst, id FROM gpugraph_{key_type}.edges('g')") == db.rows(edges)
        if write == "SELECT":
            assert db.status("builds") == builds


def test_dump_and_restore(database, cluster, device):
    with database() as db, database() as restored:
        db.execute(
            f"""CREATE EXTENSION gpugraph;
                CREATE TABLE g AS SELECT {KEY_OF_I["uuid"]} src, md5((i / 2)::text)::uuid dst
                  FROM generate_series(1, 50) i;
                CREATE VIEW named AS SELECT 'a:' || src::text src, 'b:' || dst::text dst FROM g;
                CREATE TABLE numbers AS SELECT * FROM gpugraph_text.array_renumber('{{z, "", a}}');
                CREATE VIEW degrees AS SELECT * FROM gpugraph_uuid.nodes('g');
                CREATE MATERIALIZED VIEW groups AS SELECT * FROM gpugraph_text.components('named');
                SELECT gpugraph.track('g')"""
        )
        cluster.psql(cluster.run("pg_dump", db.info.dbname), restored.info.dbname, device)
        for query in [
            "TABLE degrees",
            "TABLE groups",
            "SELECT * FROM gpugraph_text.renumber('numbers')",
        ]:
            assert restored.rows(query) == db.rows(query) != []
        restored.execute("SELECT gpugraph.prewarm('named')")
        restored.execute("DELETE FROM g WHERE src = md5('50')::uuid")
        assert_merges(restored, 1, schema="gpugraph_uuid")
        assert_merges(restored, 1, "named", "gpugraph_text")
        assert len(restored.rows("TABLE degrees")) == len(db.rows("TABLE degrees")) - 1
