"""TPC-H's 22 queries give DuckDB's answers on small tables, embedded and on workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from peers.cluster import cluster
from peers.duck import Duck
from peers.sastrugi import Sastrugi
from peers.tpch import TABLES, assert_same_answer, queries

# The smallest at which every query has rows.
SCALE = 0.02
# So that joins have several files on both sides.
PARTITIONS = {"lineitem": "year(l_shipdate)", "orders": "bucket(3, o_orderkey)", "partsupp": "bucket(2, ps_partkey)"}


@dataclass(frozen=True)
class Tpch:
    cli: Sastrugi
    duck: Duck
    texts: dict[int, str]
    coordinator: str


@pytest.fixture(scope="module")
def tpch(binary: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Tpch]:
    cli, duck = Sastrugi(binary, str(tmp_path_factory.mktemp("tpch"))), Duck()
    texts = queries(duck)
    duck.execute(f"CALL dbgen(sf = {SCALE})")
    for table in TABLES:
        partitions = ["--partition-by", PARTITIONS[table]] if table in PARTITIONS else []
        cli.append(f"tpch.{table}", duck.query(f"FROM {table}"), "--create", *partitions)
    with cluster(cli, tmp_path_factory.mktemp("cluster"), workers=2) as servers:
        yield Tpch(cli, duck, texts, servers.url)


@pytest.mark.parametrize("number", range(1, 23))
def test_the_answer_is_duckdbs(tpch: Tpch, number: int) -> None:
    expected, script = tpch.duck.query(tpch.texts[number]), f"USE tpch; {tpch.texts[number]}"
    assert_same_answer(tpch.cli.sql(script), expected, "embedded")
    assert_same_answer(tpch.cli.sql(script, "--coordinator", tpch.coordinator), expected, "on workers")


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([1, 2], [2, 1]),
        ([1], [1, 1]),
        ([None], [0.0]),
        ([Decimal("1.01")], [Decimal("1.02")]),
        ([Decimal("0.333331")], [1 / 3]),
        ([Decimal("0.33")], [1 / 3]),
        ([1.000000001], [1.0]),
    ],
)
def test_the_comparison_fails_on_a_small_difference(found: list[object], expected: list[object]) -> None:
    with pytest.raises(AssertionError):
        assert_same_answer(pa.table({"a": found}), pa.table({"a": expected}), "")
