"""DuckDB on the reference REST catalog."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from live.columns import Column, with_json_variants
from live.log import Log
from live.model import Table, Where
from live.settings import Settings
from live.side import Engine, SqlSide
from peers.duck import Duck
from peers.reference import reference_server

WRITTEN = {"variant": "{0}::JSON::VARIANT", "geometry": "ST_GeomFromWKB({0})", "uuid": "{0}::UUID"}
# Its Arrow output has no variant type.
READ = {"variant": "CASE WHEN {0} IS NOT NULL THEN variant_to_parquet_variant({0}) END", "geometry": "ST_AsWKB({0})"}


class DuckSide(SqlSide):
    name = "duckdb"
    lacks = {"timestamptz_ns", "geography"}
    cannot_create = {"fixed"}

    def __init__(self, duck: Duck, namespace: str) -> None:
        super().__init__(f"ref.{namespace}")
        self.duck = duck

    def execute(self, sql: str) -> list[tuple[object, ...]]:
        return self.duck.connection.execute(sql).fetchall()

    def type_of(self, column: Column) -> str:
        if column.kind in WRITTEN:
            return column.kind
        return str(self.duck.connection.from_arrow(pa.table([pa.array([], column.arrow)], ["c"])).types[0])

    def create(self, table: Table) -> None:
        partitions = f"PARTITIONED BY ({table.partition_by})" if table.partition_by else ""
        modes = "".join(f", 'write.{it}.mode' = 'merge-on-read'" for it in ("delete", "update", "merge"))
        self.execute(
            f"CREATE TABLE {self.declared(table)} {partitions} WITH ('format-version' = {table.version}{modes})"
        )

    def source(self, table: Table, rows: pa.Table) -> str:
        self.duck.connection.register("source", rows)
        columns = (f"{WRITTEN.get(it.kind, '{0}').format(it.name)} AS {it.name}" for it in table.columns)
        return f"SELECT {', '.join(columns)} FROM source"

    def ids(self, count: int) -> str:
        return f"SELECT range AS ID FROM range({count})"

    def read(self, table: Table, where: Where | None = None) -> pa.Table:
        rows = self.duck.query(self.selecting(table, lambda it: READ.get(it.kind, "{0}").format(it.name), where))
        return with_json_variants(rows, table.columns)


@contextmanager
def engine(settings: Settings, log: Log) -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as folder, reference_server(Path(folder)) as server:
        duck = Duck()
        duck.attach("ref", server.uri)
        yield Engine(server.uri, DuckSide(duck, settings.namespace))
