"""Writes are merged into the copies behind a mini-batch: typed, timed, and with mixed key types."""

import copy
import random
from itertools import pairwise

import pytest

from harness.batches import batch_file
from harness.worlds import make_world

TABLES = ["a", "b", "c", "aa", "ab", "cb", "ca", "ab2"]
# A third of the rows go, and with them keys. Those that went the last time come back.
SWAP_ROWS = """
    WITH back AS (DELETE FROM spare_{0} RETURNING *),
         gone AS (DELETE FROM {0} t WHERE abs(hashtext(t::text) % 3) = {1} RETURNING *),
         kept AS (INSERT INTO spare_{0} TABLE gone)
    INSERT INTO {0} TABLE back;
    UPDATE {0} SET time = 8 - time WHERE time % 3 = {1}"""


def read_afresh(db, graph):
    """The same graph over views that cannot stay resident."""
    for table in TABLES:
        db.execute(f"CREATE VIEW now_{table} AS SELECT * FROM {table} WHERE random() < 2")
    graph = copy.deepcopy(graph)
    for members in *graph["nodes"].values(), *graph["edges"].values():
        for member in members.keys() & {"features", "times", "relation"}:
            members[member] = f"now_{members[member]}"
    return graph


def check_a_world(db, writer, rng, is_timed):
    world = make_world(db, rng, is_timed)
    keys, afresh = world.keys, read_afresh(db, world.graph)
    for table in TABLES:
        db.execute(f"CREATE TABLE spare_{table} (LIKE {table}); SELECT gpugraph.track('{table}')")
    options = {"with_keys": True, "random_seed": 1} | ({"times": [7] * 13} if is_timed else {})

    def batches(graph):
        links = batch_file(db, graph, "cb", keys["c"], targets=keys["b"], negatives=1, **options)
        return batch_file(db, graph, "a", keys["a"], **options), links

    def after_writes(session):
        for table in rng.sample(TABLES, 6):
            session.execute(SWAP_ROWS.format(table, rng.randrange(3)))
        builds, merged = db.status("builds"), batches(world.graph)
        assert db.status("builds") == builds
        assert merged == batches(afresh)
        return merged

    seen = [batches(world.graph)]
    for _ in range(2):
        seen.append(after_writes(writer))
        with db.transaction(force_rollback=True):
            assert after_writes(db) != seen[-1]
    assert all(before != after for before, after in pairwise(seen))
    db.execute(f"DROP TABLE {', '.join(f'{table}, spare_{table}' for table in TABLES)} CASCADE")


@pytest.mark.parametrize("is_timed", [False, True])
def test_a_batch_after_a_merge_is_the_batch_after_a_read(db, connect, long_run, is_timed):
    rng, writer = random.Random(is_timed), connect()
    for _ in range(25 if long_run else 2):
        check_a_world(db, writer, rng, is_timed)
