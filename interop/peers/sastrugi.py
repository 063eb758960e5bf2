"""The `sastrugi` binary, and the Rust programs and tests in `interop/driver`."""

import json
import os
import re
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from peers.installs import INTEROP
from peers.process import run


@cache
def executables() -> dict[tuple[str, str], Path]:
    """What Cargo built, by kind of target and name. An example counts as a `bin`."""
    recorded = os.environ.get("SASTRUGI_ARTIFACTS")
    output = Path(recorded).read_bytes() if recorded else run([INTEROP / "build"], timeout=3600)
    built = [message for message in map(json.loads, output.splitlines()) if message.get("executable")]
    kinds = {"bin": "bin", "example": "bin", "test": "test"}
    return {(kinds[each["target"]["kind"][0]], each["target"]["name"]): Path(each["executable"]) for each in built}


def settings(properties: Mapping[str, str]) -> list[str]:
    """Properties as options of the command line."""
    return [f"--set={key}={value}" for key, value in properties.items()]


@dataclass(frozen=True)
class Sastrugi:
    """The command line, on one catalog: a folder, or a URI."""

    binary: Path
    catalog: str
    options: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def on(self, catalog: str | Path, *options: str) -> "Sastrugi":
        """The same binary on another catalog, with options such as `--set` for every command."""
        return replace(self, catalog=str(catalog), options=options)

    def run(self, *arguments: str | Path) -> bytes:
        """The standard output. Raises `CommandFailed` unless the status is 0."""
        return run([self.binary, "--catalog", self.catalog, *self.options, *arguments], self.env, timeout=120)

    def append(self, table: str, rows: pa.Table, *options: str) -> None:
        with tempfile.TemporaryDirectory() as folder:
            pq.write_table(rows, Path(folder, "rows.parquet"))
            self.run("append", table, Path(folder, "rows.parquet"), *options)

    def scan(self, table: str, *options: str) -> pa.Table:
        return pa.ipc.open_stream(self.run("scan", table, "--format", "arrow", *options)).read_all()

    def sql(self, statements: str, *options: str) -> pa.Table:
        """The rows of the last query, or what the last statement reports. Without either it has no columns."""
        output = self.run("sql", statements, "--format", "arrow", *options)
        return pa.ipc.open_stream(output).read_all() if output else pa.table({})

    def count(self, table: str, *options: str) -> int:
        return int(self.run("count", table, *options))

    def metadata_location(self, table: str) -> str:
        """The current metadata file of a table in an embedded catalog."""
        query = "SELECT metadata_location FROM iceberg_tables WHERE table_namespace || '.' || table_name = ?"
        with closing(sqlite3.connect(Path(self.catalog, "catalog.db"))) as database:
            [(location,)] = database.execute(query, [table])
        return str(location)


class Driver:
    """Runs what is in `interop/driver`. Its code finds the peers through environment variables."""

    def program(self, name: str, *arguments: str | Path, env: Mapping[str, str] | None = None) -> bytes:
        """The standard output of `src/bin/NAME.rs` or `examples/NAME.rs`."""
        return run([executables()["bin", name], *arguments], env)

    def test(self, name_part: str, env: Mapping[str, str] | None = None) -> int:
        """Runs the tests in `tests/peers` whose names contain `name_part`, and counts them. None is a failure."""
        output = run([executables()["test", "peers"], name_part], env).decode()
        passed = re.search(r"^test result: ok\. ([1-9]\d*) passed", output, re.MULTILINE)
        assert passed, f"no test matches {name_part}:\n{output}"
        return int(passed[1])
