"""Each of the functions on paths stops when its statement does, and frees its memory."""

from harness.checks import raises
from harness.cluster import wait_until

GRAPHS = """
    CREATE MATERIALIZED VIEW ring AS
      SELECT i src, (i + 1) % 100000 dst, 1.5::float8 weight FROM generate_series(0, 99999) i;
    CREATE MATERIALIZED VIEW dense AS
      SELECT 2 * i src, 2 * j + 1 dst FROM generate_series(0, 399) i, generate_series(0, 399) j;
    CREATE MATERIALIZED VIEW tangle AS
      SELECT i % 30000 src, abs(hashint4(i) % 30000) dst FROM generate_series(1, 120000) i"""
MANY = "ARRAY(SELECT generate_series(0, 29999))"
# Each would run for many seconds on a GPU.
CALLS = [
    f"distances('ring', {MANY}, per_start => true)",
    f"distances('ring', {MANY}, weighted => true, per_start => true)",
    f"shortest_paths('ring', {MANY}, array_fill(99999, ARRAY[30000]))",
    f"cycles('tangle', {MANY}, 12, 500)",
    f"cost_matrix('ring', {MANY}, ARRAY[99999], true)",
    "closeness('ring')",
    "random_walks('dense', ARRAY[1], 100000, 'both', p => 1e99, q => 1e50)",
]


def test_a_timeout_ends_the_work(db):
    db.execute(GRAPHS)
    for graph in "ring", "dense", "tangle":
        db.execute(f"SELECT gpugraph.prewarm('{graph}')")

    def working_memory():
        return db.status("memory_used") - db.value("SELECT sum(bytes) FROM gpugraph.resident")

    idle = working_memory()
    for call in CALLS:
        with raises("57014"):
            db.execute(f"SET LOCAL statement_timeout = 150; SELECT count(*) FROM gpugraph.{call}")
        wait_until(lambda: working_memory() <= idle, seconds=10)
