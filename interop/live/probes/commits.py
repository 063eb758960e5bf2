"""Questions about Horizon's commits and limits."""

import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from live.account import stored
from live.columns import rows_of
from live.model import Table
from live.ours import parquet_file
from live.probes.context import Context, Unanswered
from live.probes.http import Reply

# Longer than any window that has been reported.
SETTLED = 3
PROPERTIES = {
    "probe": "x",
    "write.parquet.compression-codec": "snappy",
    "write.target-file-size-bytes": "50000000",
    "write.delete.mode": "merge-on-read",
    "write.delete.isolation-level": "serializable",
    "write.format.default": "orc",
    "write.object-storage.enabled": "true",
    "write.data.path": "elsewhere",
    "history.expire.max-snapshot-age-ms": "90000000",
    "commit.retry.num-retries": "5",
    "gc.enabled": "false",
}


def setting(key: str, value: str = "x") -> dict[str, object]:
    return {"action": "set-properties", "updates": {key: value}}


def commit_window(context: Context) -> None:
    """how soon a commit may follow another, and whether one that is answered with 500 can have landed"""
    table, doubtful = context.new_table(), dict[str, float]()
    context.create(table).expect()

    def commit() -> Reply:
        key = f"probe-{uuid.uuid4().hex[:8]}"
        reply = context.commit(table, setting(key))
        if reply.status >= 500:
            doubtful[key] = time.monotonic()
        return reply

    def after_reply(gap: float) -> str:
        replies = []
        for _ in range(3):
            context.pause(SETTLED)
            commit().expect()
            context.pause(gap)
            replies.append(str(commit()))
        return "\n".join(f"{count} of 3: {reply}" for reply, count in Counter(replies).items())

    def after_request(gap: float) -> str:
        context.pause(SETTLED)
        with ThreadPoolExecutor() as pool:
            first = pool.submit(commit)
            context.pause(gap)
            overlapped, second = not first.done(), commit()
            return f"first {first.result()}, {'under way' if overlapped else 'answered'}; second {second}"

    def alone(*updates: object) -> Reply:
        context.pause(SETTLED)
        return context.commit(table, *updates)

    def landed() -> str:
        if not doubtful:
            raise Unanswered("no commit was answered with 500")
        context.pause(30)
        found = [key for key in doubtful if key in context.load(table)["metadata"].get("properties", {})]
        return f"{len(found)} of {len(doubtful)} had, {time.monotonic() - max(doubtful.values()):.0f} s after the last"

    for gap in (0, 0.1, 0.25, 0.5, 1, 2):
        context.ask(f"{gap} s after the reply to another", after_reply, gap)
    for gap in (0.1, 0.5, 1.5):
        context.ask(f"{gap} s after the request of another", after_request, gap)
    context.ask("remove-properties, after a pause", alone, {"action": "remove-properties", "removals": ["created-at"]})
    context.ask("a lone set-current-schema, after a pause", alone, {"action": "set-current-schema", "schema-id": 0})
    context.ask("whether commits that got 500 have landed", landed)


def rate_limit(context: Context) -> None:
    """how many loads at once bring 429, and whether Retry-After comes with it"""
    table = context.new_table()
    context.create(table).expect()
    replies: list[Reply] = []

    def burst(width: int) -> str:
        started = time.monotonic()
        with ThreadPoolExecutor(width) as pool:
            replies[:] = pool.map(lambda _: context.http.horizon("GET", context.path(table)), range(width * 3))
        outcomes = Counter(f"{it.status} with Retry-After {it.retry_after}" for it in replies)
        return f"{len(replies) / (time.monotonic() - started):.0f} a second: {dict(outcomes)}"

    for width in (4, 8, 16, 32, 64, 128):
        if not any(reply.status == 429 for reply in replies):
            context.ask(f"{width} loads at once", burst, width)
    context.pause(30)


def reference(name: str, kind: str, snapshot: int) -> dict[str, object]:
    return {"action": "set-snapshot-ref", "ref-name": name, "type": kind, "snapshot-id": snapshot}


def updates_of(metadata: Any) -> dict[str, list[object]]:
    """By name, for a table with two snapshots."""
    [head] = [it for it in metadata["snapshots"] if it["snapshot-id"] == metadata["current-snapshot-id"]]
    current, parent, new = head["snapshot-id"], head.get("parent-snapshot-id"), uuid.uuid4().int >> 66
    same_files = head | {"snapshot-id": new, "parent-snapshot-id": current, "timestamp-ms": int(time.time() * 1000)}
    same_files |= {"sequence-number": metadata["last-sequence-number"] + 1, "summary": {"operation": "replace"}}
    bucket = {"name": "B", "transform": "bucket[4]", "source-id": 1, "field-id": 1000}
    by_id = {"transform": "identity", "source-id": 1, "direction": "asc", "null-order": "nulls-first"}
    file = {
        "snapshot-id": current,
        "statistics-path": f"{metadata['location']}/metadata/probe",
        "file-size-in-bytes": 1,
    }
    puffin = file | {"file-footer-size-in-bytes": 1, "blob-metadata": []}
    return {
        "remove-snapshots": [{"action": "remove-snapshots", "snapshot-ids": [parent]}],
        "a new partition spec": [
            {"action": "add-spec", "spec": {"spec-id": 1, "fields": [bucket]}},
            {"action": "set-default-spec", "spec-id": -1},
        ],
        "a new sort order": [
            {"action": "add-sort-order", "sort-order": {"order-id": 1, "fields": [by_id]}},
            {"action": "set-default-sort-order", "sort-order-id": -1},
        ],
        "statistics": [{"action": "set-statistics", "snapshot-id": current, "statistics": puffin}],
        "partition statistics": [{"action": "set-partition-statistics", "partition-statistics": file}],
        "a replace snapshot": [{"action": "add-snapshot", "snapshot": same_files}, reference("main", "branch", new)],
        "a branch": [reference("side", "branch", current)],
        "a tag": [reference("then", "tag", current)],
        "a rollback": [reference("main", "branch", parent)],
    }


def accepted_updates(context: Context) -> None:
    """which updates and properties Horizon takes, and what it says to the rest"""
    first = context.filled(context.ours, context.new_table(), commits=2)

    def update(name: str) -> Reply:
        # One that is accepted could spoil the table for the next.
        table = context.filled(context.ours, context.new_table(), commits=2)
        context.pause(SETTLED)
        return context.commit(table, *updates_of(context.load(table)["metadata"])[name])

    def set_property(table: Table, key: str, value: str) -> str:
        context.pause(SETTLED)
        reply = context.commit(table, setting(key, value))
        return f"{reply}; it is now {context.load(table)['metadata'].get('properties', {}).get(key)!r}"

    def create_v3() -> str:
        created = context.create(context.new_table(), **{"format-version": "3"}).expect()
        return f"the table has format {created['metadata']['format-version']}"

    def register() -> Reply:
        body = {"name": context.new_table().name, "metadata-location": context.load(first)["metadata-location"]}
        return context.http.horizon("POST", f"namespaces/{context.settings.namespace}/register", body)

    def equality_delete() -> str:
        # As a plain REST catalog, since Sastrugi does not send Horizon what it is known to refuse.
        values = {"URI": context.http.horizon_url, "WAREHOUSE": stored(context.account.database)}
        env = {f"SASTRUGI_CATALOG__PLAIN__{key}": it for key, it in (values | {"TOKEN": context.http.token()}).items()}
        table = context.filled(context.ours, context.new_table())
        context.pause(SETTLED)
        with parquet_file(table, rows_of(table.columns, [1], shift=1)) as file:
            plain = replace(context.ours.cli, catalog="plain", env=env)
            plain.run("upsert", f"{context.settings.namespace}.{table.name}", file, "--on", "ID")
        return "accepted"

    for name in updates_of(context.load(first)["metadata"]):
        context.ask(name, update, name)
    context.ask("format-version=3 at create", create_v3)
    context.ask("registering a table", register)
    context.ask("an equality delete", equality_delete)
    for key, value in PROPERTIES.items():
        context.ask(f"the property {key}={value}", set_property, first, key, value)


def visibility(context: Context) -> None:
    """how soon Horizon shows what SQL has written, and the reverse"""
    snowflake = context.snowflake

    def in_horizon() -> str:
        table = context.filled(snowflake, context.new_table())

        def head() -> object:
            return context.load(table)["metadata"].get("current-snapshot-id")

        def insert() -> Callable[[], bool]:
            before = head()
            snowflake.execute(f"INSERT INTO {snowflake.named(table)} (ID) VALUES (100)")
            return lambda: head() != before

        return ", ".join(context.seconds_until(insert(), limit=300) for _ in range(3))

    def in_sql() -> str:
        table = context.filled(context.ours, context.new_table())

        def insert(number: int) -> Callable[[], bool]:
            context.ours.insert(table, rows_of(table.columns, [number]))
            return lambda: bool(snowflake.execute(f"SELECT ID FROM {snowflake.named(table)} WHERE ID = {number}"))

        return ", ".join(context.seconds_until(insert(number), limit=300) for number in (100, 101, 102))

    context.ask("three INSERTs, seen through Horizon", in_horizon)
    context.ask("three commits to Horizon, seen through SQL", in_sql)
