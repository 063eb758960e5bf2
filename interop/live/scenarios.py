"""The tables, and what is done to each. Every one is played twice: created by Sastrugi, and by the other engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from live.columns import DAY, ID, NANOSECONDS, NESTED, NOTE, PRIMITIVES, SHAPES, TIME, VARIANT, Column
from live.game import Game
from live.model import Where, among, between

MILLION = 1_000_000


@dataclass(frozen=True)
class Scenario:
    name: str
    play: Callable[[Game], None]
    columns: Sequence[Column]
    version: int = 2
    partition_by: str = ""
    merge_on_read: bool = False


def take_turns(game: Game) -> None:
    game.insert(game.creator, range(14))
    game.read("as created")
    game.merge(game.other, range(10, 21))
    game.update(game.other, "changed", among(1, 12))
    game.delete(game.creator, among(0, 12, 15))
    game.delete(game.other, between(6, 7))
    game.read("after both have changed it")
    game.read("a range", between(5, 16))


def take_one_turn_each(game: Game) -> None:
    """The other engine goes first, as DuckDB loses deletes when it replaces one vector of several in a file."""
    game.insert(game.creator, range(14))
    game.read("as created")
    game.merge(game.other if game.creator is game.ours else game.creator, range(10, 21))
    game.update(game.ours, "changed", among(1, 12))
    game.delete(game.ours, among(0, 12, 15))
    game.read("after both have changed it")


def across_partitions(game: Game) -> None:
    take_turns(game)
    game.read("by identity partition", among("eu", "a/b=c", column="REGION"))
    game.read("by null partition", Where("REGION IS NULL", lambda rows: pc.is_null(rows["REGION"])))
    game.read("by bucket", among(3, 12, 20))
    since = pa.scalar(19_783 * DAY, PLACED.arrow)
    game.read("by day", Where("PLACED >= '2024-03-01 00:00:00'", lambda rows: pc.greater_equal(rows["PLACED"], since)))


def evolve(game: Game) -> None:
    wide_count = replace(COUNT, type="long", arrow=pa.int64(), values=[2**40, -(2**31) - 1, 7])
    wide_price = replace(PRICE, type="decimal(20,2)", arrow=pa.decimal128(20, 2), values=[Decimal("1e17"), None])
    game.insert(game.creator, range(6))
    game.alter(game.other, COUNT, wide_count)
    game.alter(game.creator, PRICE, wide_price)
    game.alter(game.other, None, Column("ADDED", "double", pa.float64(), [0.5, None]))
    game.insert(game.other, range(6, 12))
    game.read("after widening and adding columns")
    game.alter(game.creator, wide_price, replace(wide_price, name="COST"))
    game.alter(game.other, REGION, None)
    # The name comes back under a new id, so the old values must not.
    game.alter(game.creator, None, REGION)
    game.insert(game.creator, range(12, 18))
    game.update(game.other, "changed", among(1, 7))
    game.read("after renaming, dropping and adding again")
    game.read("beyond the old range", between(2**31, 2**41, COUNT.name))


def delete_from_a_million(game: Game) -> None:
    # The ids lie at the edges of files, pages and Snowflake's miniblocks of 512 values.
    first, second = [0, 511, 512, 513, 19_999, 20_000, 654_321, MILLION - 1], [1, 514, 654_320]
    game.insert_large(game.creator, MILLION)
    game.delete(game.other, among(*first))
    game.expect_delete_files()
    game.delete(game.other, between(300_000, 301_000))
    game.checksums("after the other's deletes")
    game.delete(game.creator, among(*second))
    game.update(game.other, "note-1", between(700_000, 700_020))
    game.checksums("after both have changed it")
    game.read("around the first deleted ids", between(0, 1030))
    game.read("across a deleted range", between(299_990, 301_010))
    game.read(
        "deleted ids and their neighbours", among(*sorted({n + step for n in first + second for step in (-1, 0, 1)}))
    )
    game.read("one id after a deleted one", among(654_322))
    game.read("around updated rows", between(699_990, 700_030))


REGION = Column("REGION", "string", pa.string(), ["eu", "us", "a/b=c", None])
PLACED = Column("PLACED", "timestamp", pa.timestamp("us"), [19_783 * DAY - 1, 19_783 * DAY, -DAY - 1])
COUNT = Column("QUANTITY", "int", pa.int32(), [2**31 - 1, -1, None])
PRICE = Column("PRICE", "decimal(5,2)", pa.decimal128(5, 2), [Decimal("999.99"), Decimal("-0.01")])
# Without the null, which DuckDB would write as a variant that holds null.
DOCUMENT = replace(VARIANT, values=VARIANT.values[:-1])
LARGE = [ID, Column("AMOUNT", "long", pa.int64()), NOTE]

SCENARIOS = [
    Scenario("TYPES_V2", take_turns, [ID, NOTE, *PRIMITIVES]),
    Scenario("TYPES_V3", take_turns, [ID, NOTE, *PRIMITIVES], version=3, merge_on_read=True),
    Scenario("TIMES", take_turns, [ID, NOTE, TIME], merge_on_read=True),
    Scenario("NESTED", take_turns, [ID, NOTE, *NESTED], merge_on_read=True),
    Scenario("VARIANTS", take_one_turn_each, [ID, NOTE, DOCUMENT], version=3, merge_on_read=True),
    Scenario("SHAPES", take_one_turn_each, [ID, NOTE, *SHAPES], version=3, merge_on_read=True),
    Scenario("NANOS", take_one_turn_each, [ID, NOTE, NANOSECONDS[0]], version=3, merge_on_read=True),
    Scenario("ZONED_NANOS", take_one_turn_each, [ID, NOTE, NANOSECONDS[1]], version=3),
    Scenario("PARTITIONED", across_partitions, [ID, NOTE, REGION, PLACED], 2, "REGION, bucket(2, ID), day(PLACED)"),
    Scenario("EVOLVED", evolve, [ID, NOTE, COUNT, PRICE, REGION]),
    Scenario("MILLION_V2", delete_from_a_million, LARGE, version=2, merge_on_read=True),
    Scenario("MILLION_V3", delete_from_a_million, LARGE, version=3, merge_on_read=True),
]
