"""Random queries and writes give DuckDB's rows. `SASTRUGI_SQL_SEEDS=0..20` tries more of them."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import pytest

from peers.cluster import cluster
from peers.process import CommandFailed
from peers.random_sql import NAMES, ROWS, RandomSql
from peers.sastrugi import Sastrugi

SEEDS = range(*map(int, os.environ.get("SASTRUGI_SQL_SEEDS", "0..2").split("..")))
MOST_ROWS = 3000
MODES = ("merge-on-read", "copy-on-write")
# DataFusion fails so on a few valid queries, as the limits in docs/sql.md say.
KNOWN_ERRORS = ("Ambiguous reference to unqualified field", "Expects PARTITION BY expression to be ordered")

Rows = list[tuple[int | None, ...]]


class Engines:
    """The same small tables in DuckDB and in a warehouse."""

    def __init__(self, ours: Sastrugi, seed: int, script: Path) -> None:
        self.ours, self.sql, self.script, self.duck = ours, RandomSql(seed), script, duckdb.connect()
        # With its optimiser, DuckDB too answers some of these wrongly.
        self.duck.execute("PRAGMA disable_optimizer")
        for table in ROWS:
            create, fill = f"CREATE TABLE {table} (id BIGINT NOT NULL, k BIGINT, v BIGINT)", self.sql.fill(table)
            self.duck.execute(f"{create}; {fill}")
            ours.sql(
                f"CREATE SCHEMA IF NOT EXISTS s; USE s; {create} {'PARTITIONED BY (k)' * (table != 'mid')}; {fill}"
            )
        # With an odd seed, joins are partitioned as those of large tables are.
        limits = [f"SET datafusion.optimizer.hash_join_single_partition_threshold{it} = 0" for it in ("", "_rows")]
        self.settings = ["USE s", *limits * (seed % 2)]

    def queries(self, wanted: int) -> list[tuple[str, str]]:
        queries = (self.sql.query() for _ in range(wanted))
        return [(it, it) for it in queries if len(self.duck.execute(it).fetchmany(MOST_ROWS)) < MOST_ROWS]

    def answers(self, statements: Sequence[str], *options: str) -> list[Rows | None]:
        """The rows of each, or None for one that meets a known error."""
        found: list[Rows | None] = []
        while rest := statements[len(found) :]:
            self.script.write_text(";\n".join([*self.settings, *(f"{it};\nSELECT 1 AS done" for it in rest)]))
            try:
                found += results(self.ours.run("sql", "--file", self.script, "--format", "jsonl", *options).decode())
            except CommandFailed as failure:
                assert any(known in failure.stderr for known in KNOWN_ERRORS), failure.stderr
                found += [*results(failure.stdout), None]
        return found

    def compare(self, cases: Sequence[tuple[str, str]], *options: str) -> None:
        """Each case is our statements and DuckDB's, which end in a query."""
        answers = self.answers([ours for ours, _ in cases], *options)
        for (ours, theirs), rows in zip(cases, answers, strict=True):
            assert rows is None or Counter(rows) == Counter(self.duck.execute(theirs).fetchall()), ours
        assert answers.count(None) <= 2
        assert sum(map(bool, answers)) > len(cases) / 3


def results(output: str) -> Iterator[Rows]:
    rows: Rows = []
    for row in map(json.loads, output.splitlines()):
        if "done" in row:
            yield rows
            rows = []
        else:
            rows.append(tuple(row.get(name) for name in NAMES))


@pytest.fixture(params=SEEDS)
def engines(request: pytest.FixtureRequest, sastrugi: Sastrugi, tmp_path: Path) -> Engines:
    return Engines(sastrugi, request.param, tmp_path / "script.sql")


def test_queries(engines: Engines) -> None:
    for _ in range(2):
        engines.compare(engines.queries(100))


def test_queries_on_a_cluster(engines: Engines, tmp_path: Path) -> None:
    with cluster(engines.ours, tmp_path, workers=2) as running:
        engines.compare(engines.queries(50), "--coordinator", running.url)


def test_writes(engines: Engines) -> None:
    def case() -> tuple[str, str]:
        sql = engines.sql
        modes = "".join(f", 'write.{it}.mode' = '{sql.pick(*MODES)}'" for it in ("delete", "update", "merge"))
        layout = (
            f"{sql.pick('', 'PARTITIONED BY (k)')} TBLPROPERTIES ('format-version' = '{sql.pick('2', '3')}'{modes})"
        )
        rest = f"AS SELECT * FROM mid; {sql.change('w')}; SELECT * FROM w"
        return f"DROP TABLE IF EXISTS w; CREATE TABLE w {layout} {rest}", f"CREATE OR REPLACE TABLE w {rest}"

    engines.compare([case() for _ in range(30)])
