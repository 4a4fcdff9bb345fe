"""Routes on a grid of streets, on the CPU engine, beside pgRouting."""

from __future__ import annotations

import numpy as np

from data import load
from harness.paths import grid
from measure import Bench, Figure, Figures, benchmark, query_time, timed

SIDE = 500


@benchmark
def routes_beside_pgrouting(bench: Bench) -> Figures:
    with bench.cluster.session("cpu") as session:
        if not session.rows("SELECT 1 FROM pg_available_extensions WHERE name = 'pgrouting'"):
            return
        src, dst = grid(SIDE)
        costs = np.random.default_rng(0).uniform(1, 255, len(src))
        load(session, "streets", id=np.arange(len(src)), source=src, target=dst, cost=costs)
        session.execute(
            """CREATE EXTENSION pgrouting CASCADE; SELECT gpugraph.track('streets');
               CREATE VIEW ways AS SELECT id, source AS src, target AS dst, cost AS weight FROM streets"""
        )

        corner = src.max()
        ours = f"""SELECT node, distance
                   FROM gpugraph.shortest_paths('ways', ARRAY[0], ARRAY[{corner}], true)"""
        theirs = f"SELECT node, agg_cost FROM pgr_dijkstra('TABLE streets', 0, {corner})"
        assert np.allclose(session.rows(ours), session.rows(theirs))
        work = "CPU engine: a weighted route on a resident grid of 1M edges"
        yield Figure(
            work, query_time(session, ours), "ms", "pgr_dijkstra", query_time(session, theirs), 20
        )

        # pgr_ksp searches once for each node of a route, so this trip crosses a tenth of the grid.
        start, goal = 225 * (SIDE + 1), 275 * (SIDE + 1)
        ours = f"""SELECT * FROM gpugraph.match('MATCH p = CHEAPEST 3 ACYCLIC (a WHERE a = $1)
                     -[s:streets COST s.cost]->+(b WHERE b = $2) RETURN cost(p)', {start}, {goal})
                   AS m(cost float8) ORDER BY 1"""
        theirs = f"SELECT agg_cost FROM pgr_ksp('TABLE streets', {start}, {goal}, 3) WHERE edge = -1 ORDER BY 1"
        expected, peer = timed(lambda: session.rows(theirs))
        assert np.allclose(session.rows(ours), expected)
        work = "CPU engine: CHEAPEST 3 ACYCLIC on a grid of 1M edges"
        yield Figure(work, query_time(session, ours), "ms", "pgr_ksp", peer, 5)
