"""Runs the scripts in examples/ through psql, and checks what they find."""

import itertools
import json
from datetime import datetime, timedelta

import networkx as nx
import pytest

from harness.cluster import ROOT

RINGS = {ring: {9000 + 10 * ring + seat for seat in range(8)} for ring in range(1, 7)}


@pytest.fixture
def run_example(cluster, device):
    """Returns the script's lines of output, then the rows of each of the tables that it made."""

    def run(name, *tables):
        script = (ROOT / "examples" / name).read_text()
        script += "".join(f"SELECT jsonb_agg(t) FROM {table} t;\n" for table in tables)
        lines = cluster.psql(script, device=device).splitlines()
        return lines[: -len(tables)], *map(json.loads, lines[-len(tables) :])

    return run


def test_fraud_features(run_example, cluster):
    printed, rows, payments = run_example("fraud_features.sql", "fraud_features", "payments")
    cluster.psql("DROP SCHEMA fraud_example CASCADE")
    features = {row["customer_no"]: row for row in rows}
    members = set().union(*RINGS.values())
    flagged = {account for account, row in features.items() if row["flagged"]}
    assert len(rows) == len(features) == 2048

    def highest(feature, count, among):
        return set(sorted(among, key=lambda account: -features[account][feature])[:count])

    accomplices = members - RINGS[6] - flagged
    assert highest("flagged_pagerank", 30, features.keys() - flagged) == accomplices
    assert highest("neighbour_risk", 30, features.keys() - flagged) == accomplices
    assert highest("triangles", 48, features) == members
    assert {n for n, row in features.items() if row["component_size"] == 8} == RINGS[5] | RINGS[6]
    assert all(row["linked_accounts"] == 7 * (n in members) for n, row in features.items())

    number_of = {row["account_id"]: row["customer_no"] for row in rows}
    ends = [{number_of.get(p["from_account"]), number_of[p["to_account"]]} for p in payments]
    own = [(pair, p["amount"]) for pair, p in zip(ends, payments) if 9011 in pair]
    risky = sum(amount for pair, amount in own if pair & flagged)
    total = sum(amount for _, amount in own)
    assert features[9011]["neighbour_risk"] == pytest.approx(risky / total, rel=1e-5)

    assert {int(line.split("|")[0]) for line in printed[1:11]} < accomplices
    assert printed[12:14] == ["9050|8|2|0.80", "9060|8|0|0.80"]
    assert printed[15:] == ["9999|900.00|2|1|f", "9065|700.00||0|t"]


def test_recommendations(run_example):
    printed, recalls, bought, held_out, recommended = run_example(
        "recommendations.sql", "recalls", "bought", "held_out", "recommendations"
    )
    known = {(row["src"], row["dst"]) for row in bought}
    wanted = {(row["customer"], row["product"]) for row in held_out}
    recall = {row["method"]: row["recall"] for row in recalls}
    assert len(printed) >= len(recall) == 3 and not known & wanted
    for method in recall:
        pairs = {(r["customer"], r["product"]) for r in recommended if r["method"] == method}
        assert len(pairs) == 10 * len({customer for customer, _ in wanted}) and not pairs & known
        assert recall[method] == pytest.approx(len(pairs & wanted) / len(wanted), abs=1e-3)
    assert min(recall["personalized_pagerank"], recall["fastrp"]) > 4 * recall["best_sellers"] > 0


def test_link_prediction(run_example):
    printed, rates, past, held_out, recommended = run_example(
        "link_prediction.sql", "hit_rates", "past", "held_out", "recommendations"
    )
    known = {frozenset((row["src"], row["dst"])) for row in past}
    future = {(row["src"], row["dst"]) for row in held_out}
    assert len(future) > 2000
    assert not known & set(map(frozenset, future))

    assert len(rates) == len(printed) == 4
    for rate in rates:
        pairs = {(row["src"], row["dst"]) for row in recommended if row["method"] == rate["method"]}
        assert rate["hit_rate"] == pytest.approx(len(pairs & future) / len(future), abs=5e-4)
        if rate["method"] == "most_popular":
            assert rate["hit_rate"] < 0.02
        else:
            assert rate["hit_rate"] > 0.35
            assert not known & set(map(frozenset, pairs))


def test_routing(run_example):
    printed, ways, trip, served, times, alternatives, (detour,) = run_example(
        "routing.sql", "ways", "trip", "served", "travel_times", "alternatives", "detour"
    )
    town = nx.DiGraph()
    for way in ways:
        ends = way["source"], way["target"]
        for (a, b), cost in (ends, way["cost"]), (ends[::-1], way["reverse_cost"]):
            if cost >= 0:
                town.add_edge(a, b, weight=cost, id=way["id"])
    assert len(ways) < town.number_of_edges() < 1.9 * len(ways)

    seconds, path = nx.single_source_dijkstra(town, 41, 1558)
    streets = [town.edges[pair] for pair in zip(path, path[1:])]
    assert [row["node"] for row in trip] == path
    assert [row["edge"] for row in trip] == [street["id"] for street in streets] + [-1]
    assert [row["cost"] for row in trip] == pytest.approx([s["weight"] for s in streets] + [0])
    assert printed[0] == f"{len(streets)}|{round(seconds / 60)}"

    depots = [410, 430, 1220]
    distances, paths = nx.multi_source_dijkstra(town, depots, cutoff=600)
    assert {row["node"]: row["seconds"] for row in served} == pytest.approx(distances)
    assert all(row["depot"] == paths[row["node"]][0] for row in served)
    assert {(row["start_vid"], row["end_vid"]): row["agg_cost"] for row in times} == pytest.approx(
        {(a, b): nx.dijkstra_path_length(town, a, b) for a in depots for b in depots if a != b}
    )

    quickest = itertools.islice(nx.shortest_simple_paths(town, 41, 1558, "weight"), 3)
    assert sorted(row["nodes"] for row in alternatives) == sorted(quickest)
    town.remove_edges_from([path[9:11], path[10:8:-1]])
    assert detour["nodes"] == nx.dijkstra_path(town, 41, 1558) != path


def test_laundering(run_example):
    _, accounts, transfers, chains, cycles, features, models = run_example(
        "laundering.sql", "accounts", "transfers", "chains", "cycles", "features", "models"
    )
    precision = {row["uses_graph"]: row["average_precision"] for row in models}
    assert precision[True] > 0.6 and precision[False] < 0.1, precision
    rings = [[t["id"] for t in transfers if t["ring"] == ring] for ring in range(1, 41)]
    assert sorted(row["payments"] for row in cycles) == sorted(map(sorted, rings))

    closing = {row["id"] for row in features if row["cycles_closed"]}
    assert {max(ring) for ring in rings} <= closing and len(closing) < 50
    assert len(features) == len(transfers)
    for row in features[::500]:
        payment = next(t for t in transfers if t["id"] == row["id"])
        day_before = datetime.fromisoformat(payment["at"]) - timedelta(days=1)
        known = [t for t in transfers if day_before.isoformat() <= t["at"] < payment["at"]]
        received = [t for t in known if t["dst"] == payment["src"]]
        assert row["fan_in"] == len({t["src"] for t in received})
        assert row["fan_out"] == len({t["dst"] for t in known if t["src"] == payment["src"]})
        assert row["received"] == pytest.approx(sum(t["amount"] for t in received))
        amounts = [t["amount"] / payment["amount"] for t in received]
        assert row["passed_on"] == sum(1 <= share <= 1 / 0.9 for share in amounts)

    offshore = {row["id"] for row in accounts if row["is_offshore"]}
    start = next(row["id"] for row in accounts if row["number"] == 45)
    paid = nx.MultiDiGraph(
        (t["src"], t["dst"], t["id"], t) for t in transfers if t["at"] < "2025-03-31"
    )

    def chains_from(account, ids):
        if ids and account in offshore:
            yield ids
        for _, payee, id in paid.out_edges(account, keys=True) if len(ids) < 4 else []:
            if not ids or id > ids[-1]:
                yield from chains_from(payee, [*ids, id])

    assert sorted(row["payments"] for row in chains) == sorted(chains_from(start, [])) != []


def test_knowledge_graph(cluster, device):
    script = (ROOT / "examples" / "knowledge_graph.sql").read_text()
    firsts = [line.split("|")[0] for line in cluster.psql(script, device=device).splitlines()]
    assert firsts == [
        *["aspirin", "ibuprofen", "warfarin", "aspirin"],
        "{warfarin,anticoagulant,medicine,NSAID,ibuprofen,COX-2,inflammation}",
        *["aspirin", "compound 7", "ibuprofen", "warfarin"],
        '{warfarin,anticoagulant,"compound 7",COX-2,inflammation}',
    ]


def test_the_fraud_example_scores_by_merging(cluster, device):
    script = (ROOT / "examples" / "fraud_features.sql").read_text()
    features, scoring = script.split("\n-- 4. ")
    with cluster.connect(device) as db:
        cluster.psql(features, device=device)
        builds = db.status("builds")
        printed = cluster.psql(f"SET search_path = fraud_example; -- {scoring}", device=device)
        read = db.status("builds") - builds
        db.execute("DROP SCHEMA fraud_example CASCADE")
    assert (read, printed.splitlines()[1]) == (0, "9999|900.00|2|1|f")
