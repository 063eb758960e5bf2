"""Tables that a driver writes: preparing them, and reading them back with another library."""

import json
import os
from pathlib import Path

import pyarrow.parquet as pq
from pyiceberg.table import StaticTable

from make_tables import newest_metadata
from peers.duck import Duck, quoted
from workloads import Job

TOTALS = "SELECT count(*), sum(l_extendedprice) * 100 FROM"


def branch_off(metadata: str, warehouse: Path) -> None:
    """Starts bench.lineitem as a merge-on-read table that shares another's files, and keeps its new ones to itself."""
    folder = warehouse / "bench/lineitem"
    for part in ("metadata", "data"):
        (folder / part).mkdir(parents=True)
    table = json.loads(Path(metadata).read_text())
    table |= {"location": f"file://{folder}", "metadata-log": []}
    table["properties"] |= {f"write.{change}.mode": "merge-on-read" for change in ("delete", "update", "merge")}
    (folder / "metadata/v1.metadata.json").write_text(json.dumps(table))
    (folder / "metadata/version-hint.text").write_text("1")


def read_back(warehouse: Path, peer: str, job: Job) -> tuple[dict[str, int], str]:
    """The answer held by the newest snapshot, and a description of the files that were written."""
    files = sorted(map(str, warehouse.rglob("*.parquet")))
    source = f"read_parquet([{', '.join(map(quoted, files))}])"
    if job.changes_rows:
        source = f"iceberg_scan({quoted(str(newest_metadata(warehouse)))})"
    elif peer != "floor":
        table = StaticTable.from_metadata(str(newest_metadata(warehouse)))
        transforms = [str(field.transform) for field in table.spec().fields] or ["none"]
        if transforms != [job.partition]:
            raise ValueError(f"the table is partitioned by {transforms}")
        live = ("/" + task.file.file_path.removeprefix("file:").lstrip("/") for task in table.scan().plan_files())
        if sorted(live) != files:
            raise ValueError("the table does not hold just the files that were written")
    [(rows, cents)] = Duck().connection.execute(f"{TOTALS} {source}").fetchall()
    size = sum(map(os.path.getsize, files)) / 2**20
    codec = pq.read_metadata(files[0]).row_group(0).column(0).compression.lower()
    return {"rows": rows, "sum": int(cents)}, f"{len(files)} files, {size:.1f} MiB, {codec}"
