"""Settings and roles that change within one statement: each call sees what a plain scan would."""

import pytest

from harness.plans import plan

TENANT = "current_setting('app.t')::int"
INVOKER = "CREATE VIEW g WITH (security_invoker) AS SELECT src, dst FROM t"
SET_TENANT = "set_config('app.t', i::text, true)"

# How a relation comes to show one tenant's rows, and the expression that chooses tenant i.
CHOICES = {
    "policy": (f"CREATE POLICY p ON t USING (tenant = {TENANT}); {INVOKER}", SET_TENANT),
    "membership": (
        f"""CREATE POLICY p ON t USING (tenant IN (SELECT n FROM tenants WHERE n = {TENANT}));
            {INVOKER}""",
        SET_TENANT,
    ),
    "function of the row": (
        f"""CREATE FUNCTION may_see(n int) RETURNS bool STABLE LANGUAGE plpgsql AS
              $$BEGIN RETURN n = {TENANT}; END$$;
            CREATE POLICY p ON t USING (may_see(tenant)); {INVOKER}""",
        SET_TENANT,
    ),
    "view with a limit": (
        f"CREATE VIEW g AS SELECT src, dst FROM t WHERE tenant = {TENANT} LIMIT 99",
        SET_TENANT,
    ),
    "time zone": (
        """CREATE VIEW g AS SELECT src, dst FROM t
           WHERE extract(hour FROM to_timestamp(-3600 * tenant)) = 0""",
        "set_config('TimeZone', 'Etc/GMT-' || i, true)",
    ),
    "search path": (
        """CREATE FUNCTION may_see(n int) RETURNS bool STABLE LANGUAGE plpgsql AS
             $$BEGIN RETURN current_setting('search_path') LIKE '%s' || n; END$$;
           CREATE VIEW g AS SELECT src, dst FROM t WHERE may_see(tenant)""",
        "set_config('search_path', current_schema || ', s' || i, true)",
    ),
    "role": (
        f"CREATE POLICY p ON t USING (current_user = '@role_' || tenant); {INVOKER}",
        "set_config('role', '@role_' || i, true)",
    ),
    "state outside the settings": (
        f"""CREATE SEQUENCE chosen; GRANT ALL ON chosen TO PUBLIC;
            CREATE FUNCTION tenant() RETURNS int STABLE LANGUAGE plpgsql AS
              $$BEGIN RETURN last_value FROM chosen; END$$;
            CREATE POLICY p ON t USING (tenant = tenant()); {INVOKER}""",
        "setval('chosen', i)::text",
    ),
    "table that a volatile function reads": (
        f"""CREATE TABLE chosen AS SELECT 0 n; GRANT ALL ON chosen TO PUBLIC;
            CREATE FUNCTION choose(int) RETURNS text LANGUAGE sql AS
              'UPDATE chosen SET n = $1 RETURNING n::text';
            CREATE FUNCTION tenant() RETURNS int LANGUAGE sql AS 'TABLE chosen';
            CREATE POLICY p ON t USING (tenant = tenant()); {INVOKER}""",
        "choose(i)",
    ),
}

# Each gives the ends of the edges from node 0. Its reference to `s` makes it wait for the choice.
CALLS = [
    "SELECT array_agg(node) FROM gpugraph.k_hop('g', ARRAY[0 * length(s)], 1) WHERE hop = 1",
    "SELECT array_agg(dst) FROM gpugraph.edges('g') WHERE s IS NOT NULL",
    "SELECT array_agg(dst) FROM gpugraph.edges('g') e WHERE s || e::text IS NOT NULL",
    "SELECT array_agg(dst) FROM gpugraph.sample('g', '{0}', '{-1}', 'out') WHERE s IS NOT NULL",
    "SELECT (gpugraph.reverse_lookup('g', ARRAY[0 * length(s), 1, 2]))[2:]",
]
PLAIN = "SELECT array_agg(dst::bigint ORDER BY dst) FROM g WHERE s IS NOT NULL"
IN_TURN = [1, 2, 3, 3, 1, 2]
EXPECTED = [([10 * i, 10 * i + 1],) * 2 for i in IN_TURN]


def prepare(db, role, choice, is_tracked):
    """Returns a subquery that chooses the tenants in turn, with a column `s`."""
    definition, chooser = (each.replace("@role", role) for each in CHOICES[choice])
    db.execute(
        f"""CREATE TABLE tenants AS SELECT generate_series(1, 3) n;
            CREATE TABLE t AS SELECT n tenant, 0 src, 10 * n + i dst
              FROM tenants, generate_series(0, 1) i;
            ALTER TABLE t ENABLE ROW LEVEL SECURITY; {definition};
            GRANT SELECT ON tenants, t, g TO PUBLIC;
            CREATE ROLE {role}_1 ROLE {role}; CREATE ROLE {role}_2 ROLE {role};
            CREATE ROLE {role}_3 ROLE {role}"""
    )
    if is_tracked:
        db.execute("SELECT gpugraph.track('t')")
    return f"(SELECT {chooser} s FROM unnest(ARRAY{IN_TURN}) i OFFSET 0) chooser"


def warm_session(connect, role):
    """The statement that loads the library keeps nothing, and so could show no fault."""
    session = connect(role)
    session.execute("SELECT gpugraph.status(); SET app.t = 0")
    return session


@pytest.mark.parametrize("mode", ["untracked", "tracked", "serializable"])
@pytest.mark.parametrize("choice", CHOICES)
def test_each_tenant_gets_its_own_rows(db, connect, role, choice, mode):
    chooser = prepare(db, role, choice, mode != "untracked")
    user = warm_session(connect, role)
    if mode == "serializable":
        user.execute("SET default_transaction_isolation = serializable")
    # A plain scan hashes a policy's subquery once, so there only a new statement is an oracle.
    db.execute(
        f"""CREATE FUNCTION plain(s text) RETURNS bigint[] STABLE LANGUAGE plpgsql AS
              $$BEGIN RETURN ({PLAIN}); END$$"""
    )
    plain = "plain(s)" if choice == "membership" else PLAIN
    for call in CALLS:
        assert user.rows(f"SELECT ({call}), ({plain}) FROM {chooser}") == EXPECTED, call
        lateral = f"SELECT a.*, ({plain}) FROM {chooser}, LATERAL ({call} OFFSET 0) a"
        assert user.rows(lateral) == EXPECTED, call


@pytest.mark.parametrize("is_tracked", [False, True])
def test_equal_arguments_are_not_memoized_across_tenants(db, connect, role, is_tracked):
    prepare(db, role, "policy", is_tracked)
    db.execute(
        """CREATE TABLE asks AS SELECT 1 + n % 3 i, 0 node FROM generate_series(1, 300) n;
           GRANT SELECT ON asks TO PUBLIC; ANALYZE asks"""
    )
    user = warm_session(connect, role)
    query = """SELECT count(*) FILTER (WHERE h.node / 10 = i)
               FROM asks a, gpugraph.k_hop('g', ARRAY[a.node], 1) h"""
    assert "Memoize" in plan(user, query)
    assert user.value(f"{query} WHERE {SET_TENANT} IS NOT NULL") == 600


def test_a_sampler_is_not_memoized(db):
    db.execute(
        """CREATE TABLE g AS SELECT 0 src, generate_series(1, 1000) dst;
           CREATE TABLE asks AS SELECT 0 node FROM generate_series(1, 300); ANALYZE"""
    )
    drawn = "SELECT count(DISTINCT dst) FROM asks, gpugraph.sample('g', ARRAY[node], '{1}', 'out')"
    assert db.value(drawn) > 100


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize("call", CALLS[:2])
def test_a_cursor_follows_settings_between_fetches(db, connect, role, call, is_tracked):
    prepare(db, role, "policy", is_tracked)
    user = warm_session(connect, role)
    with user.transaction():
        user.execute(
            f"DECLARE c CURSOR FOR SELECT ({call}), ({PLAIN}) FROM unnest(ARRAY{IN_TURN}::text[]) s"
        )
        for tenant, expected in zip(IN_TURN, EXPECTED):
            user.execute(f"SET app.t = {tenant}")
            assert user.row("FETCH c") == expected


def test_a_cursor_that_had_to_call_early_follows_the_settings_of_its_fetch(db, connect, role):
    prepare(db, role, "policy", False)
    user = warm_session(connect, role)
    with user.transaction():
        user.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        db.execute("VACUUM FULL t")
        user.execute(
            """SET app.t = 1; DECLARE c CURSOR FOR SELECT dst FROM gpugraph.edges('g');
               DECLARE plain CURSOR FOR SELECT dst FROM g; SET app.t = 2"""
        )
        assert user.rows("FETCH ALL c") == user.rows("FETCH ALL plain") == [(20,), (21,)]


@pytest.mark.parametrize(
    "rows",
    [
        f"gpugraph.edges('h') WHERE src = {TENANT}",
        f"gpugraph.subgraph('h', ARRAY[{TENANT}, 10 * {TENANT}]) WHERE true",
    ],
)
def test_a_condition_or_argument_follows_a_setting(db, rows):
    db.execute("CREATE TABLE h AS SELECT i src, 10 * i dst FROM generate_series(1, 3) i")
    db.execute("SET app.t = 0")
    query = f"""SELECT (SELECT dst FROM {rows} AND s IS NOT NULL)
                FROM (SELECT {SET_TENANT} s FROM unnest(ARRAY{IN_TURN}) i OFFSET 0) chooser"""
    assert db.rows(query) == [(10 * i,) for i in IN_TURN]


@pytest.mark.parametrize("choice", CHOICES)
def test_a_relation_is_read_again_only_after_a_change(db, connect, role, choice):
    chooser = prepare(db, role, choice, False)
    user = warm_session(connect, role)
    builds = db.status("builds")
    user.execute(
        f"""SELECT (SELECT count(*) FROM generate_series(0, 9) n,
                      gpugraph.k_hop('g', ARRAY[n + 0 * length(s)], 1)) FROM {chooser}"""
    )
    assert 3 <= db.status("builds") - builds <= len(IN_TURN)


def test_a_statement_keeps_only_the_last_tenants_rows(db):
    db.execute(
        f"""CREATE TABLE t AS SELECT i src, i + 1 dst FROM generate_series(1, 20000) i;
            CREATE VIEW g AS SELECT * FROM t WHERE src <> {TENANT}; SELECT gpugraph.status();
            SET app.t = 0"""
    )
    used = db.rows(
        f"""SELECT (SELECT count(*) FROM gpugraph.k_hop('g', ARRAY[s::int], 1)),
                   (SELECT memory_used FROM gpugraph.status() WHERE s IS NOT NULL)
            FROM (SELECT {SET_TENANT} s FROM generate_series(1, 30) i OFFSET 0) chooser"""
    )
    assert used[-1][1] - used[0][1] < 1 << 20
