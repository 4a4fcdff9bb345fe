"""A long stream of reads and writes, with faults, has no wrong answer and flat memory and logs.

The clients loop in the server, and count in sequences, which no fault rolls back. The graphs are
small, so that a read can compare all of one with plain SQL in the same statement.
"""

import contextlib
import itertools
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import psycopg

from harness.calls import SCHEMAS
from harness.cluster import Cluster, wait_until
from harness.processes import kill_and_wait, private_kilobytes

ROWS = 192
# From a number, which is under 40 or else seldom the same: keys keep coming and going.
KEYS = {"bigint": "{}", "uuid": "md5({0}::text)::uuid", "text": "repeat('é', {0} % 9) || {0}"}
WRITES = [
    """INSERT INTO {g} VALUES ({a}, {b}, random(), own)
       ON CONFLICT (id) DO UPDATE SET src = excluded.src, dst = excluded.dst""",
    "INSERT INTO {g} VALUES ({b}, {a}, 1, own) ON CONFLICT (id) DO UPDATE SET weight = random()",
    "DELETE FROM {g} WHERE id = own",
    """INSERT INTO owners VALUES (own, floor(random() * 4))
       ON CONFLICT (id) DO UPDATE SET tenant = nullif(excluded.tenant, 3)""",
    """INSERT INTO {g} VALUES ({a}, {a}, random(), own) ON CONFLICT (id) DO NOTHING;
       DELETE FROM owners WHERE id = own""",
]
EDGE_SUM = "SELECT sum(hash_record((src, dst, weight, id))) FROM"
READS = [
    (EDGE_SUM + " {schema}.edges('{g}')", EDGE_SUM + " {g}"),
    (
        "SELECT sum(hash_record(ROW(node)) * (out_degree + 999 * in_degree)) FROM {schema}.nodes('{g}')",
        "SELECT sum(hash_record(ROW(src)) + 999::int8 * hash_record(ROW(dst))) FROM {g}",
    ),
    (
        EDGE_SUM + " {schema}.sample('{g}', ARRAY[{a}], ARRAY[-1], 'in')",
        EDGE_SUM + " {g} WHERE dst = {a}",
    ),
    (EDGE_SUM + " {schema}.edges('{g}_owned')", EDGE_SUM + " {g}_owned"),
    (
        "SELECT sum(hash_record(ROW(node))) FROM {schema}.k_hop('{g}_owned', ARRAY[{a}], 1) WHERE hop = 1",
        "SELECT sum(hash_record(ROW(dst))) FROM (SELECT DISTINCT dst FROM {g}_owned WHERE src = {a} AND dst <> {a}) x",
    ),
    (
        """SELECT sum(hash_record((c::text, id))) FROM gpugraph.match(
             'MATCH (a WHERE a = $1)-[:{g}_owned]->()-[t:{g} WHERE t.weight > $2]->(c) RETURN c, t.id',
             {a}, 0.3) AS m(c text, id int8)""",
        """SELECT sum(hash_record((t.dst::text, t.id))) FROM {g}_owned s JOIN {g} t ON t.src = s.dst
           WHERE s.src = {a} AND t.weight > 0.3""",
    ),
    (
        """SELECT nullif(n, 0) FROM gpugraph.match('MATCH (a)-[:{g}]->(b)-[:{g}]->(c)
             WHERE NOT EXISTS {{ (c)-[:{g}]->(a) }} RETURN count(*)') AS m(n int8)""",
        """SELECT nullif(count(*), 0) FROM {g} s JOIN {g} t ON t.src = s.dst
           WHERE NOT EXISTS (SELECT FROM {g} u WHERE u.src = t.dst AND u.dst = s.src)""",
    ),
    (
        """SELECT sum(hash_record(ROW(node))) FROM {schema}.personalized_pagerank('{g}', ARRAY[{a}], NULL,
             tolerance => 1e-3) WHERE node IN (SELECT dst FROM {g} WHERE src = {a})""",
        "SELECT sum(hash_record(ROW(dst))) FROM (SELECT DISTINCT dst FROM {g} WHERE src = {a}) x",
    ),
]
CLIENT = """
    CREATE PROCEDURE work(client int, clients int) LANGUAGE plpgsql AS $$
    DECLARE a int; b int; own int8; chance float8;
    BEGIN
      FOR i IN 1..100 LOOP
        a := random() * 40; b := CASE WHEN random() < 0.8 THEN random() * 40 ELSE random() * 1e9 END;
        own := client + clients * floor(random() * ({rows} / clients));
        PERFORM set_config('app.tenant', (a % 3)::text, false), set_config('app.least', random()::text, false);
        IF random() < 0.1 THEN
          CASE floor(random() * {write_count}) {writes} END CASE; PERFORM nextval('writes');
        ELSE
          CASE floor(random() * {read_count}) {reads} END CASE; PERFORM nextval('reads');
        END IF;
        chance := random();
        IF chance < 0.05 THEN ROLLBACK; ELSIF chance < 0.8 THEN COMMIT; END IF;
      END LOOP;
    END $$"""
SETTINGS = {
    "gpugraph.log_retention": "1s",
    "autovacuum_naptime": "1s",
    "plan_cache_mode": "force_generic_plan",
    "log_min_error_statement": "panic",
    "jit": "off",
}
LOST_ENGINE, NO_MEMORY, CANCELLED, TERMINATED = "58000", "53200", "57014", "57P01"


def cases(statements):
    """The branches of a CASE, for each statement on each key type's graph."""
    filled = [
        statement.format(g=f"g_{name}", schema=SCHEMAS[name], a=key.format("a"), b=key.format("b"))
        for name, key in KEYS.items()
        for statement in statements
    ]
    return "".join(f"WHEN {i} THEN {statement};\n" for i, statement in enumerate(filled))


def set_up(db):
    db.execute("CREATE SEQUENCE reads; CREATE SEQUENCE writes")
    db.execute(
        f"""CREATE TABLE owners (id int8 PRIMARY KEY, tenant int); SELECT gpugraph.track('owners');
            INSERT INTO owners SELECT i, i % 3 FROM generate_series(0, {ROWS - 1}) i;
            CREATE ROLE tenant;
            ALTER TABLE owners OWNER TO tenant, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
            CREATE POLICY own ON owners USING (tenant = current_setting('app.tenant')::int)"""
    )
    for name, key in KEYS.items():
        db.execute(
            f"""CREATE TABLE g_{name} (src {name}, dst {name}, weight float8, id int8 PRIMARY KEY);
                INSERT INTO g_{name} SELECT {key.format("a")}, {key.format("b")}, 1, i
                  FROM generate_series(0, {ROWS - 1}) i, mod(i, 40) a, mod(i * i, 37) b;
                CREATE VIEW g_{name}_owned AS SELECT g.* FROM g_{name} g JOIN owners USING (id)
                  WHERE weight >= current_setting('app.least')::float8;
                ALTER VIEW g_{name}_owned OWNER TO tenant; GRANT SELECT ON g_{name} TO tenant;
                SELECT gpugraph.track('g_{name}')"""
        )
    checks = [f"ASSERT ({ours}) IS NOT DISTINCT FROM ({plain}), '{{g}}'" for ours, plain in READS]
    counts = {"write_count": len(KEYS) * len(WRITES), "read_count": len(KEYS) * len(READS)}
    db.execute(CLIENT.format(rows=ROWS, writes=cases(WRITES), reads=cases(checks), **counts))


class Soak:
    """Only the first half of the clients are ever terminated, so the others' memory can be watched."""

    def __init__(self, cluster, device, clients):
        self.cluster, self.device, self.db = cluster, device, cluster.connect(device)
        self.pids, self.errors, self.done = [None] * clients, [], Event()
        self.rng, self.faults = random.Random(0), 0

    def run_client(self, number):
        try:
            while not self.done.is_set():
                with self.cluster.connect(self.device) as session:
                    self.pids[number] = session.info.backend_pid
                    while not self.done.is_set() and not session.broken:
                        self.work(session, number)
        finally:
            self.done.set()

    def work(self, session, number):
        try:
            session.execute(f"CALL work({number}, {len(self.pids)})")
        except psycopg.Error as error:
            # A session that is terminated between calls may learn no more than that it is closed.
            sqlstate = TERMINATED if session.broken else error.sqlstate
            assert sqlstate in (LOST_ENGINE, NO_MEMORY, CANCELLED, TERMINATED), error
            self.errors.append(sqlstate)

    def counts(self):
        return self.db.row("SELECT r.last_value, w.last_value FROM reads r, writes w")

    def run_until(self, operations):
        while sum(self.counts()) < operations:
            assert not self.done.is_set(), "a client has failed"
            time.sleep(0.005)

    def inject(self, fault):
        self.faults += 1
        if fault == LOST_ENGINE:
            kill_and_wait(self.db.status("pid"))
        elif fault == NO_MEMORY:
            command = f"fail_allocation {self.rng.choice([1, self.rng.randint(2, 200)])}\n"
            Path(f"/proc/{self.db.status('pid')}/fd/0").write_text(command)
        elif fault == CANCELLED:
            self.db.execute(f"SELECT pg_cancel_backend({self.rng.choice(self.pids)})")
        else:
            victim = self.rng.choice(self.pids[: len(self.pids) // 2])
            self.db.execute(f"SELECT pg_terminate_backend({victim})")

    def run_with_faults(self, operations, spacing):
        """With all but the engine's end. Goes on until each kind has made a call fail."""
        kinds = NO_MEMORY, CANCELLED, TERMINATED
        end = sum(self.counts()) + operations
        for fault in itertools.cycle(kinds):
            self.inject(fault)
            self.run_until(sum(self.counts()) + spacing)
            self.prewarm()
            if sum(self.counts()) >= end and set(self.errors) >= set(kinds):
                return

    def prewarm(self):
        """Once faults have hit two reads of a shared copy, only this tries again within a minute."""
        self.db.execute("SET app.tenant = 0; SET app.least = 0")
        for name in KEYS:
            with contextlib.suppress(psycopg.errors.OutOfMemory):
                self.db.execute(f"SELECT gpugraph.prewarm('g_{name}_owned')")

    def kilobytes(self):
        return {
            "backend": max(map(private_kilobytes, self.pids[len(self.pids) // 2 :])),
            "engine": private_kilobytes(self.db.status("pid")),
            "copies": int(self.db.value("SELECT sum(bytes) FROM gpugraph.resident") or 0) // 1024,
            "logs": self.db.value("SELECT max(log_bytes) FROM gpugraph.merges") // 1024,
        }


def test_reads_and_writes_with_faults(device, long_run, report):
    operations, clients, kills, spacing = (10**6, 16, 10, 500) if long_run else (3000, 4, 2, 50)
    with Cluster(SETTINGS) as cluster, ThreadPoolExecutor(clients) as pool:
        db = cluster.session(device)
        set_up(db)
        soak, started = Soak(cluster, device, clients), time.monotonic()
        running = pool.map(soak.run_client, range(clients))
        try:
            wait_until(lambda: all(soak.pids))
            # A new engine would hide a leak, so the last one serves most of the run.
            for _ in range(kills):
                soak.run_with_faults(operations // 5 // kills, spacing)
                soak.inject(LOST_ENGINE)
            soak.run_with_faults(operations // 5, spacing)
            before = soak.kilobytes()
            soak.run_with_faults(operations - sum(soak.counts()), spacing)
            after = soak.kilobytes()
        finally:
            soak.done.set()
            list(running)
        (reads, writes), seconds = soak.counts(), time.monotonic() - started
        builds = db.status("builds")

        resident = "SELECT coalesce(sum(bytes), 0) FROM gpugraph.resident"
        wait_until(lambda: db.status("memory_used") == db.value(resident))
        wait_until(lambda: not db.rows("SELECT FROM gpugraph.writes WHERE part >= 0"))
        assert cluster.log.read_text().count("engine ended") == kills
    failed = {sqlstate: soak.errors.count(sqlstate) for sqlstate in sorted(set(soak.errors))}
    summary = (
        f"soak: {reads} reads and {writes} writes in {seconds:.0f} s, none wrong; {soak.faults} "
        f"faults, {kills} of them kills, failed calls {failed}; the last engine read a table "
        f"{builds} times; kB {before}, then {after}"
    )
    assert LOST_ENGINE in failed and builds < writes / 4, summary
    assert after["copies"] <= 2 * before["copies"] + 64, summary
    assert after["logs"] <= 1.5 * before["logs"] + 2048, summary
    # A sanitizer holds on to freed memory.
    if "SANITIZE" not in os.environ:
        assert after["backend"] <= before["backend"] + 2048, summary
        assert after["engine"] <= before["engine"] + 16384, summary
    report(summary)
