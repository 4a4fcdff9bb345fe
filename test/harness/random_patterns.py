"""Generating patterns, and checking their rows against those of their translation into SQL."""

import collections
import contextlib
import itertools
import re

from harness.pattern_sql import LONGEST_WALK, Element, Group, Part, Path, Selected, as_gql, as_sql
from harness.patterns import PROPERTIES, literal

COMPARABLE = [{"n", "big", "f", "d"}, {"at", "day"}, {"s"}, {"m"}, {"u"}, {"ok"}]
SUMMED = {"n", "big", "f", "d"}
OPERATORS = ["=", "<>", "<", "<=", ">", ">="]
SELECTORS = ["ANY", "ANY SHORTEST", "ALL SHORTEST", "ANY CHEAPEST", "SHORTEST k", "CHEAPEST k"]
# Past this many nodes and edges, a pattern gets no more paths than it must.
ENOUGH_ELEMENTS = 13


class RandomPattern:
    def __init__(self, world, is_join=False):
        """A join usually has aggregates, and has no quantifiers, modes or selectors."""
        self.world, self.rng, self.is_join = world, world.rng, is_join
        rng = self.rng
        self.numbers = itertools.count()
        self.parameters = []
        self.columns = rng.sample(list(PROPERTIES), 2)
        self.k = rng.randint(1, 3)
        self.size, self.subpatterns = 0, []
        self.selector = rng.choice(SELECTORS) if not is_join and rng.random() < 0.4 else ""
        self.has_cost = "CHEAPEST" in self.selector or rng.random() < 0.2
        self.outer, self.groups = [], []
        is_alone = self.selector or rng.random() < 0.75
        self.paths = [self.path(is_alone) for _ in range(1 if is_alone else 2)]
        while is_join and len(self.outer) < 8 and rng.random() < 0.5:
            self.paths.append(self.path(False, 0.7, 1))
        self.add_conditions(self.outer, self.outer)
        self.parts = [Part("MATCH", self.paths, self.outer, self.choose_where())]
        self.is_distinct = not self.selector and rng.random() < 0.3
        self.aggregates = []
        if not self.selector and rng.random() < (0.75 if is_join else 0.3):
            self.aggregates = [self.aggregate() for _ in range(rng.randint(1, 3))]
        self.items = self.choose_items()[: rng.randint(0, 2) if self.aggregates else None]
        if not self.selector and self.has_room(0.08):
            self.items.append(2 * (self.subpattern(self.outer),))
        self.add_selected(self.parts[0], self.outer)
        if not self.selector and len(self.outer) < 6 + 2 * is_join and self.has_room(0.45):
            kinds = ["EXISTS", "NOT EXISTS", "OPTIONAL MATCH", "OPTIONAL MATCH"]
            for kind in sorted(rng.sample(kinds, rng.randint(1, 2))):
                self.add_part(kind)

    def has_room(self, chance):
        return self.size < ENOUGH_ELEMENTS and self.rng.random() < chance

    @contextlib.contextmanager
    def apart(self, outer):
        """For making a path within another."""
        saved = self.outer, self.groups, self.paths, self.selector
        self.outer, self.groups, self.selector = list(outer), [], ""
        yield
        self.outer, self.groups, self.paths, self.selector = saved

    def subpattern(self, visible):
        """A placeholder for an EXISTS, which may have others within it."""
        with self.apart(visible):
            path = self.path(False, 0.5, 1)
            own = self.outer[len(visible) :]
            self.add_conditions(own, self.outer)
            where = self.outer_condition(self.outer) if self.rng.random() < 0.4 else ""
        self.subpatterns.append(Part(self.rng.choice(["EXISTS", "NOT EXISTS"]), [path], own, where))
        return f"@{len(self.subpatterns) - 1}@"

    def outer_condition(self, visible, own=None):
        """One that is not under a quantifier, and so may have a subpattern."""
        condition = self.condition(own or visible, visible)
        if not self.has_room(0.25) or (self.selector and own):
            return condition
        forms = ["{1}", "{0} AND {1}"] + ["({0} OR {1})", "NOT ({1} AND {0})"] * (not self.is_join)
        return self.rng.choice(forms).format(condition, self.subpattern(visible))

    def with_subpatterns(self, text, write):
        while "@" in text:
            text = re.sub(r"@(\d+)@", lambda m: write(self.subpatterns[int(m[1])]), text)
        return text

    def add_selected(self, part, visible):
        """Which of several equal paths a selector keeps cannot be told from their ends and measure."""
        rng = self.rng
        while not self.selector and not self.is_join and self.has_room(0.15):
            # A node that a path of no edges may leave alone would get more keys by joining.
            may_be_empty = any(getattr(link, "least", 1) == 0 for link in part.paths[0].parts)
            nodes = [each.name for each in visible if not each.arrow and not may_be_empty]
            with self.apart([]):
                self.paths = [self.path(False, 0, 2 if self.size < 6 else 1)]
                names, joined = rng.sample(nodes, min(2, len(nodes))), []
                for end in self.paths[0].parts[0], self.paths[0].parts[-1]:
                    joined.append(bool(names) and not end.labels and rng.random() < 0.6)
                    end.name = names.pop() if joined[-1] else end.name
                self.selector = rng.choice(SELECTORS)
                self.add_conditions(self.outer, self.outer)
                alone = Part("MATCH", self.paths, self.outer)
                part.selected.append(Selected(self.name("s"), self.selector, self.k, alone, joined))
            gql, sql = part.selected[-1].item()
            if part.kind == "OPTIONAL MATCH":
                part.exports.append(sql)
                sql = f"{part.name}.x{len(part.exports) - 1}"
            if "MATCH" in part.kind:
                self.items.append((gql, sql))

    def add_part(self, kind):
        """From here on, `outer`, `groups` and `paths` are of the new part."""
        main = self.parts[0].outer
        earlier = [each for part in self.parts if "MATCH" in part.kind for each in part.outer]
        self.outer, self.groups = list(earlier), []
        self.paths = [self.path(False, 0.5, 1)]
        self.outer = self.outer[len(earlier) :]
        self.add_conditions(self.outer, main + self.outer)
        visible = main + self.outer
        where = self.outer_condition(visible) if self.rng.random() < 0.3 else ""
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
        self.add_selected(part, main)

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
            functions += ["min({})", "max({})"] * (self.world.key_type != "uuid")
            return rng.choice(functions), element.name, f"{element.name}.key"
        functions += ["min({})", "max({})"] * (column not in ("u", "ok"))
        functions += ["sum({})", "sum({})", "avg({})", "sum(DISTINCT {})"] * (column in SUMMED)
        return rng.choice(functions), f"{element.name}.{column}", f"{element.name}.{column}"

    def name(self, letter):
        return f"{letter}{next(self.numbers)}"

    def node(self):
        self.size += 1
        return Element(self.name("n"), ["v"] if self.rng.random() < 0.25 else [])

    def edge(self):
        self.size += 1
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
        if self.is_join or rng.random() < 0.35:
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
        modes = ["WALK"] if self.is_join else ["WALK", "WALK", "TRAIL", "ACYCLIC", "SIMPLE"]
        mode = self.rng.choice(modes)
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
        subject, w = f"{element.name}.{column}", f"{element.name}.w"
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
            lambda: f"{w} + 1 > {self.value('1.5')}",
            lambda: f"({w} <> {self.value('0')} AND 3 / DIVISOR({w}) > 1)",
            lambda: f"({w} = {self.value('0')} OR 3 / DIVISOR({w}) < 2)",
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
            # With a condition on every fourth element, few large patterns would have any match.
            if rng.random() < min(0.25, 1 / self.size):
                element.where = self.outer_condition(outer, [element])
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
        conditions = [self.outer_condition(visible)] if rng.random() < 0.3 else []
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
        text = f"{' '.join(clauses)} RETURN {'DISTINCT ' * self.is_distinct}{items}"
        return as_gql(self.with_subpatterns(text, lambda part: part.text("", self.has_cost)))

    def is_grouped(self):
        return self.is_distinct or bool(self.aggregates)

    def sql(self):
        """With a selector: all matches, of which the last column says whether the WHERE holds."""
        tables, conditions = self.parts[0].tables_and_conditions()
        tables += "".join(part.sql() for part in self.parts if "OPTIONAL" in part.kind)
        conditions += "".join(f" AND {part.sql()}" for part in self.parts if "EXISTS" in part.kind)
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
        sql = self.with_subpatterns(sql, Part.sql)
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
