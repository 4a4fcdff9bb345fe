"""Each of the functions on paths, patterns and ranks stops when its statement does, and frees its memory."""

from harness.checks import raises
from harness.cluster import wait_until

GRAPHS = """
    CREATE MATERIALIZED VIEW ring AS
      SELECT i src, (i + 1) % 100000 dst, 1.5::float8 weight FROM generate_series(0, 99999) i;
    CREATE MATERIALIZED VIEW dense AS
      SELECT 2 * i src, 2 * j + 1 dst FROM generate_series(0, 399) i, generate_series(0, 399) j;
    CREATE MATERIALIZED VIEW tangle AS
      SELECT i % 30000 src, abs(hashint4(i) % 30000) dst FROM generate_series(1, 120000) i;
    CREATE MATERIALIZED VIEW chain AS SELECT * FROM ring WHERE dst > 0;
    CREATE MATERIALIZED VIEW points AS
      SELECT i node, ARRAY[i % 7, i % 11, 1]::real[] features FROM generate_series(0, 99999) i"""
MANY = "ARRAY(SELECT generate_series(0, 29999))"
# Most would run for many seconds on a GPU. The others are repeated until the timeout.
CALLS = [
    f"distances('ring', {MANY}, per_start => true)",
    f"distances('ring', {MANY}, weighted => true, per_start => true)",
    f"shortest_paths('ring', {MANY}, array_fill(99999, ARRAY[30000]))",
    f"cycles('tangle', {MANY}, 12, 500)",
    f"cost_matrix('ring', {MANY}, ARRAY[99999], true)",
    "closeness('ring')",
    "random_walks('dense', ARRAY[1], 100000, 'both', p => 1e99, q => 1e50)",
    "propagate('ring', 'points', iterations => 1000000)",
    "nearest('points', 'points', 1)",
    "roll_up('chain', ARRAY[0], 'sum', 'max')",
    "fastrp('tangle', 64, array_fill(1::float8, ARRAY[64]))",
    "katz('chain', 0.999)",
    "hits('tangle')",
    "eigenvector('tangle')",
    f"personalized_pagerank('tangle', {MANY}, 1, tolerance => 1e-12)",
    "bridges('chain')",
]
CALLS += [
    f"match($${pattern}$$) AS m(x int8)"
    for pattern in [
        "MATCH TRAIL (a WHERE a = 0)-[:dense]-{9}(a) RETURN a",
        "MATCH (a)-[:dense]-(b)-[:dense]-(c)-[:dense]-(d)-[:dense]-(e)-[:dense]-(a), (a)-[:dense]-(d) RETURN count(*)",
        "MATCH (a WHERE a = 0)-[t:ring WHERE t.weight >= PREV(t.weight)]->{1,99999}(b) RETURN DISTINCT b",
        "MATCH p = SHORTEST 500 ACYCLIC (a WHERE a = 1)-[:tangle]-{12,}(b WHERE b = 2) RETURN path_length(p)",
    ]
]


def test_a_timeout_ends_the_work(db, long_run):
    db.execute(GRAPHS)
    for relation in "ring", "dense", "tangle", "chain", "points":
        db.execute(f"SELECT gpugraph.prewarm('{relation}')")

    def working_memory():
        return db.status("memory_used") - db.value("SELECT sum(bytes) FROM gpugraph.resident")

    idle = working_memory()
    for call in CALLS:
        with raises("57014"):
            db.execute(
                f"""SET LOCAL statement_timeout = {1500 if long_run else 150};
                    DO $loop$BEGIN LOOP PERFORM count(*) FROM gpugraph.{call}; END LOOP; END$loop$"""
            )
        # The promised second is checked only where the machine is expected to be quiet.
        wait_until(lambda: working_memory() <= idle, seconds=1 if long_run else 10)
