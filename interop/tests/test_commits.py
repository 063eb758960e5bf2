"""Many processes commit to one table, and Iceberg Java's catalog takes our transactions."""

import subprocess
import time
from collections import Counter
from contextlib import ExitStack

import pyarrow as pa
import pytest
from pyiceberg.catalog import Catalog
from pyiceberg.table import StaticTable, Table

from peers.reference import ReferenceServer
from peers.sastrugi import Driver, Sastrugi, executables
from peers.spark import Spark

WRITERS, TURNS = 16, 25
NO_ROWS = pa.schema([("writer", pa.int64()), ("turn", pa.int64())]).empty_table()


def race(catalog: str, table: str) -> None:
    """Runs the writers, which all begin when their input closes. `pytest -s` shows what it took."""
    with ExitStack() as stack:
        writers = []
        for number in range(WRITERS):
            command = [str(executables()["bin", "appender"]), catalog, table, str(number), str(TURNS)]
            writers.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            )
            stack.callback(writers[-1].kill)
        start = time.monotonic()
        for writer in writers:
            assert writer.stdin
            writer.stdin.close()
        assert [writer.wait(timeout=1200) for writer in writers] == [0] * WRITERS
        attempts = [int(line) for writer in writers for line in writer.stdout or []]
    print(f"{time.monotonic() - start:.1f} s, {sum(attempts)} requests, at most {max(attempts)} for one commit")
    assert sum(attempts) > len(attempts) == WRITERS * TURNS, "the writers never met"


def assert_every_row_once(table: Table, ours: pa.Table) -> None:
    snapshots = sorted(table.snapshots(), key=lambda snapshot: snapshot.sequence_number or 0)
    assert len(snapshots) == WRITERS * TURNS
    assert [each.parent_snapshot_id for each in snapshots] == [None, *(each.snapshot_id for each in snapshots[:-1])]
    expected = Counter((writer, turn) for writer in range(WRITERS) for turn in range(TURNS))
    for rows in (ours, table.scan().to_arrow()):
        assert Counter((row["writer"], row["turn"]) for row in rows.to_pylist()) == expected


def test_sixteen_processes_append_on_sqlite(sastrugi: Sastrugi) -> None:
    sastrugi.run("table", "create", "db.t", "--column", "writer=long", "--column", "turn=long")
    race(sastrugi.catalog, "db.t")
    assert_every_row_once(StaticTable.from_metadata(sastrugi.metadata_location("db.t")), sastrugi.scan("db.t"))


def test_sixteen_processes_append_on_rest(
    sastrugi: Sastrugi, reference: ReferenceServer, pyiceberg: Catalog, namespace: str
) -> None:
    name = f"{namespace}.t"
    pyiceberg.create_table(name, NO_ROWS.schema)
    race(reference.uri, name)
    assert_every_row_once(pyiceberg.load_table(name), sastrugi.on(reference.uri).scan(name))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_spark_reads_what_transactions_made(
    driver: Driver, reference: ReferenceServer, spark: Spark, namespace: str, version: int
) -> None:
    driver.program("transactions", reference.uri, namespace, str(version))
    expected: dict[str, list[dict[str, int | None]]] = {
        "created": [{"id": 1}, {"id": 2}, {"id": 11}],
        "rebased": [{"id": 2, "n": None}, {"id": 3, "n": 30}, {"id": 11, "n": None}, {"id": 21, "n": None}],
        "replaced": [{"n": 70, "id": 7}],
        "refilled": [{"id": 8}],
        "source": [{"id": 1}, {"id": 2}],
        "target": [{"id": 1}, {"id": 2}, {"id": 11}, {"id": 11}, {"id": 21}],
    }
    for name, rows in expected.items():
        table = f"ref.{namespace}.{name}"
        assert spark.query(f"SELECT * FROM {table} ORDER BY id").to_pylist() == rows, name
        if version == 3:
            row_ids = spark.query(f"SELECT _row_id FROM {table}").column(0).to_pylist()
            assert len(set(row_ids) - {None}) == len(rows), name
