"""What the probes share."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from live.account import Account
from live.columns import ID, NOTE, Column, rows_of
from live.log import Log
from live.model import Table
from live.ours import Ours
from live.probes.http import Http, Reply
from live.settings import Settings
from live.side import Side
from live.snowflake_side import SnowflakeSide
from peers.values import assert_same_rows

OUR_CLIENT = ("Sastrugi", "0.1.0")


class Unanswered(Exception):
    """The run lacks what a question needs."""


class Context:
    def __init__(self, settings: Settings, account: Account, snowflake: SnowflakeSide, ours: Ours, log: Log) -> None:
        self.settings, self.account, self.snowflake, self.ours, self.log = settings, account, snowflake, ours, log
        self.http = Http(account, log.redactor)
        self.wait = settings.seconds("WAIT_SECONDS", 4000)
        self.deadline = time.time() + self.wait
        self.tables = 0
        # The first token grows old while the rest runs. If there is none, the probes say why.
        with suppress(Exception):
            self.http.token()

    def ask(self, question: str, answer: Callable[..., object], *arguments: Any) -> None:
        """An error is an answer too, and the next question is still asked."""
        try:
            self.log.explained(f"  answer   {question}", answer(*arguments))
        except Unanswered as reason:
            self.log.explained(f"  open     {question}", reason)
        except Exception as error:
            self.log.explained(f"  error    {question}", f"{type(error).__name__}: {error}")

    def setting(self, name: str) -> str:
        if not self.settings.get(name):
            raise Unanswered(f"needs SASTRUGI_LIVE_{name}")
        return self.settings.get(name)

    def pause(self, seconds: float) -> None:
        """Lets Snowflake settle. A run that is told not to wait does not."""
        time.sleep(min(seconds, self.wait))

    def seconds_until(self, holds: Callable[[], bool], limit: float, step: float = 0.25) -> str:
        started = time.monotonic()
        while not holds():
            if time.monotonic() - started >= min(limit, self.wait):
                return f"not within {time.monotonic() - started:.0f} s"
            self.pause(step)
        return f"within {time.monotonic() - started:.1f} s"

    def new_table(self, columns: Sequence[Column] = (NOTE,), version: int = 2, merge_on_read: bool = False) -> Table:
        """A definition under a name that is not taken."""
        self.tables += 1
        return Table(f"PROBE_TABLE_{self.tables}", [ID, *columns], version, merge_on_read=merge_on_read)

    def filled(self, side: Side, table: Table, commits: int = 1) -> Table:
        side.create(table)
        for commit in range(commits):
            rows = rows_of(table.columns, range(commit * 7, commit * 7 + 7))
            side.insert(table, rows)
            table.insert(rows)
        return table

    def compare(self, table: Table) -> str:
        try:
            assert_same_rows(self.snowflake.read(table), table.rows)
        except AssertionError as difference:
            return f"Snowflake reads other values: {difference}"
        return f"Snowflake reads the same {len(table.rows)} rows"

    def path(self, table: Table | None = None) -> str:
        return f"namespaces/{self.settings.namespace}/tables" + (f"/{table.name}" if table else "")

    def load(self, table: Table, vended: bool = False) -> Any:
        return self.http.horizon("GET", self.path(table), vended=vended).expect()

    def commit(self, table: Table, *updates: object) -> Reply:
        return self.http.horizon("POST", self.path(table), {"requirements": [], "updates": updates})

    def create(self, table: Table, **properties: str) -> Reply:
        """Through Horizon, with the one column `ID`."""
        schema = {"type": "struct", "fields": [{"id": 1, "name": "ID", "type": "long", "required": False}]}
        return self.http.horizon("POST", self.path(), {"name": table.name, "schema": schema, "properties": properties})

    def our_sql(self, sql: str, *options: str) -> str:
        return self.ours.cli.run("snowflake", "sql", sql, "--format", "jsonl", *options).decode()
