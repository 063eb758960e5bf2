"""DuckDB with its Iceberg extension."""

from importlib.resources import files
from pathlib import Path

import duckdb
import pyarrow as pa


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


class Duck:
    """One in-memory database."""

    def __init__(self) -> None:
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        for name in ("avro", "httpfs", "iceberg"):
            self.load_extension(name)
        self.execute("SET TimeZone = 'UTC'")
        # With its cache, DuckDB sometimes takes one deletion vector of a Puffin file for another, Spark's too.
        self.execute("SET enable_external_file_cache = false")

    def load_extension(self, name: str) -> None:
        """From its Python package."""
        wheel = Path(str(files(f"duckdb_extension_{name}")))
        self.connection.load_extension(str(next(wheel.rglob("*.duckdb_extension"))))

    def attach(self, name: str, uri: str) -> None:
        """Adds a REST catalog that needs no authentication."""
        self.execute(f"ATTACH '' AS {name} (TYPE iceberg, ENDPOINT {quoted(uri)}, AUTHORIZATION_TYPE 'none')")

    def execute(self, *statements: str) -> None:
        for statement in statements:
            self.connection.execute(statement)

    def query(self, sql: str) -> pa.Table:
        return self.connection.sql(sql).to_arrow_table()

    def scan(self, metadata_file: str, columns: str = "*", where: str = "true") -> pa.Table:
        return self.query(f"SELECT {columns} FROM iceberg_scan({quoted(metadata_file)}) WHERE {where}")
