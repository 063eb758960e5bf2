"""Spark and Sastrugi behind one set of operations, so that either can take any turn."""

import uuid
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from peers.sastrugi import Sastrugi
from peers.spark import Spark


@dataclass(frozen=True)
class Player:
    """Each operation is given in both spellings. In SQL, `{t}` is the table and `{name}` its name in the catalog."""

    engine: Spark | Sastrugi
    table: str
    folder: Path

    @property
    def is_spark(self) -> bool:
        return isinstance(self.engine, Spark)

    def __str__(self) -> str:
        return type(self.engine).__name__

    def play(self, sql: str, command: str, *arguments: str | Path) -> None:
        if isinstance(self.engine, Spark):
            self.engine.execute(sql.replace("{t}", f"ref.{self.table}").replace("{name}", self.table))
        else:
            self.engine.run(*command.split(), self.table, *arguments)

    def alter(self, sql: str, *arguments: str) -> None:
        self.play(f"ALTER TABLE {{t}} {sql}", "alter", *arguments)

    def file(self, rows: pa.Table) -> Path:
        path = self.folder / f"{uuid.uuid4().hex}.parquet"
        pq.write_table(rows, path)
        return path

    def append(self, rows: pa.Table, branch: str = "main") -> None:
        file, target = self.file(rows), "{t}" if branch == "main" else f"{{t}}.branch_{branch}"
        self.play(f"INSERT INTO {target} SELECT * FROM parquet.`{file}`", "append", file, "--branch", branch)

    def overwrite(self, rows: pa.Table, where: str) -> None:
        file = self.file(rows)
        sql = f"INSERT INTO {{t}} REPLACE WHERE {where} SELECT * FROM parquet.`{file}`"
        self.play(sql, "overwrite", file, "--filter", where)

    def overwrite_partitions(self, rows: pa.Table) -> None:
        file = self.file(rows)
        if isinstance(self.engine, Spark):
            self.engine.session.read.parquet(str(file)).writeTo(f"ref.{self.table}").overwritePartitions()
        else:
            self.engine.run("overwrite", self.table, file, "--dynamic")

    def delete(self, where: str) -> None:
        self.play(f"DELETE FROM {{t}} WHERE {where}", "delete", "--filter", where)

    def update(self, assignments: list[str], where: str) -> None:
        options = [word for assignment in assignments for word in ("--assign", assignment)]
        self.play(f"UPDATE {{t}} SET {', '.join(assignments)} WHERE {where}", "update", *options, "--filter", where)

    def merge(self, rows: pa.Table, clauses: str, *options: str) -> None:
        file = self.file(rows)
        sql = f"MERGE INTO {{t}} t USING (SELECT * FROM parquet.`{file}`) s ON t.id = s.id {clauses}"
        self.play(sql, "merge", file, "--on", "id", *options)

    def call(self, procedure: str, sql_arguments: str, command: str, *arguments: str) -> None:
        self.play(f"CALL ref.system.{procedure}('{{name}}', {sql_arguments})", command, *arguments)
