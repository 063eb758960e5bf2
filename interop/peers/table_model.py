"""What a table must hold, kept in plain Python. Each row has a unique `id`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa

Row = dict[str, Any]
ROW_ID, LAST_UPDATED = LINEAGE = ["_row_id", "_last_updated_sequence_number"]
REGIONS = ["north", "a/b ü", None]


def made_up(kind: pa.DataType, seed: int) -> Any:
    if pa.types.is_struct(kind):
        return {child.name: made_up(child.type, seed + 1 + at) for at, child in enumerate(kind)} if seed % 7 else None
    if seed % 5 == 0:
        return None
    if pa.types.is_decimal(kind):
        return Decimal(seed * 37 - 900).scaleb(-kind.scale)
    if pa.types.is_date(kind):
        return date(1969, 12, 1) + timedelta(seed % 90)
    if pa.types.is_list(kind):
        return [made_up(kind.value_type, seed + at) for at in range(seed % 3)]
    return {"int32": seed % 10, "int64": seed % 10 + (seed % 2 << 40), "float": seed / 4, "double": seed / 3}.get(
        str(kind), f"text {seed}"
    )


@dataclass
class TableModel:
    schema: pa.Schema
    # Where a row lacks a lineage column, the next commit is to give it one.
    rows: dict[int, Row] = field(default_factory=dict)
    next_row_id: int = 0
    batches: int = 0

    def batch(self, ids: Iterable[int], **fixed: Any) -> list[Row]:
        """Rows for these ids, with other values in each call."""
        self.batches += 1
        return [
            {column.name: made_up(column.type, key + self.batches + 3 * at) for at, column in enumerate(self.schema)}
            | {"id": key, "region": REGIONS[(key + self.batches) % 3], **fixed}
            for key in ids
        ]

    def new_rows(self, count: int, **fixed: Any) -> list[Row]:
        first = 100 * (self.batches + 1)
        return self.batch(range(first, first + count), **fixed)

    def arrow(self, rows: Iterable[Row]) -> pa.Table:
        return pa.Table.from_pylist(list(rows), self.schema)

    def expected(self, lineage: bool) -> pa.Table:
        extra = [pa.field(name, pa.int64()) for name in LINEAGE if lineage]
        return pa.Table.from_pylist(list(self.rows.values()), pa.schema([*self.schema, *extra]))

    def insert(self, rows: Iterable[Row]) -> None:
        self.rows |= {row["id"]: row for row in rows}

    def matching(self, test: Callable[[Row], object]) -> list[int]:
        ids = [key for key, row in self.rows.items() if test(row)]
        assert ids, "a turn that changes no row shows nothing"
        return ids

    def delete(self, test: Callable[[Row], object]) -> None:
        for key in self.matching(test):
            del self.rows[key]

    def update(self, key: int, values: Row) -> None:
        self.rows[key] = {name: value for name, value in self.rows[key].items() if name != LAST_UPDATED} | values

    def set_column(self, at: int, column: pa.Field | None, fill: Callable[[Row], Any] = lambda row: None) -> None:
        """Puts `column` in the place of the one at `at`, or at the end, with the values that `fill` makes."""
        old = self.schema.names[at : at + 1]
        self.schema = pa.schema([*list(self.schema)[:at], *([column] if column else []), *list(self.schema)[at + 1 :]])
        for key, row in self.rows.items():
            kept = {name: value for name, value in row.items() if name not in old}
            self.rows[key] = kept | ({column.name: fill(row)} if column else {})

    def settle(self, row_ids: dict[int, int], sequence_number: int, next_row_id: int) -> None:
        """Takes the row ids of new rows from a reader, since the format says only that they are unused."""
        fresh = {key: row_ids.get(key, -1) for key, row in self.rows.items() if ROW_ID not in row}
        assert len(set(fresh.values())) == len(fresh), f"a row id is used twice, or a row is missing: {fresh}"
        assert all(row_id in range(self.next_row_id, next_row_id) for row_id in fresh.values()), fresh
        for key, row in self.rows.items():
            self.rows[key] = {ROW_ID: fresh.get(key), LAST_UPDATED: sequence_number} | row
        self.next_row_id = next_row_id
