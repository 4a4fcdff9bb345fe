"""One hop through a view that joins, just after a write to either of its tables."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from data import load
from harness.cluster import Session
from live_tables import after_writes
from measure import Bench, Figure, Figures, benchmark, milliseconds, prepared

SCHEMA = """
    ALTER TABLE accounts ADD PRIMARY KEY (id);
    ALTER TABLE payments SET (parallel_workers = 15);
    CREATE INDEX ON accounts (owner); CREATE INDEX ON payments (payer); CREATE INDEX ON payments (payee);
    CREATE VIEW owners_paid AS SELECT a.owner AS src, b.owner AS dst
      FROM payments JOIN accounts a ON a.id = payer JOIN accounts b ON b.id = payee;
    SELECT gpugraph.track('owners_paid')"""
HOP = "SELECT node FROM gpugraph.k_hop('owners_paid', $1, 1)"
PLAIN_HOP = "SELECT unnest($1::bigint[]) UNION SELECT dst FROM owners_paid WHERE src = ANY ($1)"


def values_of(query: Callable[[], Any]) -> list[bytes]:
    rows = query()
    return sorted(rows.get_value(i, 0) for i in range(rows.ntuples))


def load_tables(bench: Bench, session: Session) -> int:
    """Each owner has two accounts. Returns an account that has made about 16 payments."""
    edges = bench.edges
    ids = bench.nodes
    load(session, "accounts", id=ids, owner=np.arange(len(ids)) // 2)
    load(session, "payments", payer=edges.src, payee=edges.dst, amount=edges.weights)
    session.execute(SCHEMA)
    candidates = bench.some_nodes(200).tolist()
    paid = "SELECT count(*) FROM payments WHERE payer = id"
    closest = f"SELECT id FROM unnest(%s::bigint[]) id ORDER BY abs(({paid}) - 16), id LIMIT 1"
    return int(session.value(closest, candidates))


@benchmark
def joined_view(bench: Bench) -> Figures:
    with bench.cluster.session(bench.device) as reader, bench.cluster.connect() as writer:
        account = load_tables(bench, reader)
        owner = reader.value("SELECT owner FROM accounts WHERE id = %s", account)
        cold = milliseconds(lambda: reader.execute("SELECT gpugraph.prewarm('owners_paid')"))
        hop, plain = (prepared(reader, sql, np.array([owner])) for sql in (HOP, PLAIN_HOP))
        builds, owners = reader.status("builds"), itertools.cycle([0, owner])

        def pay() -> None:
            writer.execute(f"INSERT INTO payments VALUES ({account}, {account}, 1)")

        def change_owner() -> None:
            writer.execute(f"UPDATE accounts SET owner = {next(owners)} WHERE id = {account}")

        work = "One hop through a view of three joined tables"
        unwritten = after_writes(hop, lambda: None)
        yield Figure(work, unwritten, "ms", "indexed SQL", after_writes(plain, lambda: None))
        for what, write in ("an account's new owner", change_owner), ("a new payment", pay):
            ours = after_writes(hop, write)
            assert values_of(hop) == values_of(plain)
            yield Figure(f"{work}, after {what}", ours, "ms", "a read", cold, at_most=3)
        assert reader.status("builds") == builds
        reader.execute(
            "SELECT gpugraph.evict('owners_paid'); DROP TABLE accounts, payments CASCADE"
        )
