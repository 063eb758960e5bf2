"""Spark with Iceberg's runtime."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from peers.jvm import JVM_OPTIONS, class_path


class Spark:
    """One local session. Its catalog `ref` is the reference server; `load` reads a table that is in no catalog."""

    def __init__(self, session: SparkSession) -> None:
        self.session = session

    @property
    def jvm(self) -> Any:
        """The Java classes in Spark's process: Iceberg's, and those in `interop/java`."""
        return self.session._jvm

    def add_catalog(self, name: str, properties: Mapping[str, str]) -> None:
        """Spark keeps a catalog once it has used it, so each set of properties needs a name of its own."""
        self.session.conf.set(f"spark.sql.catalog.{name}", "org.apache.iceberg.spark.SparkCatalog")
        # A cache would hide the commits of other writers.
        for key, value in {"cache-enabled": "false", **properties}.items():
            self.session.conf.set(f"spark.sql.catalog.{name}.{key}", value)

    def execute(self, *statements: str) -> None:
        for statement in statements:
            self.session.sql(statement)

    def query(self, sql: str) -> pa.Table:
        return self.collect(self.session.sql(sql))

    def load(self, metadata_file: str, options: Mapping[str, str] | None = None) -> DataFrame:
        """A table by its path. With a suffix such as `#files`, one of its metadata tables."""
        return self.session.read.format("iceberg").options(**(options or {})).load(metadata_file)

    def java_table(self, table: str) -> Any:
        """Iceberg Java's `Table` for `catalog.namespace.table`."""
        return self.jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(self.session._jsparkSession, table)

    def metadata_location(self, table: str) -> str:
        return str(self.java_table(table).operations().current().metadataFileLocation())

    @staticmethod
    def collect(frame: DataFrame) -> pa.Table:
        """The rows as Arrow, since Python's own types cannot hold every date and timestamp."""
        batches = frame._collect_as_arrow()
        return pa.Table.from_batches(batches) if batches else pa.table({name: [] for name in frame.columns})


@contextmanager
def spark_session(folder: Path) -> Iterator[Spark]:
    settings: dict[str, Any] = {
        "spark.driver.extraClassPath": class_path(),
        "spark.driver.extraJavaOptions": " ".join(JVM_OPTIONS),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.warehouse.dir": str(folder),
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        # Loading by path goes through this catalog, which would otherwise be a Hive metastore.
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": str(folder),
        "spark.sql.catalog.default_iceberg.cache-enabled": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    try:
        yield Spark(session)
    finally:
        session.stop()
