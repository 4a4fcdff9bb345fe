"""Comparing a graph's answer with plain SQL, and seeing where it came from."""

from dataclasses import dataclass

# Edges with their weights and ids, nodes with their degrees, and edges as the inward form has them.
MISMATCHES = """
    WITH every_row AS (
           SELECT src, dst, CASE WHEN j ? 'weight' THEN (j ->> 'weight')::float8 ELSE 1 END weight,
                  (j ->> 'id')::int8 id FROM {0} r, to_jsonb(r) j),
         plain AS (SELECT * FROM every_row WHERE (src, dst) IS NOT NULL),
         plain_nodes AS (
           SELECT node, count(*) FILTER (WHERE is_out) outward, count(*) FILTER (WHERE is_in) inward
           FROM every_row, LATERAL (VALUES (src, dst IS NOT NULL, false), (dst, false, src IS NOT NULL))
                ends (node, is_out, is_in) WHERE node IS NOT NULL GROUP BY node)
    SELECT count(*) FROM (
      SELECT FROM (
        SELECT 'edge', src, dst, weight, id, 1 FROM {1}.edges('{0}')
        UNION ALL SELECT 'inward', src, dst, weight, id, 1
          FROM {1}.sample('{0}', ARRAY(SELECT node FROM plain_nodes), ARRAY[-1], 'in')
        UNION ALL SELECT 'node', node, NULL, out_degree, in_degree, 1 FROM {1}.nodes('{0}')
        UNION ALL SELECT form, plain.*, -1 FROM plain, unnest(ARRAY['edge', 'inward']) form
        UNION ALL SELECT 'node', node, NULL, outward, inward, -1 FROM plain_nodes
      ) both_sides (form, a, b, c, d, side) GROUP BY form, a, b, c, d HAVING sum(side) <> 0) different"""


def is_exact(db, relation="g", schema="gpugraph"):
    return db.value(MISMATCHES.format(relation, schema)) == 0


# The same for calls that the small executor serves, and that therefore leave changes pending.
SMALL_MISMATCHES = """
    WITH every_row AS (SELECT src, dst FROM {0}),
         plain AS (SELECT * FROM every_row WHERE (src, dst) IS NOT NULL),
         numbered AS (SELECT node, rank() OVER (ORDER BY node) - 1 idx
                      FROM (SELECT src FROM every_row UNION SELECT dst FROM every_row) ends (node)
                      WHERE node IS NOT NULL),
         listed AS (SELECT ARRAY(SELECT generate_series({1} - 20, {1} + 20))::bigint[] keys)
    SELECT count(*) FROM (
      SELECT FROM (
        SELECT 'edge', src, dst, 1 FROM listed, gpugraph.subgraph('{0}', keys)
        UNION ALL SELECT 'edge', src, dst, -1 FROM listed, plain WHERE ARRAY[src, dst]::bigint[] <@ keys
        UNION ALL SELECT 'inward', node, 0, 1 FROM gpugraph.k_hop('{0}', ARRAY[{1}], 1, 'in') WHERE hop = 1
        UNION ALL SELECT DISTINCT 'inward', src, 0, -1 FROM plain WHERE dst = {1} AND src <> dst
        UNION ALL SELECT 'number', key, idx, 1 FROM listed, gpugraph.remap('{0}', keys) WHERE idx >= 0
        UNION ALL SELECT 'number', node, idx, -1 FROM listed, numbered WHERE node = ANY (keys)
      ) both_sides (form, a, b, side) GROUP BY form, a, b HAVING sum(side) <> 0) different"""


def is_exact_near(db, node, relation="g"):
    return db.value(SMALL_MISMATCHES.format(relation, node)) == 0


@dataclass(frozen=True)
class Origin:
    """The fields that EXPLAIN has for an input."""

    way: str
    is_resident: bool
    has_own_writes: bool = False
    merged_rows: int | None = None
    workers: int | None = None
    reason: str = ""


HIT = Origin("copy", is_resident=True)


def origins(db, sql, *parameters):
    """Of each input of the query's first call."""
    return [
        Origin(
            fields["Origin"],
            *(fields.get(name, False) for name in ("Resident", "Own Writes")),
            *(fields.get(name) for name in ("Merged Rows", "Workers")),
            fields.get("Reason", ""),
        )
        for fields in db.scan_details(sql, *parameters)["Inputs"]
    ]


def origin(db, relation="g", schema="gpugraph"):
    """Calls a function of the relation, and returns where its rows came from."""
    return origins(db, f"SELECT * FROM {schema}.edges(%s)", relation)[0]


def assert_exact_and_resident(db, relation="g"):
    assert is_exact(db, relation)
    assert origin(db, relation) == HIT


def assert_merges(db, rows, relation="g", schema="gpugraph"):
    """The next call merges that many rows, or with None any number, and reads nothing."""
    builds, said = db.status("builds"), origin(db, relation, schema)
    assert said.way == "copy" and said.is_resident and said.merged_rows is not None, said
    assert rows in (None, said.merged_rows)
    assert is_exact(db, relation, schema)
    assert db.status("builds") == builds


def assert_reads_again(db, reason, relation="g"):
    said = origin(db, relation)
    assert said.way != "copy" and said.is_resident and reason in said.reason, said
    assert_exact_and_resident(db, relation)


def assert_exact_and_private(db, reason, relation="g"):
    assert is_exact(db, relation)
    said = origin(db, relation)
    assert not said.is_resident and reason in said.reason, said


def track(db, relation="g"):
    db.execute("SELECT gpugraph.track(%s)", (relation,))
    assert_exact_and_resident(db, relation)


def conditions(db, relation="g", schema="gpugraph"):
    """Calls a function of the relation. Maps each condition to why the device did not test it."""
    (fields,) = db.scan_details(f"SELECT * FROM {schema}.edges(%s)", relation)["Inputs"]
    return {each["Expression"]: each.get("Reason") for each in fields.get("Conditions", [])}
