"""Reads through `sastrugi sql` match the other engine's: embedded, on a coordinator alone, and on two workers."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from live import harness
from live.columns import with_json_variants
from live.engines.duckdb import DuckSide
from live.engines.spark import JavaReader, SparkSide
from live.log import Log
from live.model import CHECKSUMS, Table, Where
from live.ours import Ours
from live.settings import Settings
from live.side import Engine, Reader
from peers.cluster import Cluster, cluster
from peers.duck import Duck
from peers.reference import ReferenceServer
from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.values import assert_same_rows


@dataclass
class Modes:
    """The three ways to run a query on the reference server. Unquoted names fold to the harness's capitals."""

    cli: Sastrugi
    alone: Cluster
    with_workers: Cluster

    def query(self, sql: str) -> pa.Table:
        """The rows, which must be the same in each mode. With workers, they must have read every file."""
        embedded = self.cli.sql(sql)
        alone, files = self.on(self.alone, sql)
        assert_same_rows(alone, embedded, "a coordinator alone against embedded")
        distributed, by_process = self.on(self.with_workers, sql)
        assert_same_rows(distributed, embedded, "workers against embedded")
        assert files[0] > 0 or len(embedded) == 0, f"rows came from no file: {sql}"
        assert by_process[0] == 0 and sum(by_process) >= files[0], f"{by_process} files were read, of {files}: {sql}"
        return embedded

    def on(self, cluster: Cluster, sql: str) -> tuple[pa.Table, list[int]]:
        """The rows, and how many files the coordinator and each worker read for them."""
        before = cluster.files_read()
        rows = self.cli.sql(sql, "--coordinator", cluster.url)
        return rows, [now - then for now, then in zip(cluster.files_read(), before, strict=True)]


@pytest.fixture(scope="module")
def modes(binary: Path, reference: ReferenceServer, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Modes]:
    cli = Sastrugi(binary, reference.uri, ("--set", "identifier-case=upper"))
    with (
        cluster(cli, tmp_path_factory.mktemp("alone"), workers=0) as alone,
        cluster(cli, tmp_path_factory.mktemp("workers"), workers=2) as with_workers,
    ):
        yield Modes(cli, alone, with_workers)


class OursInSql(Ours):
    def __init__(self, modes: Modes, namespace: str) -> None:
        super().__init__(modes.cli, namespace)
        self.modes = modes

    def read(self, table: Table, where: Where | None = None) -> pa.Table:
        rows = self.modes.query(
            f"SELECT * FROM {self.namespace}.{table.name}" + (f" WHERE {where.sql}" if where else "")
        )
        return with_json_variants(rows, table.columns)

    def checksums(self, table: Table) -> list[int]:
        sums = re.sub(r"MOD\((\w+), (\d+)\)", r"\1 % \2", ", ".join(CHECKSUMS))
        return [it[0].as_py() for it in self.modes.query(f"SELECT {sums} FROM {self.namespace}.{table.name}").columns]


def test_the_harnesses_reads_agree_in_every_mode(
    modes: Modes, spark: Spark, duck: Duck, reference: ReferenceServer, tmp_path: Path
) -> None:
    # Both sides write to every table, so one of each pair is enough. So is one of the large ones.
    only = "[!M]*_THEIRS,MILLION_V3_THEIRS,ZONED_NANOS_OURS,PARTITIONED_OURS"
    settings, output = Settings({"SASTRUGI_LIVE_ONLY": only}), io.StringIO()
    namespace = settings.namespace
    others: list[Reader] = [DuckSide(duck, namespace), JavaReader(spark, reference.uri, namespace)]
    engine = Engine(reference.uri, SparkSide(spark, namespace, tmp_path), others)
    assert harness.run(engine, settings, Log(output), OursInSql(modes, namespace)), output.getvalue()
    assert output.getvalue().endswith("12 tables, 44 reads, 0 probes: 0 mismatches, 0 failures\n")
    assert all(modes.with_workers.files_read()[1:]), "a worker had no share"


def test_a_table_that_never_evolved_may_have_files_in_two_column_orders(
    modes: Modes, sastrugi: Sastrugi, spark: Spark, reference: ReferenceServer, namespace: str, tmp_path: Path
) -> None:
    """The columns have one type, so a read by position would swap them and raise no error."""
    table, names = f"{namespace}.t", ["ID", "A", "B"]
    spark.execute(f"CREATE TABLE ref.{table} (ID long, A long, B long) USING iceberg")
    schema = pa.schema(pa.field(it, pa.int64(), metadata={"PARQUET:field_id": str(n)}) for n, it in enumerate(names, 1))
    rows = pa.table([range(8), range(100, 108), range(200, 208)], schema)
    for part in range(4):
        file = tmp_path / f"{part}.parquet"
        pq.write_table(rows.slice(2 * part, 2).select(names if part % 2 else ["B", "ID", "A"]), file)
        sastrugi.on(reference.uri).run("add-files", table, file)
    assert len(spark.java_table(f"ref.{table}").schemas()) == 1
    assert_same_rows(spark.query(f"SELECT * FROM ref.{table}"), rows)
    for query in ("SELECT * FROM {}", "SELECT B, ID FROM {} WHERE A BETWEEN 101 AND 104"):
        assert_same_rows(modes.query(query.format(f'"{namespace}"."t"')), spark.query(query.format(f"ref.{table}")))


def test_workers_apply_sparks_deletion_vectors_and_keep_its_lineage(modes: Modes, spark: Spark, namespace: str) -> None:
    table, ours = f"ref.{namespace}.t", f'"{namespace}"."t"'
    spark.execute(
        f"""CREATE TABLE {table} USING iceberg PARTITIONED BY (PART) TBLPROPERTIES ('format-version' = 3,
            'write.delete.mode' = 'merge-on-read') AS SELECT id AS ID, id % 4 AS PART FROM range(4000)""",
        f"DELETE FROM {table} WHERE ID % 7 = 0 OR ID BETWEEN 1000 AND 1999",
    )
    assert spark.query(f"SELECT file_format FROM {table}.delete_files")["file_format"].to_pylist() == ["PUFFIN"] * 4
    before = modes.with_workers.files_read()
    for query in (
        "SELECT ID, _pos, _row_id, _last_updated_sequence_number FROM {0}",
        "SELECT a.PART, count(*) AS N FROM {0} a JOIN {0} b ON a.ID = b.ID + 1 WHERE b.ID < 2500 GROUP BY a.PART",
    ):
        assert_same_rows(modes.query(query.format(ours)), spark.query(query.format(table)), query)
    assert all(now > then for now, then in zip(modes.with_workers.files_read()[1:], before[1:], strict=True))
