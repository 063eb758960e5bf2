"""What is timed, and which libraries can run it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from make_tables import COMMITS, DELETE_KEY, PLANNING_KEY, POINT_KEY


@dataclass(frozen=True)
class Job:
    kind: Literal["scan", "plan", "append", "commits", "delete", "upsert", "compact"]
    filter: Literal["all", "q6", "point", "range"] = "all"
    partition: Literal["none", "month", "day"] = "none"
    key: int = 0  # The literal of a filter: l_orderkey for point and range, l_partkey for a delete.
    commits: int = 0
    synced: bool = True  # Whether Sastrugi waits for the disk.
    metadata: str = ""  # The metadata.json to read.
    files: Sequence[str] = ()  # For the yardsticks: the files that must be read.
    source: str = ""  # The Parquet file to append or upsert from.
    endpoint: str = ""  # The S3 server that has the table.
    # One directory for each run, to write bench.lineitem in. For a change it has the table's first version.
    warehouses: Sequence[str] = ()

    @property
    def changes_table(self) -> bool:
        return self.kind in ("delete", "upsert", "compact")


@dataclass(frozen=True)
class Workload:
    title: str
    job: Job
    table: str | None
    peers: Sequence[str]
    far: bool = False  # The table is on MinIO, behind a delay.
    scale: int = 1
    one_core: bool = False


OURS = ("sastrugi",)
SCANS = ("sastrugi", "sastrugi-views")
# These are not Iceberg libraries as their users get them, so none counts as the fastest peer.
YARDSTICKS = ("codec", "floor", "rust-tuned")
ENGINES = ("rust", "rust-tuned", "pyiceberg", "duckdb", "polars", "spark")
PLANNERS = ("rust", "pyiceberg", "duckdb", "polars", "java")
PARTITIONERS = ("rust", "rust-tuned", "pyiceberg", "polars", "spark")
COMMITTERS = ("rust", "rust-tuned", "pyiceberg", "polars", "java")
S3_READERS = ("pyiceberg", "duckdb", "polars")
CHANGERS = ("pyiceberg", "duckdb", "spark")
PEERS = (*SCANS, "codec", "floor", *ENGINES, "java")

FULL, POINT, RANGE = Job("scan"), Job("scan", "point", key=POINT_KEY), Job("plan", "range", key=PLANNING_KEY)
BY_MONTH, BY_DAY = Job("append", partition="month"), Job("append", partition="day")
COMMITTING = Job("commits", commits=COMMITS)

WORKLOADS = {
    "W1": Workload("Full scan", FULL, "monthly", (*SCANS, "codec", "floor", *ENGINES)),
    "W2a": Workload("Filter", Job("scan", "q6"), "monthly", (*OURS, "codec", "floor", *ENGINES)),
    "W2b": Workload("Point lookup", POINT, "sorted", (*OURS, "floor", *ENGINES)),
    "W3a": Workload("Deletion vectors", FULL, "vectors", (*SCANS, *ENGINES)),
    "W3b": Workload("Position deletes", FULL, "positions", (*SCANS, *ENGINES)),
    "W3c": Workload("Equality deletes", FULL, "equality", (*SCANS, *ENGINES)),
    "W4a": Workload("Plan 100,000 files", Job("plan"), "planning", (*OURS, "codec", *PLANNERS)),
    "W4b": Workload("Plan with a filter", RANGE, "planning", (*OURS, *PLANNERS)),
    "W5a": Workload("Append", Job("append"), None, (*OURS, "codec", "floor", *ENGINES)),
    "W5b": Workload("Append by month", BY_MONTH, None, (*OURS, "codec", "floor", *PARTITIONERS)),
    "W5c": Workload("200 commits", COMMITTING, None, (*OURS, *COMMITTERS)),
    "W5d": Workload("200 commits, unsynced", replace(COMMITTING, synced=False), None, OURS),
    "W6": Workload("Append by day", BY_DAY, None, (*OURS, "codec", *PARTITIONERS)),
    "S1": Workload("S3: full scan", FULL, "monthly", (*SCANS, *S3_READERS), far=True),
    "S2b": Workload("S3: point lookup", POINT, "sorted", (*OURS, *S3_READERS), far=True),
    "S4b": Workload("S3: plan with a filter", RANGE, "planning", (*OURS, *S3_READERS), far=True),
    "S7": Workload("S3: 5,000 tiny files", FULL, "tiny", (*OURS, *S3_READERS), far=True),
    "R1": Workload("Delete 1%", Job("delete", key=DELETE_KEY), "monthly", (*OURS, *CHANGERS)),
    "R2": Workload("Upsert 100,000 rows", Job("upsert"), "monthly", (*OURS, *CHANGERS)),
    "M1": Workload("Compact 2,000 files", Job("compact"), "fragments", (*OURS, "spark")),
}
WORKLOADS |= {
    f"C{name[1:]}": replace(WORKLOADS[name], peers=OURS, one_core=True) for name in ("W1", "W4a", "W5a", "W5b")
}
# Iceberg Java would take a quarter of an hour over the large table, so Sastrugi writes both sizes.
WORKLOADS["X0"] = Workload("Full scan of our own files", FULL, "own", OURS)
WORKLOADS |= {f"X{name[1:]}": replace(WORKLOADS[name], peers=OURS, scale=10) for name in ("W4a", "W5a", "W5b")}
WORKLOADS["X1"] = replace(WORKLOADS["X0"], scale=10)
WORKLOADS["X5c"] = Workload("2,000 commits", replace(COMMITTING, commits=10 * COMMITS), None, OURS, scale=10)
