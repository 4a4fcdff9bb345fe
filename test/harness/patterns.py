"""Random patterns on random graphs, and their translation into SQL, which is the oracle.

The translation shares nothing with gpugraph's plan. A group is a recursive query that lists all of
its repetitions, and every condition, mode and selector is applied to whole matches afterwards.
"""

import collections
import dataclasses
import itertools
import re
import uuid

KEYS = {
    "bigint": [-(2**63), -1, 0, 5, 2**63 - 1, 77],
    "int": [1, 2, 3, 4, 5, 6],
    "uuid": [uuid.UUID(int=n) for n in (0, 1, 2**63, 2**64, 2**127, 2**128 - 1)],
    "text": ["", "a", "B", "é", "eight ch", "a much longer key than any other"],
}
# For each column: its type, and its values.
PROPERTIES = {
    "n": ("int", [-1, 0, 1, 2, 3]),
    "big": ("bigint", [-(2**40), 0, 1, 2]),
    "f": ("float8", ["-0", 0, 1.5, 2, "NaN", "Infinity"]),
    "d": ("numeric", ["-1.50", "0", "1", "1.0", "2.25", "12345678901234567890.123"]),
    "s": (
        "text",
        ["", "x", "X", "a string of more than 15 bytes", "a string of more than 15 bits"],
    ),
    "at": ("timestamptz", ["2024-01-01", "2024-01-02", "2024-01-02 12:00", "2024-01-04"]),
    "day": ("date", ["2024-01-01", "2024-01-02", "2024-01-03"]),
    "m": ("mood", ["low", "middle", "high"]),
    "u": ("uuid", KEYS["uuid"][::2]),
    "ok": ("boolean", [True, False]),
}
COMPARABLE = [{"n", "big", "f", "d"}, {"at", "day"}, {"s"}, {"m"}, {"u"}, {"ok"}]
SUMMED = {"n", "big", "f", "d"}
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
# The oracle follows a walk without a bound only this far.
LONGEST_WALK = 4


def literal(value, kind):
    return f"NULL::{kind}" if value is None else f"'{value}'::{kind}"


class World:
    """The edge tables e1 and e2, and the node table v. Each row has its own `rid`."""

    def __init__(self, db, rng, key_type):
        self.db, self.rng, self.key_type, self.keys = db, rng, key_type, KEYS[key_type]
        self.rids = itertools.count(1)
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in PROPERTIES.items())
        db.execute(
            f"""CREATE TYPE mood AS ENUM ('low', 'high'); ALTER TYPE mood ADD VALUE 'middle' BEFORE 'high';
                CREATE TABLE e1 (src {key_type}, dst {key_type}, rid int, w float8, {columns});
                CREATE TABLE e2 (LIKE e1); CREATE TABLE v (id {key_type}, rid int, w float8, {columns});
                CREATE TABLE all_keys (key {key_type}); SET jit = off; SET enable_mergejoin = off;
                SET geqo_threshold = 5; SET geqo_pool_size = 2; SET geqo_generations = 1;
                INSERT INTO all_keys VALUES {", ".join(f"({self.key(key)})" for key in self.keys)}"""
        )
        self.refill()

    def key(self, key):
        return literal(key, self.key_type)

    def maybe(self, values):
        return None if self.rng.random() < 0.1 else self.rng.choice(values)

    def row(self, keys):
        values = [literal(self.maybe(values), kind) for kind, values in PROPERTIES.values()]
        cost = self.rng.choice([0, 1, 1, 2, 3.5])
        return f"({', '.join([*map(self.key, keys), str(next(self.rids)), str(cost), *values])})"

    def edge(self):
        return self.row([self.maybe(self.keys[:5]), self.maybe(self.keys[:5])])

    def refill(self):
        rng = self.rng
        nodes = [self.row([key]) for key in [None, *rng.sample(self.keys, 4)]]
        self.db.execute(
            f"""DELETE FROM e1; DELETE FROM e2; DELETE FROM v; INSERT INTO v VALUES {", ".join(nodes)};
                INSERT INTO e1 VALUES {", ".join(self.edge() for _ in range(rng.randint(5, 9)))};
                INSERT INTO e2 VALUES {", ".join(self.edge() for _ in range(rng.randint(1, 4)))};
                ANALYZE e1, e2, v, all_keys"""
        )

    def write(self, db):
        """Replaces an edge, and changes a property of a few rows."""
        edges, table = self.rng.choice(["e1", "e2"]), self.rng.choice(["e1", "e2", "v"])
        name, (kind, values) = self.rng.choice(list(PROPERTIES.items()))
        db.execute(
            f"""DELETE FROM {edges} WHERE rid = (SELECT min(rid) FROM {edges});
                INSERT INTO {edges} VALUES {self.edge()};
                UPDATE {table} SET {name} = {literal(self.maybe(values), kind)}
                WHERE rid % 3 = {self.rng.randrange(3)}"""
        )


@dataclasses.dataclass
class Element:
    name: str
    labels: list
    arrow: str = ""  # of an edge: "->", "<-" or "-"
    where: str = ""

    def text(self, has_cost=False):
        body = self.name + (":" + "|".join(self.labels) if self.labels else "")
        body += f" WHERE {self.where}" if self.where else ""
        if not self.arrow:
            return f"({body})"
        body += f" COST {self.name}.w" if has_cost else ""
        return {"->": f"-[{body}]->", "<-": f"<-[{body}]-", "-": f"-[{body}]-"}[self.arrow]

    def rows(self):
        """A node's rows have `key`. An edge's have `here` and `there`, its left and right ends."""
        if not self.arrow:
            return "(SELECT id AS key, * FROM v)" if self.labels else "all_keys"
        ways = {
            "->": ["src AS here, dst AS there, * FROM {} WHERE true"],
            "<-": ["dst AS here, src AS there, * FROM {} WHERE true"],
            "-": [
                "src AS here, dst AS there, * FROM {} WHERE true",
                "dst, src, * FROM {} WHERE src <> dst",
            ],
        }[self.arrow]
        selects = [f"SELECT {way.format(label)}" for label in self.labels for way in ways]
        return f"({' UNION ALL '.join(selects)})"


@dataclasses.dataclass
class Group:
    name: str
    elements: list  # node, edge, node and so on
    least: int
    most: int | None
    is_one_edge: bool
    where: str = ""

    def text(self, has_cost):
        quantifier = {(0, None): "*", (1, None): "+"}.get(
            (self.least, self.most), f"{{{self.least},{'' if self.most is None else self.most}}}"
        )
        if self.is_one_edge:
            return self.elements[1].text(has_cost) + quantifier
        inner = "".join(each.text(has_cost) for each in self.elements)
        return f"({inner}{f' WHERE {self.where}' if self.where else ''}){quantifier}"

    def rows(self, mode):
        """Each run of repetitions, with an array of keys or of rids for each element."""
        nodes, edges = self.elements[::2], self.elements[1::2]
        ids = [f"{each.name}.{'rid' if each.arrow else 'key'}" for each in self.elements]
        joins = [f"{nodes[0].name}.key = g.there"]
        for left, edge, right in zip(nodes, edges, nodes[1:]):
            joins += [
                f"{edge.name}.here = {left.name}.key AND {edge.name}.there = {right.name}.key"
            ]
        joins += [
            f"g.reps < {self.most if self.most is not None else LONGEST_WALK if mode == 'WALK' else 99}"
        ]
        # Without these the recursion would not end. They rule out nothing that the mode allows.
        if self.most is None and mode == "TRAIL":
            joins += [f"{edges[0].name}.rid <> ALL (g.edges)"]
        elif self.most is None and mode != "WALK":
            joins += [f"{nodes[-1].name}.key <> ALL (g.nodes)"]
        empty = ["'{}'::int[]" if each.arrow else "(ARRAY[key])[1:0]" for each in self.elements]
        return f"""(WITH RECURSIVE g (here, there, reps, cost, nodes, edges,
                                      {", ".join(each.name for each in self.elements)}) AS (
            SELECT key, key, 0, 0::float8, (ARRAY[key])[1:0], '{{}}'::int[], {", ".join(empty)} FROM all_keys
            UNION ALL
            SELECT g.here, {nodes[-1].name}.key, g.reps + 1, g.cost + {" + ".join(f"{e.name}.w" for e in edges)},
                   g.nodes || ARRAY[{", ".join(ids[2::2])}], g.edges || ARRAY[{", ".join(ids[1::2])}],
                   {", ".join(f"g.{each.name} || ARRAY[{id}]" for each, id in zip(self.elements, ids))}
            FROM g, {", ".join(f"{each.rows()} {each.name}" for each in self.elements)}
            WHERE {" AND ".join(joins)})
          SELECT * FROM g WHERE reps >= {self.least})"""

    def along(self, expression):
        """The FROM clause of a query with a row for each repetition i."""
        sql = f"generate_series(1, {self.name}.reps) i"
        for each, (prefix, index) in itertools.product(
            self.elements, [("", "i"), ("prev_", "i - 1")]
        ):
            if re.search(rf"\b{prefix}{each.name}\.", expression):
                rows = "(TABLE e1 UNION ALL TABLE e2)" if each.arrow else each.rows()
                alias, column = prefix + each.name, "rid" if each.arrow else "key"
                sql += f" LEFT JOIN {rows} {alias} ON {alias}.{column} = {self.name}.{each.name}[{index}]"
        return sql


@dataclasses.dataclass
class Path:
    name: str
    parts: list  # nodes, with an edge or a group between each two
    mode: str

    def text(self, selector, has_cost):
        parts = "".join(part.text(has_cost) for part in self.parts)
        return f"{self.name} = {selector} {self.mode} {parts}"

    def total(self, first, operator, of_edge, of_group):
        terms = [
            (of_group if isinstance(link, Group) else of_edge).format(link.name)
            for link in self.parts[1::2]
        ]
        return f"({f' {operator} '.join([first, *terms])})"

    def nodes(self):
        return self.total(f"ARRAY[{self.parts[0].name}.key]", "||", "ARRAY[{}.there]", "{}.nodes")

    def edges(self):
        return self.total("'{}'::int[]", "||", "{}.rid", "{}.edges")

    def cost(self):
        return self.total("0::float8", "+", "{}.w", "{}.cost")

    def conditions(self):
        def all_differ(array):
            return f"(SELECT count(DISTINCT x) = count(*) FROM unnest({array}) x)"

        conditions = {
            "WALK": [],
            "TRAIL": [all_differ(self.edges())],
            "ACYCLIC": [all_differ(self.nodes())],
            "SIMPLE": [
                all_differ(f"{self.nodes()}[2:]"),
                all_differ(f"trim_array({self.nodes()}, 1)"),
            ],
        }[self.mode]
        for left, link, right in zip(self.parts[::2], self.parts[1::2], self.parts[2::2]):
            conditions += [
                f"{link.name}.here = {left.name}.key AND {link.name}.there = {right.name}.key"
            ]
        if not any(node.labels for node in self.parts[::2]):
            edges = [
                e for link in self.parts[1::2] for e in getattr(link, "elements", [link]) if e.arrow
            ]
            ends = [
                f"SELECT {end} FROM {label}"
                for e in edges
                for label in e.labels
                for end in ("src", "dst")
            ]
            conditions += [f"{self.parts[0].name}.key IN ({' UNION '.join(ends)})"]
        return conditions


def as_gql(text):
    """In generated text, <a> is a node's key, and a comparison with PREV is in [+ +] or [- -]."""
    return re.sub(r"\[[+-]|[+-]\]", "", re.sub(r"<(\w+)>", r"\1", text))


def as_sql(text):
    text = re.sub(r"PREV\((.*?)\)", lambda m: re.sub(r"(^<?)", r"\1prev_", m[1]), text)
    for mark, sql in [("[+", "(i = 1 OR "), ("[-", "(i > 1 AND "), ("+]", ")"), ("-]", ")")]:
        text = text.replace(mark, sql)
    return re.sub(r"<(\w+)>", r"\1.key", text)


@dataclasses.dataclass
class Part:
    """The MATCH's own paths, or those of an EXISTS, a NOT EXISTS or an OPTIONAL MATCH."""

    kind: str
    paths: list
    outer: list  # the nodes and edges that it declares
    where: str = ""
    name: str = ""
    exports: list = dataclasses.field(default_factory=list)  # SQL for the items

    def text(self, selector, has_cost, more=()):
        conditions = " AND ".join(each for each in [self.where, *more] if each)
        paths = ", ".join(path.text(selector, has_cost) for path in self.paths)
        body = paths + (f" WHERE {conditions}" if conditions else "")
        return f"{self.kind} {{ {body} }}" if "EXISTS" in self.kind else f"{self.kind} {body}"

    def tables_and_conditions(self):
        """Without its WHERE."""
        tables = [f"{each.rows()} {each.name}" for each in self.outer]
        conditions = [as_sql(each.where) for each in self.outer if each.where]
        for path in self.paths:
            conditions += path.conditions()
            for group in (part for part in path.parts if isinstance(part, Group)):
                tables += [f"{group.rows(path.mode)} {group.name}"]
                for where in (
                    as_sql(each.where) for each in [group, *group.elements] if each.where
                ):
                    fails = f"SELECT FROM {group.along(where)} WHERE ({where}) IS NOT TRUE"
                    conditions += [f"NOT EXISTS ({fails} OFFSET 0)"]
        return " CROSS JOIN ".join(tables), " AND ".join(conditions)

    def sql(self):
        tables, conditions = self.tables_and_conditions()
        rest = f"FROM {tables} WHERE {conditions} AND {as_sql(self.where) or 'true'} OFFSET 0"
        if "EXISTS" in self.kind:
            return f" AND {self.kind} (SELECT {rest})"
        nodes = [each.name for each in self.outer if not each.arrow]
        columns = [f"{sql} AS x{i}" for i, sql in enumerate(self.exports)]
        columns += [f"{node}.key AS {node}" for node in nodes]
        keys = "".join(
            f" CROSS JOIN LATERAL (SELECT {self.name}.{node} AS key) {node}" for node in nodes
        )
        return f" LEFT JOIN LATERAL (SELECT {', '.join(columns)} {rest}) {self.name} ON true{keys}"


class RandomPattern:
    def __init__(self, world):
        self.world, self.rng = world, world.rng
        rng = self.rng
        self.numbers = itertools.count()
        self.parameters = []
        self.columns = rng.sample(list(PROPERTIES), 2)
        self.k = rng.randint(1, 3)
        selectors = [
            "ANY",
            "ANY SHORTEST",
            "ALL SHORTEST",
            "ANY CHEAPEST",
            "SHORTEST k",
            "CHEAPEST k",
        ]
        self.selector = rng.choice(selectors) if rng.random() < 0.4 else ""
        self.has_cost = "CHEAPEST" in self.selector or rng.random() < 0.2
        self.outer, self.groups = [], []
        is_alone = self.selector or rng.random() < 0.75
        self.paths = [self.path(is_alone) for _ in range(1 if is_alone else 2)]
        self.add_conditions(self.outer, self.outer)
        self.parts = [Part("MATCH", self.paths, self.outer, self.choose_where())]
        self.is_distinct = not self.selector and rng.random() < 0.3
        self.aggregates = []
        if not self.selector and rng.random() < 0.3:
            self.aggregates = [self.aggregate() for _ in range(rng.randint(1, 2))]
        self.items = self.choose_items()[: rng.randint(0, 2) if self.aggregates else None]
        if not self.selector and len(self.outer) < 6 and rng.random() < 0.45:
            kinds = ["EXISTS", "NOT EXISTS", "OPTIONAL MATCH", "OPTIONAL MATCH"]
            for kind in sorted(rng.sample(kinds, rng.randint(1, 2))):
                self.add_part(kind)

    def add_part(self, kind):
        """From here on, `outer`, `groups` and `paths` are of the new part."""
        main = self.parts[0].outer
        earlier = [each for part in self.parts if "MATCH" in part.kind for each in part.outer]
        self.outer, self.groups = list(earlier), []
        self.paths = [self.path(False, 0.5, 1)]
        self.outer = self.outer[len(earlier) :]
        self.add_conditions(self.outer, main + self.outer)
        visible = main + self.outer
        where = self.condition(visible, visible) if self.rng.random() < 0.3 else ""
        part = Part(kind, self.paths, self.outer, where, self.name("o"))
        self.parts.append(part)
        if kind == "OPTIONAL MATCH" and self.aggregates and self.rng.random() < 0.7:
            function, gql, sql = self.aggregate()
            self.aggregates.append((function, gql, f"{part.name}.x0"))
            part.exports.append(sql)
        elif kind == "OPTIONAL MATCH" and self.rng.random() < 0.8:
            gql, sql = self.item()
            self.items.append((gql, f"{part.name}.x0"))
            part.exports.append(sql)

    def aggregate(self):
        """Over the matches: its function, and its argument in GQL and in SQL."""
        rng, path = self.rng, self.paths[0]
        element, column = rng.choice([*self.outer, None, None]), rng.choice(self.columns)
        if element is None:
            length = f"path_length({path.name})", f"cardinality({path.edges()})"
            is_main = len(self.parts) == 1
            return (
                ("count({})", "*", "1") if is_main and rng.random() < 0.7 else ("avg({})", *length)
            )
        if element.arrow and rng.random() < 0.3:
            return "count({})", element.name, f"{element.name}.rid"
        functions = ["count({})", "count(DISTINCT {})"]
        if not element.labels:
            return rng.choice(functions), element.name, f"{element.name}.key"
        functions += ["min({})", "max({})"] * (column not in ("u", "ok"))
        functions += ["sum({})", "sum({})", "avg({})", "sum(DISTINCT {})"] * (column in SUMMED)
        return rng.choice(functions), f"{element.name}.{column}", f"{element.name}.{column}"

    def name(self, letter):
        return f"{letter}{next(self.numbers)}"

    def node(self):
        return Element(self.name("n"), ["v"] if self.rng.random() < 0.25 else [])

    def edge(self):
        labels = self.rng.choice([["e1"], ["e1"], ["e1"], ["e2"], ["e1", "e2"]])
        return Element(self.name("t"), labels, self.rng.choice(["->", "->", "<-", "-"]))

    def outer_node(self, reuse):
        earlier = [each for each in self.outer if not each.arrow]
        node = self.node()
        if earlier and self.rng.random() < reuse:
            node = Element(self.rng.choice(earlier).name, [])
        else:
            self.outer.append(node)
        return node

    def link(self, mode, is_only_link, may_be_empty):
        rng = self.rng
        if rng.random() < 0.35:
            self.outer.append(self.edge())
            return self.outer[-1]
        least = rng.choice([0, 1, 1, 2] if may_be_empty else [1])
        most = least + rng.randint(0, 2 if is_only_link else 1)
        shape = rng.choice([0, 0, 0, 1, 2] if is_only_link else [0, 0, 1])
        elements = [Element(self.name("n"), []), self.edge(), Element(self.name("n"), [])]
        if shape:
            elements = [self.node(), *(x for _ in range(shape) for x in (self.edge(), self.node()))]
            most = min(most, 2) if shape == 2 else most
        is_sparse = shape < 2 and (elements[1].arrow != "-" or mode in ("ACYCLIC", "SIMPLE"))
        if is_only_link and is_sparse and (self.selector or mode != "WALK") and rng.random() < 0.5:
            most = None
        self.groups.append(Group(self.name("g"), elements, least, most, not shape))
        return self.groups[-1]

    def path(self, is_alone, reuse=0.2, most_links=3):
        mode = self.rng.choice(["WALK", "WALK", "TRAIL", "ACYCLIC", "SIMPLE"])
        count = min(self.rng.choice([1, 1, 1, 2, 2, 3] if is_alone else [1, 1, 2]), most_links)
        parts = [self.outer_node(reuse)]
        for i in range(count):
            parts += [
                self.link(mode, is_alone and count == 1, is_alone or i > 0),
                self.outer_node(reuse),
            ]
        return Path(self.name("p"), parts, mode)

    def value(self, sql):
        """A constant, or a parameter with its value."""
        if self.rng.random() < 0.5:
            return sql
        self.parameters.append(sql)
        return f"${len(self.parameters)}"

    def about_key(self, node):
        rng, world = self.rng, self.world
        keys = ", ".join(world.key(world.maybe(world.keys)) for _ in range(rng.randint(0, 3)))
        one = world.key(world.maybe(world.keys))
        form = rng.randrange(7)
        if form < 2:
            listed = self.value(f"ARRAY[{keys}]::{world.key_type}[]")
            return f"<{node.name}> {['= ANY', '<> ALL'][form]} ({listed})"
        if form == 2:
            return f"length(<{node.name}>::text) % 2 = {self.value('1')}"
        subject = f"{node.name}.id" if node.labels and form == 3 else f"<{node.name}>"
        return f"{subject} {rng.choice(['=', '=', '=', '<>', '<', '>='])} {self.value(one)}"

    def about_one(self, element):
        rng = self.rng
        if not element.arrow and (not element.labels or rng.random() < 0.3):
            return self.about_key(element)
        column = rng.choice(self.columns)
        kind, values = PROPERTIES[column]
        subject = f"{element.name}.{column}"
        a, b = (literal(self.world.maybe(values), kind) for _ in range(2))
        forms = [
            lambda: f"{subject} {rng.choice(OPERATORS)} {self.value(a)}",
            lambda: f"{self.value(a)} {rng.choice(OPERATORS)} {subject}",
            lambda: f"{subject} <> '{rng.choice(values)}'",
            lambda: f"{subject} NOT BETWEEN {self.value(a)} AND {self.value(b)}",
            lambda: f"{subject} IN ({self.value(a)}, {b})",
            lambda: f"{subject} IS DISTINCT FROM {self.value(a)}",
            lambda: f"{subject} IS NOT NULL",
            lambda: f"coalesce({subject}, {self.value(a)}) = {b}",
            lambda: f"{element.name}.w + 1 > {self.value('1.5')}",
        ]
        return rng.choice(forms)()

    def about_two(self, a, b, previous=False):
        """A comparison that the engine can test, or None."""
        rng = self.rng
        operator = rng.choice([*OPERATORS, "<>", ">=", "IS DISTINCT FROM"])
        right = "PREV({})" if previous else "{}"
        if not a.arrow and not b.arrow and not (a.labels and b.labels):
            operator = rng.choice(["=", "<>"]) if self.world.key_type == "text" else operator
            return f"<{a.name}> {operator} {right.format(f'<{b.name}>')}"
        if not a.labels or not b.labels:
            return None
        first = rng.choice(self.columns)
        second = rng.choice(
            [c for c in self.columns if any({c, first} <= kind for kind in COMPARABLE)]
        )
        operator = rng.choice(["=", "<>"]) if first == "s" else operator
        shift = " + interval '12 hours'" if second in ("at", "day") and rng.random() < 0.5 else ""
        return f"{a.name}.{first} {operator} {right.format(f'{b.name}.{second}')}{shift}"

    def condition(self, own, visible, repeated=(), is_positive=True, depth=0):
        rng = self.rng
        choice = rng.random()
        if depth < 2 and choice < 0.25:
            a, b = (
                self.condition(own, visible, repeated, is_positive, depth + 1) for _ in range(2)
            )
            return f"({a} {rng.choice(['AND', 'OR', 'OR'])} {b})"
        if depth < 2 and choice < 0.33:
            return f"NOT ({self.condition(own, visible, repeated, not is_positive, depth + 1)})"
        element = rng.choice(own)
        if (
            repeated
            and choice < 0.55
            and (text := self.about_two(element, rng.choice(repeated), True))
        ):
            return f"[+{text}+]" if is_positive else f"[-{text}-]"
        if visible and choice < 0.7 and (text := self.about_two(element, rng.choice(visible))):
            return text
        return self.about_one(element)

    def ends(self):
        return [self.declared(self.paths[0].parts[i]) for i in (0, -1)]

    def add_conditions(self, own, outer):
        rng = self.rng
        for element in own:
            if rng.random() < 0.25:
                element.where = self.condition([element], outer)
        for group in self.groups:
            named = group.elements[1:2] if group.is_one_edge else group.elements
            visible = named + outer
            if self.selector:
                visible = named + [rng.choice(self.ends())] * (len(self.groups) == 1)
            for element in named:
                if rng.random() < (0.5 if element.arrow else 0.15):
                    element.where = self.condition([element], visible, named)
            if not group.is_one_edge and rng.random() < 0.3:
                group.where = self.condition(named, visible, named)

    def choose_where(self):
        rng = self.rng
        # Which of several equal paths a selector keeps is not for a later condition to reveal.
        visible = self.outer if self.selector in ("", "ALL SHORTEST") else self.ends()
        conditions = [self.condition(visible, visible)] if rng.random() < 0.3 else []
        if rng.random() < 0.1:
            a, b = (rng.choice([each for each in visible if not each.arrow]).name for _ in range(2))
            conditions.append(f"<{a}>::text || <{b}>::text > '2'")
        return " AND ".join(conditions)

    def declared(self, node):
        return next(each for each in self.outer if each.name == node.name)

    def item(self):
        """Its GQL and its SQL."""
        rng = self.rng
        column, path, choice = (
            rng.choice([*self.columns, "rid"]),
            rng.choice(self.paths),
            rng.random(),
        )
        if choice < 0.1 or not self.outer:
            return f"path_length({path.name})", f"cardinality({path.edges()})"
        if choice < 0.2:
            return f"nodes({path.name})", path.nodes()
        if choice < 0.3 and self.has_cost:
            return f"cost({path.name})", path.cost()
        group = rng.choice(self.groups) if self.groups and choice < 0.7 else None
        element = rng.choice(
            self.outer
            if not group
            else group.elements[1:2]
            if group.is_one_edge
            else group.elements
        )
        text = f"{element.name}.{column}" if element.labels else f"<{element.name}>"
        sql = as_sql(text)
        if not group:
            return as_gql(text), sql
        aggregates = ["", "", "count({})", "count(DISTINCT {})"]
        if element.labels and column not in ("u", "ok"):
            aggregates += ["min({})", "max({})"] if column not in ("d", "f") else []
            aggregates += ["sum({})", "avg({})"] if column in SUMMED else []
        if aggregate := rng.choice(aggregates):
            return aggregate.format(
                as_gql(text)
            ), f"(SELECT {aggregate.format(sql)} FROM {group.along(sql)})"
        return as_gql(text), f"ARRAY(SELECT {sql} FROM {group.along(sql)} ORDER BY i)"

    def choose_items(self):
        path = self.paths[0]
        ends = [(node.name, f"{node.name}.key") for node in (path.parts[0], path.parts[-1])]
        if self.is_distinct and self.rng.random() < 0.7:
            nodes = [(each.name, f"{each.name}.key") for each in self.outer if not each.arrow]
            return self.rng.choice([ends, ends[:1], ends[1:], [self.rng.choice(nodes)]])
        items = [self.item() for _ in range(self.rng.randint(1, 3))]
        if not self.selector:
            return items
        measure = (f"path_length({path.name})", f"cardinality({path.edges()})")
        if "CHEAPEST" in self.selector:
            measure = (f"cost({path.name})", path.cost())
        return [*ends, measure, (f"nodes({path.name})", path.nodes()), *items]

    def columns_in_gql(self):
        return [gql for gql, _ in self.items] + [f.format(gql) for f, gql, _ in self.aggregates]

    def gql(self):
        selector = self.selector.replace("k", str(self.k))
        tests = [part.text("", self.has_cost) for part in self.parts if "EXISTS" in part.kind]
        clauses = [self.parts[0].text(selector, self.has_cost, tests)]
        clauses += [part.text("", self.has_cost) for part in self.parts if "OPTIONAL" in part.kind]
        items = ", ".join(self.columns_in_gql())
        return as_gql(f"{' '.join(clauses)} RETURN {'DISTINCT ' * self.is_distinct}{items}")

    def is_grouped(self):
        return self.is_distinct or bool(self.aggregates)

    def sql(self):
        """With a selector: all matches, of which the last column says whether the WHERE holds."""
        tables, conditions = self.parts[0].tables_and_conditions()
        tables += "".join(part.sql() for part in self.parts if "OPTIONAL" in part.kind)
        conditions += "".join(part.sql() for part in self.parts if "EXISTS" in part.kind)
        # Text tells 1.0 from 1.00 and 0 from -0, of which a group may keep either.
        cast = "" if self.is_grouped() else "::text"
        items = [f"({sql}){cast} AS c{i}" for i, (_, sql) in enumerate(self.items)]
        items += [f"{sql} AS a{i}" for i, (_, _, sql) in enumerate(self.aggregates)]
        where = f"({as_sql(self.parts[0].where) or 'true'})"
        if self.selector:
            items, where = [*items, where], "true"
        sql = f"SELECT {', '.join(items)} FROM {tables} WHERE {conditions} AND {where}"
        if self.is_grouped():
            keys = [f"c{i}" for i in range(len(self.items))]
            totals = [f.format(f"a{i}") + f" a{i}" for i, (f, _, _) in enumerate(self.aggregates)]
            sql = f"SELECT {', '.join(keys + totals)} FROM ({sql}) matches GROUP BY {', '.join(keys) or '()'}"
        return re.sub(r"\$(\d+)", lambda m: f"({self.parameters[int(m[1]) - 1]})", sql)

    def call(self, types):
        columns = ", ".join(f"c{i} {kind}" for i, kind in enumerate(types))
        arguments = ", ".join([f"$gql${self.gql()}$gql$", *self.parameters])
        return f"SELECT * FROM gpugraph.match({arguments}) AS m({columns})"

    def check(self, db):
        """Asserts that gpugraph agrees with SQL, and returns the number of rows."""
        expected = db.execute(self.sql())
        oids = [column.type_code for column in expected.description[: len(self.columns_in_gql())]]
        types = db.value("SELECT %s::oid[]::regtype[]::text[]", oids)
        call = self.call(types)
        if self.is_grouped():
            differences = db.row(
                f"""WITH got AS MATERIALIZED ({call}), expected AS MATERIALIZED ({self.sql()})
                    SELECT ARRAY(SELECT x::text FROM (TABLE got EXCEPT ALL TABLE expected) x),
                           ARRAY(SELECT x::text FROM (TABLE expected EXCEPT ALL TABLE got) x)"""
            )
            assert differences == ([], []), call
            return expected.rowcount
        got = db.rows(call)
        if self.selector:
            self.check_selection(got, expected.fetchall(), call)
        else:
            assert collections.Counter(got) == collections.Counter(expected.fetchall()), call
        return len(got)

    def check_selection(self, got, matches, call):
        """Ties may fall either way, so each pair must have real paths, of the best costs."""
        is_cut_short = self.paths[0].mode == "WALK" and any(
            each.most is None for each in self.groups
        )
        by_pair = collections.defaultdict(lambda: ([], []))
        for side, rows in enumerate([got, matches]):
            for row in rows:
                by_pair[row[:2]][side].append(row)
        for own, all_rows in by_pair.values():
            all_rows.sort(key=lambda row: float(row[2]))
            best = all_rows[: self.k if "k" in self.selector else 1]
            if self.selector == "ALL SHORTEST":
                best = [row for row in all_rows if row[2] == all_rows[0][2]]
            costs, best_costs = (
                sorted(float(row[2]) for row in own),
                [float(row[2]) for row in best if row[-1]],
            )
            known = [row for row in own if not is_cut_short or row[3].count(",") <= LONGEST_WALK]
            assert not collections.Counter(known) - collections.Counter(
                row[:-1] for row in all_rows if row[-1]
            ), call
            if len(known) == len(own):
                assert costs == best_costs, call
            else:
                assert len(costs) >= len(best_costs) and all(
                    a <= b for a, b in zip(costs, best_costs)
                ), call


def match(pattern, columns, *parameters):
    """A query of the pattern. `columns` are types, and each parameter is SQL."""
    names = ", ".join(f"c{i} {kind}" for i, kind in enumerate(columns.split(", ")))
    return f"SELECT * FROM gpugraph.match({', '.join([f'$gql${pattern}$gql$', *parameters])}) AS m({names})"


def matches(db, pattern, columns, *parameters):
    """Its rows, sorted."""
    return db.rows(f"SELECT * FROM ({match(pattern, columns, *parameters)}) m ORDER BY m")
