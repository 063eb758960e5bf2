"""Sastrugi's side, through its command line."""

import itertools
import json
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from live.columns import LEAVES, Column, with_json_variants
from live.model import Table, Where, checksums_of, large_rows
from live.side import Side
from peers.samples import VARIANT
from peers.sastrugi import Sastrugi
from peers.variant import encode_variant

MODES = [f"write.{operation}.mode" for operation in ("delete", "update", "merge")]


@contextmanager
def parquet_file(table: Table, rows: pa.Table) -> Iterator[Path]:
    for at, column in enumerate(table.columns):
        if column.kind == "uuid":
            cells = [text and uuid.UUID(text).bytes for text in rows[at].to_pylist()]
            rows = rows.set_column(at, column.name, pa.array(cells, pa.uuid()))
        elif column.kind == "variant":
            cells = [text and encode_variant(json.loads(text)) for text in rows[at].to_pylist()]
            rows = rows.set_column(at, column.name, pa.array(cells, VARIANT))
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(rows, Path(folder, "rows.parquet"))
        yield Path(folder, "rows.parquet")


def schema_json(table: Table) -> dict[str, object]:
    ids = itertools.count(1)

    def field(name: str, kind: object) -> dict[str, object]:
        return {"id": next(ids), "name": name, "type": kind, "required": False}

    def nested(kind: pa.DataType) -> object:
        if pa.types.is_struct(kind):
            return {"type": "struct", "fields": [field(it.name, nested(it.type)) for it in kind]}
        if pa.types.is_map(kind):
            key = {"key-id": next(ids), "key": nested(kind.key_type)}
            return {
                "type": "map",
                **key,
                "value-id": next(ids),
                "value": nested(kind.item_type),
                "value-required": False,
            }
        if pa.types.is_list(kind):
            return {
                "type": "list",
                "element-id": next(ids),
                "element": nested(kind.value_type),
                "element-required": False,
            }
        return LEAVES[kind]

    fields = [field(it.name, nested(it.arrow) if pa.types.is_nested(it.arrow) else it.type) for it in table.columns]
    return {"type": "struct", "fields": fields}


class Ours(Side):
    name = "sastrugi"

    def __init__(self, cli: Sastrugi, namespace: str) -> None:
        self.cli, self.namespace = cli, namespace

    def run(self, command: str, table: Table, *arguments: str | Path) -> bytes:
        return self.cli.run(*command.split(), f"{self.namespace}.{table.name}", *arguments)

    def create(self, table: Table) -> None:
        options = [f"--partition-by={table.partition_by}"] if table.partition_by else []
        options += [f"--property={mode}=merge-on-read" for mode in MODES if table.merge_on_read]
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(schema_json(table), file)
            file.flush()
            self.run("table create", table, f"--schema={file.name}", f"--format-version={table.version}", *options)

    def insert(self, table: Table, rows: pa.Table) -> None:
        with parquet_file(table, rows) as file:
            self.run("append", table, file)

    def insert_large(self, table: Table, count: int) -> None:
        self.insert(table, large_rows(count))

    def delete(self, table: Table, where: Where) -> None:
        self.run("delete", table, "--filter", where.sql)

    def update(self, table: Table, column: str, text: str, where: Where) -> None:
        self.run("update", table, "--assign", f"{column} = '{text}'", "--filter", where.sql)

    def merge(self, table: Table, rows: pa.Table) -> None:
        with parquet_file(table, rows) as file:
            self.run("merge", table, file, "--on", "ID")

    def alter(self, table: Table, old: Column | None, new: Column | None) -> None:
        if old and new and old.name != new.name:
            self.run("alter", table, "rename-column", old.name, new.name)
        elif new:
            self.run("alter", table, "widen-column" if old else "add-column", new.name, new.type)
        elif old:
            self.run("alter", table, "drop-column", old.name)

    def read(self, table: Table, where: Where | None = None) -> pa.Table:
        rows = self.cli.scan(f"{self.namespace}.{table.name}", *(["--filter", where.sql] if where else []))
        return with_json_variants(rows, table.columns)

    def checksums(self, table: Table) -> list[int]:
        return checksums_of(self.read(table))

    def tasks(self, table: Table) -> list[dict[str, Any]]:
        """A scan's plan: each data file, with its deletes."""
        return [json.loads(line) for line in self.run("plan", table, "--format", "jsonl").splitlines()]
