"""Spark on the reference REST catalog, with DuckDB and Iceberg Java for the types that it lacks."""

import os
import re
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg.catalog.rest import RestCatalog

from live.columns import Column
from live.engines.duckdb import DuckSide
from live.log import Log
from live.model import Table, Where
from live.ours import MODES
from live.settings import Settings
from live.side import Engine, Reader, SqlSide
from peers.duck import Duck
from peers.iceberg_java import IcebergJava
from peers.reference import reference_server
from peers.spark import Spark, spark_session
from peers.values import Rows

TYPES = {"timestamp": "timestamp_ntz", "timestamptz": "timestamp"}


class SparkSide(SqlSide):
    name = "spark"
    lacks = {"time", "timestamp_ns", "timestamptz_ns", "variant", "geometry", "geography"}
    cannot_create = {"uuid", "fixed"}

    def __init__(self, spark: Spark, namespace: str, folder: Path) -> None:
        super().__init__(f"ref.{namespace}")
        self.spark, self.folder = spark, folder

    def execute(self, sql: str) -> list[tuple[object, ...]]:
        return [tuple(row) for row in self.spark.session.sql(sql).collect()]

    def type_of(self, column: Column) -> str:
        return TYPES.get(column.type) or re.sub(r"\blist<", "array<", column.type)

    def create(self, table: Table) -> None:
        modes = "".join(f", '{mode}' = 'merge-on-read'" for mode in MODES if table.merge_on_read)
        partitions = f"PARTITIONED BY ({table.partition_by})" if table.partition_by else ""
        properties = f"TBLPROPERTIES ('format-version' = {table.version}{modes})"
        self.execute(f"CREATE TABLE {self.declared(table)} USING iceberg {partitions} {properties}")

    def source(self, table: Table, rows: pa.Table) -> str:
        path = self.folder / f"{uuid.uuid4().hex}.parquet"
        pq.write_table(rows, path)
        return f"SELECT * FROM parquet.`{path}`"

    def ids(self, count: int) -> str:
        return f"SELECT id AS ID FROM range({count})"

    def read(self, table: Table, where: Where | None = None) -> pa.Table:
        return self.spark.query(self.selecting(table, lambda column: column.name, where))


class JavaReader:
    """Reads whole tables, without a filter."""

    name = "iceberg-java"
    lacks: Collection[str] = {"variant", "geometry", "geography"}

    def __init__(self, spark: Spark, uri: str, namespace: str) -> None:
        self.java, self.catalog, self.namespace = IcebergJava(spark), RestCatalog("ref", uri=uri), namespace

    def read(self, table: Table, where: Where | None = None) -> Rows:
        return self.java.read(self.catalog.load_table((self.namespace, table.name)).metadata_location)


@contextmanager
def engine(settings: Settings, log: Log) -> Iterator[Engine]:
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with (
        tempfile.TemporaryDirectory() as folder,
        reference_server(Path(folder)) as server,
        spark_session(Path(folder, "spark")) as spark,
    ):
        spark.add_catalog("ref", {"type": "rest", "uri": server.uri})
        duck = Duck()
        duck.attach("ref", server.uri)
        substitutes: list[Reader] = [
            DuckSide(duck, settings.namespace),
            JavaReader(spark, server.uri, settings.namespace),
        ]
        yield Engine(server.uri, SparkSide(spark, settings.namespace, Path(folder)), substitutes)
