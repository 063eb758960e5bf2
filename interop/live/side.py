"""What the harness asks of each side, and what engines with SQL have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Protocol

import pyarrow as pa

from live.columns import Column
from live.model import CHECKSUMS, LARGE_VALUES, Table, Where
from peers.values import Rows


class Reader(Protocol):
    name: str

    @property
    def lacks(self) -> Collection[str]:
        """The kinds of column that it does not have."""

    def read(self, table: Table, where: Where | None = None) -> "pa.Table | Rows": ...


class Side(ABC):
    """An engine that reads and writes the tables of one namespace."""

    name: str
    lacks: Collection[str] = ()
    # The kinds of column that it can use, but only in a table that another has made.
    cannot_create: Collection[str] = ()

    @abstractmethod
    def create(self, table: Table) -> None: ...

    @abstractmethod
    def insert(self, table: Table, rows: pa.Table) -> None: ...

    @abstractmethod
    def insert_large(self, table: Table, count: int) -> None:
        """Adds `large_rows(count)`."""

    @abstractmethod
    def delete(self, table: Table, where: Where) -> None: ...

    @abstractmethod
    def update(self, table: Table, column: str, text: str, where: Where) -> None: ...

    @abstractmethod
    def merge(self, table: Table, rows: pa.Table) -> None:
        """Replaces the rows that have these ids, and adds the rest."""

    @abstractmethod
    def alter(self, table: Table, old: Column | None, new: Column | None) -> None:
        """Adds, drops, renames or widens a column."""

    @abstractmethod
    def read(self, table: Table, where: Where | None = None) -> pa.Table: ...

    @abstractmethod
    def checksums(self, table: Table) -> list[int]:
        """`CHECKSUMS` of a large table."""


class SqlSide(Side):
    """A dialect gives `type_of`, `create`, `source`, `ids` and `read`."""

    alter_table = "ALTER TABLE"
    set_type = "TYPE"

    def __init__(self, namespace: str) -> None:
        # With its catalog, if the engine needs one.
        self.namespace = namespace

    @abstractmethod
    def execute(self, sql: str) -> list[tuple[object, ...]]: ...

    @abstractmethod
    def type_of(self, column: Column) -> str: ...

    @abstractmethod
    def source(self, table: Table, rows: pa.Table) -> str:
        """A `SELECT` of these rows."""

    @abstractmethod
    def ids(self, count: int) -> str:
        """A `SELECT` of the numbers below `count`, as `ID`."""

    def named(self, table: Table) -> str:
        return f"{self.namespace}.{table.name}"

    def declared(self, table: Table) -> str:
        return f"{self.named(table)} ({', '.join(f'{it.name} {self.type_of(it)}' for it in table.columns)})"

    def selecting(self, table: Table, expression: Callable[[Column], str], where: Where | None) -> str:
        columns = ", ".join(f"{expression(it)} AS {it.name}" for it in table.columns)
        return f"SELECT {columns} FROM {self.named(table)}" + (f" WHERE {where.sql}" if where else "")

    def change(self, table: Table, sql: str) -> None:
        self.execute(sql)

    def create_namespace(self) -> None:
        self.execute(f"CREATE SCHEMA {self.namespace}")

    def drop_namespace(self, tables: Sequence[str]) -> None:
        for name in tables:
            self.execute(f"DROP TABLE IF EXISTS {self.namespace}.{name}")
        self.execute(f"DROP SCHEMA {self.namespace}")

    def insert(self, table: Table, rows: pa.Table) -> None:
        self.change(table, f"INSERT INTO {self.named(table)} {self.source(table, rows)}")

    def insert_large(self, table: Table, count: int) -> None:
        self.change(table, f"INSERT INTO {self.named(table)} SELECT {LARGE_VALUES} FROM ({self.ids(count)})")

    def delete(self, table: Table, where: Where) -> None:
        self.change(table, f"DELETE FROM {self.named(table)} WHERE {where.sql}")

    def update(self, table: Table, column: str, text: str, where: Where) -> None:
        self.change(table, f"UPDATE {self.named(table)} SET {column} = '{text}' WHERE {where.sql}")

    def merge(self, table: Table, rows: pa.Table) -> None:
        names = [it.name for it in table.columns]
        self.change(
            table,
            f"MERGE INTO {self.named(table)} t USING ({self.source(table, rows)}) s ON t.ID = s.ID "
            f"WHEN MATCHED THEN UPDATE SET {', '.join(f'{it} = s.{it}' for it in names if it != 'ID')} "
            f"WHEN NOT MATCHED THEN INSERT ({', '.join(names)}) VALUES ({', '.join(f's.{it}' for it in names)})",
        )

    def alter(self, table: Table, old: Column | None, new: Column | None) -> None:
        if old and new and old.name != new.name:
            action = f"RENAME COLUMN {old.name} TO {new.name}"
        elif old and new:
            action = f"ALTER COLUMN {old.name} {self.set_type} {self.type_of(new)}"
        else:
            action = f"ADD COLUMN {new.name} {self.type_of(new)}" if new else f"DROP COLUMN {old and old.name}"
        self.change(table, f"{self.alter_table} {self.named(table)} {action}")

    def checksums(self, table: Table) -> list[int]:
        [sums] = self.execute(f"SELECT {', '.join(CHECKSUMS)} FROM {self.named(table)}")
        return [int(Decimal(str(value))) for value in sums]


@dataclass(frozen=True)
class Engine:
    """The other side of a run, and how Sastrugi reaches the same catalog."""

    # For `--catalog`.
    catalog: str
    # It makes and drops the namespace, and takes every table whose columns it has.
    side: SqlSide
    # For the tables that `side` cannot take. One that is no `Side` reads what Sastrugi writes.
    substitutes: Sequence[Reader] = ()
    # For how many seconds a read is repeated, in case a commit is not yet visible.
    patience: float = 0
    # Runs after the comparisons, and returns how many probes ran.
    probe: Callable[[], int] = lambda: 0
