"""Damaged bytes in the log or in a column of keys give an error or a fresh read, never a crash."""

import random
import struct
from collections import Counter

import numpy as np
import psycopg
import pytest

from harness.checks import raises
from harness.cluster import Cluster, wait_until
from harness.engine import Client, Engine, EngineError
from harness.freshness import assert_exact_and_resident, track

SALT_BYTES, HEADER_BYTES = 8, 12
# The columns, the row of a number i, and a call that shows all of them.
RELATIONS = [
    ("src int8, dst int2, weight float8, id int", "i, nullif(i, 3), i, i", "gpugraph.edges('t')"),
    ("src uuid, dst uuid", "md5(i::text)::uuid, md5('')::uuid", "gpugraph_uuid.edges('t')"),
    ("src text, dst varchar", "repeat('é', i % 20), nullif(i, 3)", "gpugraph_text.edges('t')"),
    ("key text, idx int", "i, -i", "gpugraph_text.renumber('t')"),
]
# Whatever reads a numeric or an array trusts its inside, so only the checksum guards these.
STRUCTURED = [
    ("src numeric, dst int, weight numeric", "i, 1, i / 3.0", "gpugraph.edges('t')"),
    ("node int, features real[]", "i, ARRAY[i, 1]", "gpugraph.gather('t', ARRAY[1, 2, 3, 11, 12])"),
]


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 9])):
        at, how = rng.randrange(len(data) + 1), rng.random()
        if how < 0.5 and at < len(data):
            data[at] ^= 1 << rng.randrange(8)
        elif how < 0.8:
            data[at : at + 4] = rng.choice([bytes(4), b"\xff" * 4, rng.randbytes(4)])
        elif how < 0.9:
            data[at:at] = rng.randbytes(rng.randint(1, 9))
        else:
            del data[at:]
    return bytes(data)


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return struct.pack("=I", crc ^ 0xFFFFFFFF)


@pytest.fixture(scope="module")
def server(device):
    with Cluster() as cluster, cluster.session(device) as db:
        db.execute(
            """CREATE CAST (gpugraph.logged_rows AS bytea) WITHOUT FUNCTION;
               CREATE CAST (bytea AS gpugraph.logged_rows) WITHOUT FUNCTION"""
        )
        yield db


def edit_last_payload(db, edit, part=0):
    """The log is a table for the length of a transaction."""
    place, payload = db.row(
        f"""SELECT ctid, payload::bytea FROM gpugraph.writes
            WHERE relation = 't'::regclass AND part = {part} ORDER BY transaction DESC LIMIT 1"""
    )
    kind = "UPDATE pg_class SET relkind = '{}', relhasrules = {} WHERE oid = 'gpugraph.writes'::regclass"
    db.execute(
        f"""{kind.format("r", False)};
            UPDATE gpugraph.writes SET payload = '\\x{edit(payload).hex()}'::bytea::gpugraph.logged_rows
              WHERE ctid = '{place}';
            {kind.format("m", True)}"""
    )


def damage_commits(db, relation, edit, rounds):
    """Each time, yields a query whose resident copy is one damaged entry behind."""
    columns, row, call = relation
    fill = f"INSERT INTO t SELECT {row} FROM generate_series"
    query = f"SELECT md5(array_agg(x)::text) FROM {call} x"
    db.table("t", columns)
    db.execute("SELECT gpugraph.track('t')")
    for _ in range(rounds):
        db.execute(f"DELETE FROM t; {fill}(1, 5) i; SELECT gpugraph.evict('t')")
        db.execute(query)
        db.execute(f"DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t); {fill}(11, 12) i")
        edit_last_payload(db, edit)
        yield query


def test_a_damaged_entry_gives_way_to_a_read(server, long_run):
    db, rng = server, random.Random(0)

    def edit(payload):
        while (result := damaged(rng, payload))[SALT_BYTES:] == payload[SALT_BYTES:]:
            pass
        return result

    for relation in RELATIONS + STRUCTURED:
        for query in damage_commits(db, relation, edit, 300 if long_run else 8):
            builds, answer = db.status("builds"), db.value(query)
            assert db.status("builds") == builds + 1
            db.execute("SELECT gpugraph.evict('t')")
            assert db.value(query) == answer


def test_nonsense_with_the_right_checksum_crashes_nothing(server, long_run, report):
    db, rng, outcomes = server, random.Random(0), Counter()
    pid = db.status("pid")

    def edit(payload):
        rows = damaged(rng, payload[HEADER_BYTES:])
        return payload[:SALT_BYTES] + crc32c(rows) + rows

    for relation in RELATIONS:
        for query in damage_commits(db, relation, edit, 2000 if long_run else 30):
            builds = db.status("builds")
            try:
                db.execute(query)
                outcomes["read" if db.status("builds") > builds else "merged"] += 1
            except psycopg.DataError:
                outcomes["refused"] += 1
    assert outcomes["read"] > 0 < outcomes["merged"] and db.status("pid") == pid
    report(f"fuzzed log entries: {dict(outcomes)}")


def test_a_damaged_summary_is_reported_with_its_remedy(server):
    db = server
    db.table("t", "src int, dst int", [(1, 2)])
    track(db, "t")

    def is_summarized():
        db.execute("DO $$BEGIN FOR i IN 1..300 LOOP UPDATE t SET dst = i; COMMIT; END LOOP; END$$")
        return db.rows("SELECT FROM gpugraph.writes WHERE relation = 't'::regclass AND part < 0")

    wait_until(is_summarized)
    # A later summary would hide this one, so the lock keeps the compactor out.
    with db.transaction():
        db.execute("REINDEX TABLE gpugraph.writes")
        edit_last_payload(db, lambda payload: payload[:-1] + b"\x7f", part=-1)
    with raises("XX001", "REFRESH MATERIALIZED VIEW gpugraph.writes"):
        db.execute("SELECT gpugraph.edges('t')")
    db.execute("REFRESH MATERIALIZED VIEW gpugraph.writes")
    assert_exact_and_resident(db, "t")


class DamagingClient(Client):
    """Now and then flips a bit in the spans, the words or the NULL flags that it has written."""

    rng = None

    def write(self, array, column, placement):
        super().write(array, column, placement)
        values = len(array) * (4 if array.dtype == object else 16)
        start, size = self.rng.choice(list(zip(placement, [values, 8 * column.words, len(array)])))
        if size > 0 and self.rng.random() < 0.3:
            self.buffer[start + self.rng.randrange(size)] ^= 1 << self.rng.randrange(8)


@pytest.mark.parametrize("key_type", ["uuid", "text"])
def test_damaged_columns_of_keys_never_end_the_engine(device, key_type, long_run, report):
    rng, outcomes = random.Random(0), Counter()
    DamagingClient.rng = rng
    if key_type == "uuid":
        keys = np.array([bytes([i]).rjust(16, b"\0") for i in range(9)], "V16")
    else:
        keys = np.array([b"", b"\1", b"12345678", b"12345678\1", b"x" * 8000, b"x" * 7999], object)

    def column(count):
        chosen = keys[rng.choices(range(len(keys)), k=count)]
        return np.ma.MaskedArray(chosen, [rng.random() < 0.2 for _ in range(count)])

    def build_merge_and_query(client):
        src, dst = column(8), column(8)
        base = client.build("graph", src, dst, None, None)
        changes = (np.ma.concatenate([end[:2], column(3)]) for end in (src, dst))
        graph = client.merge("graph", base, 2, *changes, None, None)
        client.call("nodes", 1, graph=graph).columns()
        client.call("subgraph", 3, graph=graph, nodes=column(5)).columns()

    with Engine(device) as engine:
        observer = engine.connect()
        for _ in range(5000 if long_run else 150):
            client = DamagingClient(engine.address)
            try:
                build_merge_and_query(client)
                outcomes["answers"] += 1
            except EngineError as error:
                outcomes[error.args[0]] += 1
            except AssertionError as error:
                assert "hung up" in str(error)
                outcomes["hung up on"] += 1
            client.socket.close()
        wait_until(lambda: observer.status().memory_used == 0)
    assert outcomes["answers"] > 0 and (outcomes["hung up on"] > 0) == (key_type == "text")
    report(f"fuzzed {key_type} columns: {dict(outcomes)}")
