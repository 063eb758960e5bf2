"""Running one driver within limits of time and memory. Linux only.

A driver is any program that takes a `Job` as JSON in its last argument. For each of the job's
warehouses it does the work once and prints one line, `{"wall": s, "cpu": s, "rows": n, "sum": n}`.
It then waits for stdin to close, so that its peak memory can be read.
"""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from workloads import Job


@dataclass
class Outcome:
    """What one driver process did."""

    failure: Literal["error", "timeout", "memory"] | None = None
    message: str = ""
    peak_mib: int = 0
    reports: list[dict[str, Any]] = field(default_factory=list)


def peak_mib(pid: int) -> int:
    """The highest resident size of the process or of any one descendant (Spark's JVM)."""
    try:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        children, found = [], None
    return max([int(found[1]) // 1024 if found else 0, *(peak_mib(int(child)) for child in children)])


def last_error(stderr: str) -> str:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    named = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
    return (named or lines or ["no message"])[-1][:300]


def execute(command: Sequence[str], job: Job, timeout: float, memory_mib: int) -> Outcome:
    """Run one driver process to its end, its time limit or its memory limit."""
    outcome = Outcome()
    with tempfile.TemporaryDirectory() as logs:
        stdout, stderr = Path(logs, "stdout"), Path(logs, "stderr")
        with stdout.open("w") as out, stderr.open("w") as err:
            argv = [*command, json.dumps(asdict(job))]
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                cwd=logs,
                start_new_session=True,
            )
        deadline = time.monotonic() + timeout
        try:
            while outcome.failure is None and len(outcome.reports) < len(job.warehouses):
                time.sleep(0.1)
                exited = process.poll() is not None
                lines = stdout.read_text().split("\n")[:-1]
                outcome.reports = [json.loads(line) for line in lines if line.startswith('{"wall"')]
                outcome.peak_mib = max(outcome.peak_mib, peak_mib(process.pid))
                if len(outcome.reports) == len(job.warehouses):
                    break
                if exited:
                    outcome.failure, outcome.message = "error", last_error(stderr.read_text())
                elif outcome.peak_mib > memory_mib:
                    outcome.failure, outcome.message = "memory", f"over {memory_mib} MiB"
                elif time.monotonic() > deadline:
                    outcome.failure, outcome.message = "timeout", f"over {timeout:.0f} s"
            if outcome.failure is None:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=10)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # The group that start_new_session made.
            process.wait()
    return outcome
