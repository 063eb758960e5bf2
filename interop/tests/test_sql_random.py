"""Random queries and writes give DuckDB's rows. `SASTRUGI_SQL_SEEDS=0..20` tries more of them."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import pytest

from peers.cluster import cluster
from peers.random_sql import NAMES, ROWS, RandomSql
from peers.sastrugi import Sastrugi

SEEDS = range(*map(int, os.environ.get("SASTRUGI_SQL_SEEDS", "0..2").split("..")))
MOST_ROWS = 3000
MODES = ("merge-on-read", "copy-on-write")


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

    def compare(self, cases: Sequence[tuple[str, str]], *options: str) -> None:
        """Each case is our statements and DuckDB's, which end in a query."""
        statements = [*self.settings, *(f"{ours};\nSELECT 1 AS done" for ours, _ in cases)]
        self.script.write_text(";\n".join(statements))
        answers = results(self.ours.run("sql", "--file", self.script, "--format", "jsonl", *options))
        with_rows = 0
        for (ours, theirs), rows in zip(cases, answers, strict=True):
            assert Counter(rows) == Counter(self.duck.execute(theirs).fetchall()), ours
            with_rows += bool(rows)
        assert with_rows > len(cases) / 3


def results(output: bytes) -> Iterator[list[tuple[int | None, ...]]]:
    rows: list[tuple[int | None, ...]] = []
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
