"""Comparing a graph's answer with plain SQL, and seeing where it came from."""

MISMATCHES = """
    WITH ours AS (SELECT src, dst FROM gpugraph.edges('{0}')),
         plain AS (SELECT src, dst FROM {0} WHERE (src, dst) IS NOT NULL)
    SELECT count(*) FROM ((TABLE ours EXCEPT ALL TABLE plain)
                          UNION ALL (TABLE plain EXCEPT ALL TABLE ours)) different"""


def is_exact(db, relation="g"):
    return db.value(MISMATCHES.format(relation)) == 0


def origin(db, relation="g"):
    """What EXPLAIN says of one read, without the relation's name."""
    details = db.scan_details("SELECT * FROM gpugraph.edges(%s)", relation)
    return details["Inputs"][0].partition(": ")[2]


def assert_exact_and_resident(db, relation="g"):
    assert is_exact(db, relation)
    assert origin(db, relation) == "resident"


def assert_exact_and_private(db, reason, relation="g"):
    assert is_exact(db, relation)
    assert reason in origin(db, relation).partition("not resident: ")[2]


def track(db, relation="g"):
    db.execute("SELECT gpugraph.track(%s)", (relation,))
    assert_exact_and_resident(db, relation)
