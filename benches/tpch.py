"""Times TPC-H on Iceberg tables, beside DataFusion and DuckDB on the tables' own Parquet files.

Every answer is compared with DuckDB's on the generator's files. `benches/run-tpch` prepares what this needs.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from peers.duck import Duck, quoted
from peers.tpch import TABLES, assert_same_answer, queries

ENGINES = ["sastrugi", "datafusion", "duckdb"]
Engine = Callable[[str], tuple[float, pa.Table]]
# The seconds of each run, by query and engine.
Times = dict[int, dict[str, list[float]]]


class Driver:
    """A process of `benches/tpch`, which holds both Sastrugi's session and DataFusion's bare one."""

    def __init__(self, binary: Path, warehouse: Path, scratch: Path) -> None:
        self.process = subprocess.Popen([binary, warehouse], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.answer = scratch / "answer.arrows"

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def request(self, **request: str) -> float:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline() or '{"error": "the driver has ended"}')
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return float(reply["seconds"])

    def run(self, engine: str, sql: str) -> tuple[float, pa.Table]:
        seconds = self.request(engine=engine, sql=sql, answer=str(self.answer))
        return seconds, pa.ipc.open_stream(self.answer.read_bytes()).read_all()

    def add_parquet(self, table: str, location: str) -> None:
        self.run("datafusion", f"CREATE EXTERNAL TABLE {table} STORED AS PARQUET LOCATION {quoted(location)}")


def make_tables(binary: Path, folder: Path, scale: str, scratch: Path) -> None:
    """Unpartitioned, in the generator's order and with the writer's defaults. Does nothing a second time."""
    if (folder / "complete").exists():
        return
    shutil.rmtree(folder / "warehouse", ignore_errors=True)
    tpchgen = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([tpchgen, "parquet", "-s", scale, "--overwrite", "-o", folder / "source"], check=True)
    with Driver(binary, folder / "warehouse", scratch) as driver:
        driver.run("datafusion", "SET datafusion.execution.target_partitions = 1")
        for table in TABLES:
            driver.add_parquet(table, str(folder / "source" / f"{table}.parquet"))
            driver.request(load=f"tpch.{table}", sql=f"SELECT * FROM {table}")
    (folder / "complete").touch()


def duck_on(files: Callable[[str], Path]) -> Duck:
    duck = Duck()
    duck.execute(*(f"CREATE VIEW {table} AS FROM read_parquet({quoted(str(files(table)))})" for table in TABLES))
    return duck


def engines_of(driver: Driver, warehouse: Path) -> dict[str, Engine]:
    duck = duck_on(lambda table: warehouse / "tpch" / table / "data/*.parquet")

    def run_duck(sql: str) -> tuple[float, pa.Table]:
        started = time.perf_counter()
        rows = duck.connection.execute(sql).to_arrow_table()
        return time.perf_counter() - started, rows

    driver.run("sastrugi", "USE tpch")
    for table in TABLES:
        driver.add_parquet(table, f"{warehouse / 'tpch' / table / 'data'}/")
    return {name: run_duck if name == "duckdb" else partial(driver.run, name) for name in ENGINES}


def measure(engines: dict[str, Engine], sql: str, expected: pa.Table, runs: int) -> dict[str, list[float]]:
    """After one run to warm up. The engines take turns, and a different one starts each round."""
    names = list(engines)
    times: dict[str, list[float]] = {name: [] for name in names}
    for run in range(runs + 1):
        for name in names[run % len(names) :] + names[: run % len(names)]:
            seconds, rows = engines[name](sql)
            assert_same_answer(rows, expected, name)
            times[name].append(seconds)
    return {name: seconds[1:] for name, seconds in times.items()}


def line(label: str, seconds: dict[str, float]) -> str:
    has_both = "sastrugi" in seconds and "datafusion" in seconds
    ratio = f"{seconds['sastrugi'] / seconds['datafusion']:8.2f}" if has_both else ""
    return f"{label:<8}{''.join(f'{it:12.3f}' for it in seconds.values())}{ratio}"


def print_totals(times: Times, names: Sequence[str]) -> None:
    summaries: dict[str, Callable[[list[float]], float]] = {"total": statistics.median, "fastest": min}
    for label, summary in summaries.items():
        print(line(label, {name: sum(summary(it[name]) for it in times.values()) for name in names}))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the data is kept between runs")
    parser.add_argument("--binary", type=Path, required=True, help="sastrugi-tpch, built with the feature baseline")
    parser.add_argument("--scale", default="1", help="TPC-H's scale factor")
    parser.add_argument("--only", type=int, nargs="+", choices=range(1, 23), default=range(1, 23), metavar="N")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--runs", type=int, choices=range(1, 1000), default=5, metavar="N")
    parser.add_argument("--explain", action="store_true", help="also print EXPLAIN ANALYZE of each query")
    parser.add_argument("--first", action="append", default=[], metavar="SQL", help="a SET for both DataFusions")
    return parser.parse_args()


def main(args: argparse.Namespace, scratch: Path) -> bool:
    folder = args.folder.resolve() / f"scale-{args.scale}"
    make_tables(args.binary, folder, args.scale, scratch)
    oracle = duck_on(lambda table: folder / "source" / f"{table}.parquet")
    texts = queries(oracle)
    times: Times = {}
    with Driver(args.binary, folder / "warehouse", scratch) as driver:
        engines = {name: it for name, it in engines_of(driver, folder / "warehouse").items() if name in args.engines}
        datafusions = {name: it for name, it in engines.items() if name != "duckdb"}
        for engine in datafusions.values():
            for statement in args.first:
                engine(statement)
        print(f"{'median':<8}{''.join(f'{name:>12}' for name in engines)}{'ratio':>8}")
        for number in args.only:
            try:
                times[number] = measure(engines, texts[number], oracle.query(texts[number]), args.runs)
                print(line(f"Q{number}", {name: statistics.median(it) for name, it in times[number].items()}))
                for name, engine in datafusions.items() if args.explain else []:
                    print(f"{name}:", *engine(f"EXPLAIN ANALYZE {texts[number]}")[1]["plan"].to_pylist(), sep="\n")
            except (AssertionError, RuntimeError) as error:
                times.pop(number, None)
                print(f"Q{number:<7}FAILED: {error}")
            sys.stdout.flush()
    if times:
        print_totals(times, list(engines))
    print(f"{len(times)} of {len(set(args.only))} queries gave DuckDB's answers")
    (folder / "results.json").write_text(json.dumps(times, indent=2) + "\n")
    return len(times) == len(set(args.only))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not main(arguments(), Path(temporary)))
