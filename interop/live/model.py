"""A table's definition, and the rows that it must have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from live.columns import Column, rows_of


@dataclass(frozen=True)
class Where:
    """A condition, in the SQL that every side takes, and on Arrow."""

    sql: str
    mask: Callable[[pa.Table], pa.ChunkedArray]

    def holds(self, rows: pa.Table) -> pa.ChunkedArray:
        return pc.fill_null(self.mask(rows), False)


def between(low: int, high: int, column: str = "ID") -> Where:
    def mask(rows: pa.Table) -> pa.ChunkedArray:
        return pc.and_(pc.greater_equal(rows[column], low), pc.less_equal(rows[column], high))

    return Where(f"{column} BETWEEN {low} AND {high}", mask)


def among(*values: int | str, column: str = "ID") -> Where:
    return Where(f"{column} IN ({', '.join(map(repr, values))})", lambda rows: pc.is_in(rows[column], pa.array(values)))


@dataclass
class Table:
    """Its methods change only what is expected."""

    name: str
    columns: list[Column]
    version: int = 2
    partition_by: str = ""
    merge_on_read: bool = False
    rows: pa.Table = field(init=False)

    def __post_init__(self) -> None:
        self.rows = rows_of(self.columns, [])

    def insert(self, rows: pa.Table) -> None:
        self.rows = pa.concat_tables([self.rows, rows])

    def delete(self, where: Where) -> None:
        self.rows = self.rows.filter(pc.invert(where.holds(self.rows)))

    def update(self, column: str, text: str, where: Where) -> None:
        values = pc.if_else(where.holds(self.rows), text, self.rows[column])
        self.rows = self.rows.set_column(self.rows.column_names.index(column), column, values)

    def merge(self, rows: pa.Table) -> None:
        self.delete(among(*rows["ID"].to_pylist()))
        self.insert(rows)

    def alter(self, old: Column | None, new: Column | None) -> None:
        """Adds, drops, renames or widens a column."""
        at = self.columns.index(old) if old else len(self.columns)
        values = self.rows[old.name] if old else pa.nulls(len(self.rows))
        self.columns[at : at + 1] = [new] if new else []
        self.rows = self.rows.remove_column(at) if old else self.rows
        self.rows = self.rows.add_column(at, new.name, values.cast(new.arrow)) if new else self.rows


# The large tables. Their values are worked out from the id, so that an engine can make them in SQL.
LARGE_VALUES = "ID, MOD(ID * 7919, 1000003) AS AMOUNT, CONCAT('note-', MOD(ID * 104729, 999983)) AS NOTE"
# Each value is weighted by its row's id, so that values which change places are noticed too.
CHECKSUMS: Sequence[str] = (
    "COUNT(*)",
    "SUM(ID)",
    "SUM(AMOUNT * (MOD(ID, 97) + 1))",
    "SUM(CAST(SUBSTR(NOTE, 6) AS BIGINT) * (MOD(ID, 89) + 1))",
)


def _mod(values: pa.Array, divisor: int) -> pa.Array:
    return pc.subtract(values, pc.multiply(pc.divide(values, divisor), divisor))


def large_rows(count: int) -> pa.Table:
    ids = pa.array(range(count), pa.int64())
    notes = pc.binary_join_element_wise("note-", _mod(pc.multiply(ids, 104_729), 999_983).cast(pa.string()), "")
    return pa.table({"ID": ids, "AMOUNT": _mod(pc.multiply(ids, 7919), 1_000_003), "NOTE": notes})


def checksums_of(rows: pa.Table) -> list[int]:
    """`CHECKSUMS`, on Arrow."""
    ids, notes = rows["ID"], pc.utf8_slice_codeunits(rows["NOTE"].cast(pa.string()), 5).cast(pa.int64())
    terms = [ids, pc.multiply(rows["AMOUNT"], pc.add(_mod(ids, 97), 1)), pc.multiply(notes, pc.add(_mod(ids, 89), 1))]
    return [len(rows), *(pc.sum(term).as_py() for term in terms)]
