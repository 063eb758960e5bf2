"""One table that two sides take turns on. Each read of theirs is compared with the other's, and with the model."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from live.columns import Column, rows_of
from live.log import Log
from live.model import Table, Where, checksums_of, large_rows
from live.ours import Ours
from live.side import Reader, Side
from peers.values import assert_same_rows


@dataclass
class Score:
    reads: int = 0
    mismatches: int = 0
    failures: int = 0
    tables: list[str] = field(default_factory=list)


@dataclass
class Game:
    table: Table
    creator: Side
    other: Side
    ours: Side
    theirs: Reader
    score: Score
    log: Log
    patience: float = 0

    def create(self) -> None:
        self.score.tables.append(self.table.name)
        self.creator.create(self.table)

    def insert(self, side: Side, ids: range) -> None:
        rows = rows_of(self.table.columns, ids)
        side.insert(self.table, rows)
        self.table.insert(rows)

    def insert_large(self, side: Side, count: int) -> None:
        side.insert_large(self.table, count)
        self.table.insert(large_rows(count))

    def delete(self, side: Side, where: Where) -> None:
        side.delete(self.table, where)
        self.table.delete(where)

    def update(self, side: Side, text: str, where: Where) -> None:
        side.update(self.table, "NOTE", text, where)
        self.table.update("NOTE", text, where)

    def merge(self, side: Side, ids: range) -> None:
        rows = rows_of(self.table.columns, ids, shift=1)
        side.merge(self.table, rows)
        self.table.merge(rows)

    def alter(self, side: Side, old: Column | None, new: Column | None) -> None:
        side.alter(self.table, old, new)
        self.table.alter(old, new)

    def read(self, what: str, where: Where | None = None) -> None:
        expected = self.table.rows.filter(where.holds(self.table.rows)) if where else self.table.rows

        def compare() -> None:
            ours, theirs = self.ours.read(self.table, where), self.theirs.read(self.table, where)
            assert_same_rows(ours, theirs, f"{self.ours.name} against {self.theirs.name}")
            assert_same_rows(ours, expected, "both against what was written")

        self.judge(f"{what}, {len(expected)} rows", compare)

    def checksums(self, what: str) -> None:
        def compare() -> None:
            found = {side.name: side.checksums(self.table) for side in (self.creator, self.other)}
            if any(sums != checksums_of(self.table.rows) for sums in found.values()):
                raise AssertionError(f"the checksums are {found}, expected {checksums_of(self.table.rows)}")

        self.judge(f"{what}, checksums of {len(self.table.rows)} rows", compare)

    def expect_delete_files(self) -> None:
        """An engine that has rewritten the data instead leaves the reading of deletes untried."""
        if isinstance(self.ours, Ours) and not any(task.get("deletes") for task in self.ours.tasks(self.table)):
            raise RuntimeError("the delete made no delete file, so the table is not merge-on-read")

    def judge(self, what: str, compare: Callable[[], None]) -> None:
        self.score.reads += 1
        started, lag = time.monotonic(), ""
        while True:
            try:
                compare()
                self.log(f"ok       {self.table.name}: {what}{lag}")
                return
            except AssertionError as difference:
                if time.monotonic() - started >= self.patience:
                    self.score.mismatches += 1
                    self.log.explained(f"MISMATCH {self.table.name}: {what}", difference)
                    return
            time.sleep(2)
            lag = f" (only after {time.monotonic() - started:.0f} s)"
