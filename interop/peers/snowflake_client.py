"""Sastrugi's SQL client and loader, through the program `snowflake_client` in `driver/`."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from peers.fakesnow import Fakesnow
from peers.sastrugi import Driver

# Each is a column and a value, or a column and half-open bounds.
Partitions = Sequence[Sequence[str]]


@dataclass(frozen=True)
class SnowflakeClient:
    server: Fakesnow
    database: str = "DB"

    @property
    def env(self) -> dict[str, str]:
        return {**self.server.env, "SNOWFLAKE_DATABASE": self.database}

    def run(self, *arguments: str | Path) -> bytes:
        return Driver().program("snowflake_client", *arguments, env=self.env)

    def sql(self, *statements: str | Sequence[str]) -> pa.Table:
        """The result of the last statement. One that is a list has its parameters after its text."""
        lists = [[each] if isinstance(each, str) else each for each in statements]
        return pa.ipc.open_stream(self.run("sql", json.dumps(lists))).read_all()

    def load(self, how: str, table: str, rows: pa.Table, partitions: Partitions | None = None) -> Any:
        """The report of `append`, `replace` or `replace-all`."""
        with tempfile.NamedTemporaryFile() as file:
            with pa.ipc.new_stream(file.name, rows.schema) as writer:
                writer.write_table(rows)
            return json.loads(self.run(how, table, file.name, *([json.dumps(partitions)] if partitions else [])))

    def read(self, table: str, partitions: Partitions) -> pa.Table:
        return pa.ipc.open_stream(self.run("read", table, json.dumps(partitions))).read_all()


def tuples(rows: pa.Table) -> list[tuple[Any, ...]]:
    """Rows as the official connector gives them."""
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
