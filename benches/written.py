"""Tables that a driver writes: preparing them, and reading them back with another library."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from make_tables import newest_metadata
from peers.duck import Duck, quoted
from workloads import Job


def totals(source: str) -> dict[str, int]:
    [(rows, cents)] = Duck().connection.execute(f"SELECT count(*), sum(l_extendedprice) * 100 FROM {source}").fetchall()
    return {"rows": rows, "sum": int(cents)}


@contextmanager
def branched_off(metadata: str, warehouse: Path) -> Iterator[None]:
    """Starts bench.lineitem as a merge-on-read table that shares another's files."""
    folder = warehouse / "bench/lineitem"
    for part in ("metadata", "data"):
        (folder / part).mkdir(parents=True)
    table = json.loads(Path(metadata).read_text())
    table |= {"location": f"file://{folder}", "metadata-log": []}
    table["properties"] |= {f"write.{change}.mode": "merge-on-read" for change in ("delete", "update", "merge")}
    (folder / "metadata/v1.metadata.json").write_text(json.dumps(table))
    (folder / "metadata/version-hint.text").write_text("1")
    data = Path(metadata).parents[1] / "data"
    shared = set(data.rglob("*"))
    try:
        yield
    finally:
        # DuckDB puts a delete file beside its data file.
        for stray in set(data.rglob("*")) - shared:
            stray.unlink()


def read_back(warehouse: Path, peer: str, job: Job) -> tuple[dict[str, int], str]:
    """The answer held by the newest snapshot, and a description of the files that were written."""
    if job.changes_table:
        newest, described = str(newest_metadata(warehouse)), ""
        if job.kind == "compact":
            sizes = [task.file.file_size_in_bytes for task in StaticTable.from_metadata(newest).scan().plan_files()]
            described = f"{len(sizes)} files, {sum(sizes) / 2**20:.1f} MiB"
            if len(sizes) > 10:
                raise ValueError(f"the table still has {described}")
        return totals(f"iceberg_scan({quoted(newest)})"), described
    files = sorted(map(str, warehouse.rglob("*.parquet")))
    if peer != "floor":
        table = StaticTable.from_metadata(str(newest_metadata(warehouse)))
        transforms = [str(field.transform) for field in table.spec().fields] or ["none"]
        if transforms != [job.partition]:
            raise ValueError(f"the table is partitioned by {transforms}")
        live = ("/" + task.file.file_path.removeprefix("file:").lstrip("/") for task in table.scan().plan_files())
        if sorted(live) != files:
            raise ValueError("the table does not hold just the files that were written")
    size = sum(map(os.path.getsize, files)) / 2**20
    codec = pq.read_metadata(files[0]).row_group(0).column(0).compression.lower()
    most = max(Counter(map(os.path.dirname, files)).values())
    described = f"{len(files)} files, at most {most} in a folder, {size:.1f} MiB, {codec}"
    return totals(f"read_parquet([{', '.join(map(quoted, files))}])"), described
