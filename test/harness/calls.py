"""One call of each operator, and the relations that they read."""

TABLES = """
    CREATE TABLE g AS SELECT i % 23 src, nullif(i * i % 19, 7) dst, i % 4 weight, i id
      FROM generate_series(1, 300) i;
    CREATE TABLE m AS SELECT i AS key, -i AS idx FROM generate_series(1, 20) i;
    CREATE TABLE v AS SELECT i node, i / 2.0 AS value FROM generate_series(1, 20) i;
    CREATE TABLE f AS SELECT i node, ARRAY[i, 1, -i]::real[] features FROM generate_series(1, 20) i;
"""
LIST = "ARRAY[3, 1, NULL, 4, 1, 99]"
TENSOR = "ARRAY[[1, 2], [1, 2], [0, 5]], ARRAY[1, 2, 3]"
CALLS = {
    "renumber": "'m'",
    "array_renumber": LIST,
    "remap": f"'m', {LIST}",
    "array_remap": f"{LIST}, {LIST}, true",
    "lookup": f"'v', {LIST}",
    "reverse_lookup": f"'m', {LIST}",
    "count_keys": "'g', 3",
    "array_count_keys": LIST,
    "nodes": "'g'",
    "edges": "'g'",
    "subgraph": f"'g', {LIST}",
    "bipartite_subgraph": f"'g', {LIST}, ARRAY[4, 9]",
    "array_subgraph": f"{LIST}, {LIST}, {LIST}",
    "csr": "'g'",
    "subgraph_csr": f"'g', {LIST}",
    "k_hop": f"'g', {LIST}, 2, 'both'",
    "sample": f"'g', {LIST}, ARRAY[2, 2], weighted => true, random_seed => 1",
    "sample_batch": f"'g', {LIST}, ARRAY[2, 2], random_seed => 1",
    "sparse_coalesce": "'g'",
    "sparse_mul": "'g', 'g'",
    "sparse_mask": "'g', 'g'",
    "sparse_add": "'g', 'g'",
    "spgemm": "'g', 'g'",
    "spmv": "'g', 'v'",
    "spmm": "'g', 'f', 'in', 'mean', 2, 'float16'",
    "spmm64": "'g', 'f', 'both', 'max'",
    "sddmm": "'g', 'f', 'f'",
    "array_sparse_coalesce": TENSOR,
    "array_sparse_mul": f"{TENSOR}, {TENSOR}",
    "array_sparse_add": f"{TENSOR}, {TENSOR}",
    "array_sparse_mask": f"{TENSOR}, ARRAY[[1, 2]]",
    "similarity": f"'g', {LIST}, {LIST}",
    "similar_nodes": f"'g', {LIST}",
    "triangles": "'g'",
    "components": "'g'",
    "pagerank": f"'g', weighted => true, personalize => {LIST}",
}
QUERIES = {name: f"SELECT * FROM gpugraph.{name}({arguments})" for name, arguments in CALLS.items()}

# Runs until it is cancelled.
ENDLESS = (
    "SELECT count(*) FROM gpugraph.pagerank('g', tolerance => 0, max_iterations => 2000000000)"
)


def make_large_graph(db, name="large", edges=300000):
    db.execute(
        f"""CREATE TABLE {name} AS SELECT i % 20011 src, i * 7 % 19997 dst
            FROM generate_series(1, {edges}::int8) i"""
    )
