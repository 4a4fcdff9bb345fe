"""Graphs as NetworkX and NumPy take them, for the tests of ranking, embedding and totals."""

import networkx as nx
import numpy as np

from harness.graphs import edges_of, nodes_of

DIRECTIONS = ["out", "in", "both"]


def steps(rows, direction="out", weighted=False):
    """Each edge as (from, to, weight), once for each way that it can be followed."""
    edges = [(a, b, weight if weighted else 1) for a, b, weight, _ in edges_of(rows)]
    backwards = [(b, a, weight) for a, b, weight in edges if direction == "in" or a != b]
    return {"out": edges, "in": backwards, "both": edges + backwards}[direction]


def multigraph(rows, direction="out", weighted=False, also=()):
    graph = nx.MultiDiGraph()
    graph.add_nodes_from([*nodes_of(rows), *also])
    graph.add_weighted_edges_from(steps(rows, direction, weighted))
    return graph


def dense_matrix(rows, direction="out", weighted=False):
    places = {node: i for i, node in enumerate(nodes_of(rows))}
    matrix = np.zeros((len(places), len(places)))
    for a, b, weight in steps(rows, direction, weighted):
        matrix[places[a], places[b]] += weight
    return matrix


def distinct(keys):
    return [key for key in dict.fromkeys(keys) if key is not None]


def plain(pairs, weight=1.0):
    return [(a, b, weight, i) for i, (a, b) in enumerate(pairs)]


def both_ways(pairs):
    return [*pairs, *((b, a) for a, b in pairs)]


def grid(side):
    nodes = range(side * side)
    across = [(i, i + 1) for i in nodes if (i + 1) % side]
    return across + [(i, i + side) for i in nodes[:-side]]
