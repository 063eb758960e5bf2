"""Snowflake's side, through its official Python connector."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
from snowflake.connector import DictCursor, ProgrammingError, SnowflakeConnection

from live.columns import LEAVES, Column, canonical
from live.model import Table, Where
from live.side import SqlSide

TYPES = {
    "time": "TIME(6)",
    "timestamp": "TIMESTAMP_NTZ(6)",
    "timestamptz": "TIMESTAMP_LTZ(6)",
    "timestamp_ns": "TIMESTAMP_NTZ(9)",
    "timestamptz_ns": "TIMESTAMP_LTZ(9)",
}
READ = {
    "timestamp": "DATE_PART(EPOCH_MICROSECOND, {0})",
    "timestamptz": "DATE_PART(EPOCH_MICROSECOND, {0})",
    "timestamp_ns": "DATE_PART(EPOCH_NANOSECOND, {0})",
    "timestamptz_ns": "DATE_PART(EPOCH_NANOSECOND, {0})",
    "uuid": "{0}::VARCHAR",
    "geometry": "ST_ASWKB({0})",
    "geography": "ST_ASWKB({0})",
}


def quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


class SnowflakeSide(SqlSide):
    name = "snowflake"
    alter_table = "ALTER ICEBERG TABLE"
    set_type = "SET DATA TYPE"

    def __init__(self, connection: SnowflakeConnection, database: str, schema: str, volume: str) -> None:
        super().__init__(f"{database}.{schema}")
        self.connection, self.volume = connection, volume

    def execute(self, sql: str) -> list[tuple[object, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return [tuple(row) for row in cursor.fetchall()]

    def records(self, sql: str) -> list[dict[str, Any]]:
        with self.connection.cursor(DictCursor) as cursor:
            cursor.execute(sql)
            return [dict(row) for row in cursor.fetchall()]

    def change(self, table: Table, sql: str) -> None:
        self.execute(sql)
        # Snowflake otherwise writes Iceberg metadata when it sees fit. Without it, reads have to wait.
        with suppress(ProgrammingError):
            self.execute(f"SELECT SYSTEM$GET_ICEBERG_TABLE_INFORMATION({quoted(self.named(table))})")

    def create_namespace(self) -> None:
        # A table that is created through Horizon takes its schema's volume.
        self.execute(f"CREATE SCHEMA {self.namespace} EXTERNAL_VOLUME = {quoted(self.volume)} CATALOG = 'SNOWFLAKE'")

    def drop_namespace(self, tables: Sequence[str]) -> None:
        self.execute(f"DROP SCHEMA {self.namespace} CASCADE")

    def type_of(self, column: Column) -> str:
        if pa.types.is_nested(column.arrow):
            return structured_type(column.arrow)
        return TYPES.get(column.type) or column.type.upper().replace("[", "(").replace("]", ")")

    def native_type_of(self, column: Column) -> str:
        """For casts and native tables, which do not know all of Iceberg's names."""
        return "BINARY" if column.kind == "fixed" else re.sub(r"\bLONG\b", "BIGINT", self.type_of(column))

    def create(self, table: Table) -> None:
        options = [f"PARTITION BY ({table.partition_by})"] if table.partition_by else []
        options += [f"CATALOG = 'SNOWFLAKE' EXTERNAL_VOLUME = {quoted(self.volume)} ICEBERG_VERSION = {table.version}"]
        options += ["ICEBERG_MERGE_ON_READ_BEHAVIOR = 'enabled'"] if table.merge_on_read else []
        self.change(table, f"CREATE ICEBERG TABLE {self.declared(table)} {' '.join(options)}")

    def source(self, table: Table, rows: pa.Table) -> str:
        """`VALUES` takes neither `PARSE_JSON` nor structured casts."""
        cells = [[f"{self.literal(it, cell)} AS {it.name}" for cell in rows[it.name]] for it in table.columns]
        return " UNION ALL ".join(f"SELECT {', '.join(row)}" for row in zip(*cells, strict=True))

    def literal(self, column: Column, cell: pa.Scalar) -> str:
        cast = self.native_type_of(column)
        if not cell.is_valid:
            return f"TO_{cast}(NULL::VARCHAR)" if column.kind in ("geometry", "geography") else f"NULL::{cast}"
        match column.kind:
            case "binary" | "fixed":
                return f"TO_BINARY('{cell.as_py().hex()}', 'HEX')"
            case "geometry" | "geography":
                srid = ", 4326" if column.kind == "geometry" else ""
                return f"TO_{cast}(TO_BINARY('{cell.as_py().hex()}', 'HEX'){srid})"
            case "variant":
                return f"PARSE_JSON({quoted(cell.as_py())})"
            case "struct" | "list" | "map":
                return f"PARSE_JSON({quoted(json.dumps(cell.as_py(maps_as_pydicts='strict')))})::{cast}"
            case "float" | "double":
                return f"'{cell.as_py()!r}'::DOUBLE"
            case "decimal":
                return f"'{cell.as_py():f}'::{cast}"
            case "timestamptz" | "timestamptz_ns":
                return f"'{cell.cast(pa.timestamp(cell.type.unit)).cast(pa.string())}+00:00'::{cast}"
        return f"{quoted(cell.cast(pa.string()).as_py())}::{cast}"

    def ids(self, count: int) -> str:
        return f"SELECT ROW_NUMBER() OVER (ORDER BY SEQ8()) - 1 AS ID FROM TABLE(GENERATOR(ROWCOUNT => {count}))"

    def read(self, table: Table, where: Where | None = None) -> pa.Table:
        rows = self.execute(self.selecting(table, lambda it: READ.get(it.kind, "{0}").format(it.name), where))
        columns = enumerate(table.columns)
        return pa.table({it.name: pa.array([plain(it, row[at]) for row in rows], it.arrow) for at, it in columns})


def structured_type(kind: pa.DataType) -> str:
    if pa.types.is_struct(kind):
        return f"OBJECT({', '.join(f'{field.name} {structured_type(field.type)}' for field in kind)})"
    if pa.types.is_map(kind):
        return f"MAP({structured_type(kind.key_type)}, {structured_type(kind.item_type)})"
    return f"ARRAY({structured_type(kind.value_type)})" if pa.types.is_list(kind) else LEAVES[kind].upper()


def plain(column: Column, value: Any) -> Any:
    """A value of the connector's, as Arrow takes it."""
    if value is None:
        return None
    if isinstance(value, str) and (column.kind == "variant" or pa.types.is_nested(column.arrow)):
        # A null element comes as the bare word `undefined`.
        value = json.loads(re.sub(r'("(?:[^"\\]|\\.)*")|undefined', lambda found: found[1] or "null", value))
    if column.kind == "variant":
        return canonical(value)
    if isinstance(value, dict) and column.kind == "map":
        return list(value.items())
    return bytes(value) if isinstance(value, bytearray) else value
