"""The parts of a pattern, each of which writes itself in GQL and in SQL. The SQL is the oracle.

The translation shares nothing with gpugraph's plan. A group is a recursive query that lists all of
its repetitions, and every condition, mode and selector is applied to whole matches afterwards.
"""

import dataclasses
import itertools
import re

# The oracle follows a walk without a bound only this far.
LONGEST_WALK = 4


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


@dataclasses.dataclass
class Selected:
    """A path with a selector beside other paths. To the rest, it is an edge with a `measure`."""

    name: str
    selector: str
    k: int
    part: "Part"  # of the path alone
    joined: list  # for each end: whether it has the name of a node outside

    def is_cheapest(self):
        return "CHEAPEST" in self.selector

    def item(self):
        function = "cost" if self.is_cheapest() else "path_length"
        return f"{function}({self.part.paths[0].name})", f"{self.name}.measure"

    def text(self):
        return self.part.paths[0].text(self.selector.replace("k", str(self.k)), self.is_cheapest())

    def ends(self):
        return [self.part.paths[0].parts[i].name for i in (0, -1)]

    def rows(self):
        path, (first, last) = self.part.paths[0], self.ends()
        measure = path.cost() if self.is_cheapest() else f"cardinality({path.edges()})"
        place = "rank" if self.selector == "ALL SHORTEST" else "row_number"
        tables, conditions = self.part.tables_and_conditions()
        return f"""(SELECT * FROM (
            SELECT {first}.key AS here, {last}.key AS there, {measure} AS measure,
                   {place}() OVER (PARTITION BY {first}.key, {last}.key ORDER BY {measure}) AS place
            FROM {tables} WHERE {conditions}) paths WHERE place <= {self.k if "k" in self.selector else 1})"""

    def conditions(self):
        columns = zip(["here", "there"], self.ends(), self.joined)
        return [f"{self.name}.{end} = {node}.key" for end, node, is_joined in columns if is_joined]


def as_gql(text):
    """In generated text, <a> is a node's key, and a comparison with PREV is in [+ +] or [- -].

    DIVISOR(x) follows a condition that x is not 0. SQL's planner may put the division first.
    """
    text = text.replace("DIVISOR", "")
    return re.sub(r"\[[+-]|[+-]\]", "", re.sub(r"<(\w+)>", r"\1", text))


def as_sql(text):
    text = re.sub(r"DIVISOR\((.*?)\)", r"nullif(\1, 0)", text)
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
    selected: list = dataclasses.field(default_factory=list)

    def text(self, selector, has_cost, more=()):
        conditions = " AND ".join(each for each in [self.where, *more] if each)
        texts = [path.text(selector, has_cost) for path in self.paths]
        for number, each in enumerate(self.selected):
            texts.insert(0 if each.k == 1 + number else len(texts), each.text())
        paths = ", ".join(texts)
        body = paths + (f" WHERE {conditions}" if conditions else "")
        return f"{self.kind} {{ {body} }}" if "EXISTS" in self.kind else f"{self.kind} {body}"

    def tables_and_conditions(self):
        """Without its WHERE."""
        tables = [f"{each.rows()} {each.name}" for each in self.outer]
        conditions = [as_sql(each.where) for each in self.outer if each.where]
        for each in self.selected:
            tables += [f"{each.rows()} {each.name}"]
            conditions += each.conditions()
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
            return f"{self.kind} (SELECT {rest})"
        nodes = [each.name for each in self.outer if not each.arrow]
        columns = [f"{sql} AS x{i}" for i, sql in enumerate(self.exports)]
        columns += [f"{node}.key AS {node}" for node in nodes]
        keys = "".join(
            f" CROSS JOIN LATERAL (SELECT {self.name}.{node} AS key) {node}" for node in nodes
        )
        return f" LEFT JOIN LATERAL (SELECT {', '.join(columns)} {rest}) {self.name} ON true{keys}"
