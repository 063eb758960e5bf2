"""Random SQL that means the same to DuckDB and to us, over tables whose columns all have the same names."""

from collections.abc import Sequence
from itertools import count
from random import Random

ROWS = {"big": 120, "mid": 40, "few": 6, "one": 1}
NAMES = ("id", "k", "v")
JOINS = ("JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
COMPARISONS = ("=", "<>", "<", "<=", ">", ">=")
ORDERS = ("ASC NULLS FIRST", "ASC NULLS LAST", "DESC NULLS FIRST", "DESC NULLS LAST")

Columns = Sequence[str]


class RandomSql:
    def __init__(self, seed: int) -> None:
        self.random, self.aliases, self.favourite = Random(seed), count(), ""

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def fill(self, table: str) -> str:
        """An INSERT. Each table's ids start elsewhere, so that a filter on the wrong table shows."""

        def number(limit: int) -> str:
            return "NULL" if self.chance(0.15) else str(self.random.randrange(limit))

        first = self.random.randrange(12)
        rows = (f"({first + row}, {number(8)}, {number(30)})" for row in range(ROWS[table]))
        return f"INSERT INTO {table} VALUES {', '.join(rows)}"

    def query(self) -> str:
        self.favourite = self.pick("id", "id", "v", "")
        return self.join_using() if self.chance(0.1) else self.select(2)

    def join_using(self) -> str:
        (text, columns), key = self.relation(1), self.pick("id", "v")
        for _ in range(self.random.randint(1, 2)):
            other, its = self.relation(0)
            text, columns = f"{text} {self.pick(*JOINS)} {other} USING ({key})", columns + its
        items = f"{key} AS id, {self.column(columns)} AS k, {self.column(columns)} AS v"
        return f"SELECT {items} FROM {text} WHERE {self.condition(columns, 0)}"

    def change(self, table: str) -> str:
        """An UPDATE, DELETE or MERGE. It keeps the ids unique."""
        self.favourite = self.pick("id", "v", "")
        own, its = ([f"{alias}.{name}" for name in NAMES] for alias in ("t", "s"))
        source = f"(SELECT id, min(k) AS k, max(v) AS v FROM ({self.select(1)}) WHERE id IS NOT NULL GROUP BY id) s"
        when, assigned = self.condition(own + its, 0), f"k = {self.value(own + its)}, v = {self.value(own + its)}"
        return self.pick(
            f"DELETE FROM {table} t WHERE {self.condition(own, 2)}",
            f"UPDATE {table} t SET k = {self.value(own)}, v = {self.value(own)} WHERE {self.condition(own, 2)}",
            f"UPDATE {table} t SET {assigned} FROM {source} WHERE s.id = {self.column(own)} AND {when}",
            f"""MERGE INTO {table} t USING {source} ON t.id = s.id WHEN MATCHED AND {when} THEN DELETE
            WHEN MATCHED THEN UPDATE SET {assigned} WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.k, s.v)
            WHEN NOT MATCHED BY SOURCE AND {self.condition(own, 0)} THEN UPDATE SET v = {self.value(own)}""",
        )

    def column(self, columns: Columns) -> str:
        """Many of a statement's columns have one name, so that several tables' meet in a plan."""
        return self.random.choices(columns, [6 if it.endswith(self.favourite) else 1 for it in columns])[0]

    def select(self, depth: int) -> str:
        """Its columns are named as a table's are, but may be any of the source's."""
        source, columns = self.source(depth)
        where = f" WHERE {self.condition(columns, depth)}" if self.chance(0.6) else ""
        a, b, c = (self.value(columns) for _ in NAMES)
        key, other = self.column(columns), self.column(columns)
        distinct, group = "", ""
        match self.random.randrange(12):
            case 0 | 1:
                a, b, c = key, self.aggregate(columns), self.aggregate(columns)
                group = f" GROUP BY {self.pick(key, key, f'ROLLUP ({key})')}"
                group += self.pick("", "", f" HAVING {self.condition([key, self.aggregate(columns)], 0)}")
            case 2:
                a, b, c = (self.aggregate(columns) for _ in NAMES)
            case 3:
                distinct = "DISTINCT "
            case 4:
                function = self.pick("rank()", f"sum({other})", f"count({other})")
                c = f"CAST({function} OVER (PARTITION BY {key} ORDER BY {other} {self.pick(*ORDERS)}) AS BIGINT)"
        b = str(self.random.randrange(3)) if self.chance(0.15) else b
        items = ", ".join(f"{value} AS {name}" for value, name in zip((a, b, c), NAMES, strict=True))
        text = f"SELECT {distinct}{items} FROM {source}{where}{group}"
        if depth and self.chance(0.15):
            text = f"{text} {self.pick('UNION ALL', 'UNION', 'EXCEPT', 'INTERSECT')} ({self.select(0)})"
        if self.chance(0.2):
            order = ", ".join(f"{place} {self.pick(*ORDERS)}" for place in self.random.sample([1, 2, 3], 3))
            text += f" ORDER BY {order} LIMIT {self.pick('1', '3', '10', '10 OFFSET 2')}"
        return text

    def relation(self, depth: int) -> tuple[str, list[str]]:
        alias, nests = f"t{next(self.aliases)}", depth and self.chance(0.25)
        source = f"({self.select(depth - 1)})" if nests else self.random.choices(list(ROWS), [4, 4, 4, 1])[0]
        return f"{source} {alias}", [f"{alias}.{name}" for name in NAMES]

    def source(self, depth: int) -> tuple[str, list[str]]:
        text, columns = self.relation(depth)
        for _ in range(self.random.randrange(depth + 2)):
            other, its = self.relation(depth)
            on = f"{self.column(columns)} {self.pick(*'=' * 9, 'IS NOT DISTINCT FROM')} {self.column(its)}"
            if self.chance(0.3):
                on = f"({on}) AND {self.pick(self.comparison(columns, its), self.condition(columns + its, 0))}"
            text, columns = f"{text} {self.pick(*JOINS)} {other} ON {on}", columns + its
        return text, columns

    def value(self, columns: Columns) -> str:
        a, b = self.column(columns), self.column(columns)
        if self.chance(0.75):
            return a
        simple = ["3", f"({a} + 1)", f"({a} % 3)", f"({a} * 0)", f"({a} - {b})", f"coalesce({a}, {b})"]
        return self.pick(*simple, f"nullif({a}, {b})", f"CASE WHEN {self.condition(columns, 0)} THEN {a} END")

    def aggregate(self, columns: Columns) -> str:
        a = self.column(columns)
        call = self.pick("count(*)", f"count({a})", f"count(DISTINCT {a})", f"min({a})", f"max({a})", f"sum({a})")
        only = f" FILTER (WHERE {self.condition(columns, 0)})" if self.chance(0.1) else ""
        return f"CAST({call}{only} AS BIGINT)"

    def comparison(self, left: Columns, right: Columns) -> str:
        return f"{self.column(left)} {self.pick(*COMPARISONS)} {self.column(right)}"

    def condition(self, columns: Columns, depth: int) -> str:
        column, negation, number = self.column(columns), self.pick("", "NOT "), self.random.randrange(12)
        match self.random.randrange(16 if depth else 8):
            case 0 | 1:
                return self.comparison(columns, [str(number)])
            case 2:
                return self.comparison([self.value(columns)], columns)
            case 3:
                return f"{column} IS {negation}NULL"
            case 4:
                items = self.random.sample([*"01234567", "NULL", self.column(columns)], self.random.choice([2, 4]))
                return f"{column} {negation}IN ({', '.join(items)})"
            case 5:
                return f"{column} {negation}BETWEEN {number} AND {self.pick('9', '20', self.column(columns))}"
            case 6:
                return f"({column} IS {negation}DISTINCT FROM {self.pick(str(number), self.column(columns))})"
            case 7:
                return f"(({self.condition(columns, 0)}) IS {negation}{self.pick('TRUE', 'FALSE', 'NULL')})"
            case 8 | 9 | 10 | 11:
                left, right = (self.condition(columns, depth - 1) for _ in range(2))
                return f"{self.pick('', '', 'NOT ')}({left} {self.pick('AND', 'OR')} {right})"
        return self.subquery_test(columns, negation)

    def subquery_test(self, columns: Columns, negation: str) -> str:
        inner, its = self.relation(0)
        key, own = f"{self.column(its)} = {self.column(columns)}", self.condition(its, 0)
        where = self.pick(own, key, f"{key} AND {own}")
        any_where = self.pick(where, where, self.comparison(its, columns), f"{key} AND {self.comparison(its, columns)}")
        values = f"(SELECT {self.column(its)} FROM {inner} WHERE {self.pick(any_where, own, 'true')})"
        return self.pick(
            *[f"{negation}EXISTS (SELECT 1 FROM {inner} WHERE {any_where})"] * 2,
            *[f"{self.value(columns)} {negation}IN {values}"] * 2,
            f"{self.column(columns)} {self.pick(*COMPARISONS)} {self.pick('ANY', 'ALL')} {values}",
            self.comparison(columns, [f"(SELECT {self.aggregate(its)} FROM {inner} WHERE {where})"]),
        )
