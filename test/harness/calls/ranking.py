"""The functions that rank, embed and total."""

# Without a cycle. Small, since one test fails each of a call's allocations in turn, and an
# iteration allocates at every step.
TABLES = """
    CREATE TABLE parts AS SELECT k(a) src, k(b) dst, a + b AS weight, 10 * a + b AS id
      FROM (VALUES (1, 2), (1, 3), (2, 4), (3, 4), (4, 5), (6, 5)) e (a, b);
    CREATE TABLE clique AS SELECT k(a) src, k(b) dst, 2 AS weight
      FROM generate_series(1, 3) a, generate_series(1, 3) b;
"""
CALLS = {
    "personalized_pagerank": "'g', keys(3, 1, NULL, 99), 4, weighted => true, tolerance => 1e-3",
    "eigenvector": "'clique', weighted => true",
    "katz": "'parts', 0.5",
    "hits": "'clique'",
    "closeness": "'g', keys(3, 1, NULL, 99), weighted => true",
    "fastrp": "'parts', 4, weighted => true",
    "propagate": "'g', 'f', iterations => 2",
    "nearest": "'f', 'f', 3, 'cosine', 'g', keys(4, 1, NULL, 99)",
    "roll_up": "'parts', keys(3, 1, NULL, 99)",
    "cost_matrix": "'g', keys(3, 1, NULL, 99), keys(99, 4, 1, NULL), weighted => true",
    "spanning_forest": "'g', weighted => true",
    "bridges": "'parts'",
    "articulation_points": "'parts'",
}
