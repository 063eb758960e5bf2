"""Spark and Sastrugi take turns on one table. After each turn, every reader must agree with a model."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog import Catalog

from peers.duck import Duck
from peers.players import Player
from peers.reference import ReferenceServer
from peers.sastrugi import Sastrugi
from peers.spark import Spark
from peers.table_model import LINEAGE, ROW_ID, Row, TableModel
from peers.values import assert_same_rows

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "region": pa.string(),
        "qty": pa.int32(),
        "price": pa.decimal128(9, 2),
        "day": pa.date32(),
        "place": pa.struct({"city": pa.string()}),
        "tags": pa.list_(pa.string()),
    }
)
UPSERT = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"


@dataclass
class Game:
    spark: Spark
    sastrugi: Sastrugi
    duck: Duck | None
    pyiceberg: Catalog | None
    uri: str
    table: str
    players: tuple[Player, Player]
    model: TableModel

    def loaded(self) -> Any:
        with urlopen(f"{self.uri}/v1/namespaces/{self.table.replace('.', '/tables/')}") as reply:
            return json.load(reply)

    def head(self, branch: str = "main") -> int:
        return int(self.loaded()["metadata"]["refs"][branch]["snapshot-id"])

    def create(self, player: Player, version: int, mode: str, partition_by: str = "region") -> None:
        rows = self.model.new_rows(24)
        file = player.file(self.model.arrow(rows))
        settings = {"format-version": version} | {f"write.{it}.mode": mode for it in ("delete", "update", "merge")}
        properties = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
        options = [f"--property={key}={value}" for key, value in settings.items()]
        layout = f"PARTITIONED BY ({partition_by})" if partition_by else ""
        sql = (
            f"CREATE TABLE {{t}} USING iceberg {layout} TBLPROPERTIES ({properties}) AS SELECT * FROM parquet.`{file}`"
        )
        player.play(sql, "append", file, "--create", "--partition-by", partition_by, *options)
        self.model.insert(rows)
        self.check(f"{player}'s create")

    def turn(self, player: Player, *moves: "Move") -> None:
        for move in moves:
            move(self, player)
            self.check(f"{player}'s {move.__name__}")

    def check(self, turn: str) -> None:
        loaded = self.loaded()
        metadata, names = loaded["metadata"], self.model.schema.names
        lineage = metadata["format-version"] >= 3
        columns = ", ".join(names + LINEAGE * lineage)
        theirs = self.spark.query(f"SELECT {columns} FROM ref.{self.table}")
        if lineage:
            [head] = [it for it in metadata["snapshots"] if it["snapshot-id"] == metadata["current-snapshot-id"]]
            row_ids = dict(zip(theirs["id"].to_pylist(), theirs[ROW_ID].to_pylist(), strict=True))
            self.model.settle(row_ids, head["sequence-number"], metadata["next-row-id"])
        expected, plain = self.model.expected(lineage), self.model.expected(lineage=False)
        assert_same_rows(theirs, expected, f"Spark after {turn}")
        assert_same_rows(self.sastrugi.scan(self.table, "--columns", columns), expected, f"Sastrugi after {turn}")
        if self.duck:
            assert_same_rows(self.duck.query(f"FROM ref.{self.table}"), plain, f"DuckDB after {turn}")
        if self.pyiceberg:
            assert_same_rows(self.pyiceberg.load_table(self.table).scan().to_arrow(), plain, f"PyIceberg after {turn}")


Move = Callable[[Game, Player], None]


@pytest.fixture
def game(
    spark: Spark,
    sastrugi: Sastrugi,
    duck: Duck,
    pyiceberg: Catalog,
    reference: ReferenceServer,
    namespace: str,
    tmp_path: Path,
) -> Game:
    table, ours = f"{namespace}.t", sastrugi.on(reference.uri)
    players = (Player(ours, table, tmp_path), Player(spark, table, tmp_path))
    return Game(spark, ours, duck, pyiceberg, reference.uri, table, players, TableModel(SCHEMA))


def append(game: Game, player: Player) -> None:
    rows = game.model.new_rows(18)
    player.append(game.model.arrow(rows))
    game.model.insert(rows)


def delete(game: Game, player: Player) -> None:
    ids = sorted(game.model.rows)[1::7]
    player.delete(f"id IN ({', '.join(map(str, ids))}) OR (qty = 3 AND region <> 'north')")
    game.model.delete(lambda row: row["id"] in ids or (row["qty"] == 3 and row["region"] not in ("north", None)))


def update(game: Game, player: Player) -> None:
    """It moves rows to another partition."""
    ids = sorted(game.model.rows)[2::5]
    player.update(["price = -1.25", "region = 'north'", "day = NULL"], f"id IN ({', '.join(map(str, ids))})")
    for key in ids:
        game.model.update(key, {"price": Decimal("-1.25"), "region": "north", "day": None})


def merge(game: Game, player: Player) -> None:
    old, new = game.model.batch(sorted(game.model.rows)[::4]), game.model.new_rows(5)
    player.merge(game.model.arrow(old + new), UPSERT)
    game.model.insert(new)
    for row in old:
        game.model.update(row["id"], row)


def merge_that_deletes(game: Game, player: Player) -> None:
    old, new = game.model.batch(sorted(game.model.rows)[3::8]), game.model.new_rows(4)
    clauses = "WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *"
    player.merge(game.model.arrow(old + new), clauses, "--when-matched", "delete")
    game.model.delete(lambda row: row["id"] in [gone["id"] for gone in old])
    game.model.insert(new)


def overwrite(game: Game, player: Player) -> None:
    rows = game.model.new_rows(6, region="a/b ü")
    player.overwrite(game.model.arrow(rows), "region = 'a/b ü'")
    game.model.delete(lambda row: row["region"] == "a/b ü")
    game.model.insert(rows)


def overwrite_partitions(game: Game, player: Player) -> None:
    rows = game.model.new_rows(5, region=None)
    player.overwrite_partitions(game.model.arrow(rows))
    game.model.delete(lambda row: row["region"] is None)
    game.model.insert(rows)


def truncate(game: Game, player: Player) -> None:
    player.play("TRUNCATE TABLE {t}", "truncate")
    game.model.delete(lambda row: True)


def change_columns(game: Game, player: Player) -> None:
    """The first call widens and renames. The second drops a column, adds its name again, and moves it."""
    model = game.model
    if "tags" in model.schema.names:
        player.alter("ALTER COLUMN qty TYPE bigint", "widen-column", "qty", "long")
        player.alter("ALTER COLUMN price TYPE decimal(20, 2)", "widen-column", "price", "decimal(20, 2)")
        player.alter("RENAME COLUMN tags TO labels", "rename-column", "tags", "labels")
        model.set_column(2, pa.field("qty", pa.int64()), lambda row: row["qty"])
        model.set_column(3, pa.field("price", pa.decimal128(20, 2)), lambda row: row["price"])
        model.set_column(6, pa.field("labels", pa.list_(pa.string())), lambda row: row["tags"])
    else:
        player.alter("ADD COLUMN place.zip int", "add-column", "place.zip", "int")
        player.alter("DROP COLUMN labels", "drop-column", "labels")
        player.alter("ADD COLUMN labels string", "add-column", "labels", "string")
        player.alter("ALTER COLUMN labels AFTER id", "move-column", "labels", "--after", "id")
        model.set_column(
            5, pa.field("place", pa.struct({"city": pa.string(), "zip": pa.int32()})), lambda r: r["place"]
        )
        model.set_column(6, pa.field("labels", pa.string()))
        model.schema = model.schema.remove(6).insert(1, model.schema.field(6))


def change_layout(game: Game, player: Player) -> None:
    if game.loaded()["metadata"]["default-spec-id"] == 0:
        player.alter("ADD PARTITION FIELD bucket(2, id)", "partition", "--add", "bucket(2, id)")
        player.alter("WRITE LOCALLY ORDERED BY day DESC, id", "sort-by", "day DESC, id")
    else:
        sql = "REPLACE PARTITION FIELD bucket(2, id) WITH year(day)"
        player.alter(sql, "partition", "--remove", "bucket(2, id)", "--add", "year(day)")
        player.alter("WRITE UNORDERED", "sort-by", "")


def write_to_branch(game: Game, player: Player, branch: str) -> list[Row]:
    """The other player makes the branch and writes to it."""
    [other] = [it for it in game.players if it is not player]
    rows = game.model.new_rows(4)
    other.play(f"ALTER TABLE {{t}} CREATE OR REPLACE BRANCH {branch}", "branch create", branch, "--replace")
    other.append(game.model.arrow(rows), branch)
    return rows


def fast_forward(game: Game, player: Player) -> None:
    game.model.insert(write_to_branch(game, player, "audit"))
    player.call("fast_forward", "'main', 'audit'", "fast-forward", "--ref", "audit")


def cherry_pick(game: Game, player: Player) -> None:
    rows = write_to_branch(game, player, "side")
    game.turn(player, delete)
    player.call("cherrypick_snapshot", f"{game.head('side')}L", "cherry-pick", "--ref", "side")
    game.model.insert(rows)


def truncate_and_roll_back(game: Game, player: Player) -> None:
    rows, tag = dict(game.model.rows), f"before_{player}"
    player.play(f"ALTER TABLE {{t}} CREATE TAG {tag} RETAIN 7 DAYS", "tag create", tag, "--max-age", "7d")
    assert game.loaded()["metadata"]["refs"][tag]["max-ref-age-ms"] == 7 * 86_400_000
    game.turn(player, truncate)
    player.call("rollback_to_snapshot", f"{game.head(tag)}L", "rollback", "--ref", tag)
    player.play(f"ALTER TABLE {{t}} DROP TAG {tag}", "tag drop", tag)
    game.model.rows = rows


def maintain(game: Game, player: Player) -> None:
    """Spark's own compaction and expiry, after which no file may be left that the table does not know."""
    assert player.is_spark
    call = f"CALL ref.system.{{}}(table => '{game.table}'{{}})"
    [rewritten] = game.spark.query(
        call.format("rewrite_data_files", ", options => map('rewrite-all', 'true')")
    ).to_pylist()
    assert rewritten["rewritten_data_files_count"] > 0 and rewritten["failed_data_files_count"] == 0
    game.spark.execute(call.format("rewrite_manifests", ""))
    [expired] = game.spark.query(call.format("expire_snapshots", ", older_than => TIMESTAMP '9999-01-01'")).to_pylist()
    assert expired["deleted_data_files_count"] > 0
    known = game.spark.query(f"SELECT file_path FROM ref.{game.table}.all_files")["file_path"].to_pylist()
    stored = Path(game.loaded()["metadata"]["location"].removeprefix("file:"), "data").rglob("[!.]*.p*")
    assert {path.name for path in stored} == {Path(path).name for path in known}


def alternate(game: Game, first: int, *moves: Move) -> None:
    """Each move is made by both players, one after the other."""
    for move in moves:
        game.turn(game.players[first], move)
        game.turn(game.players[1 - first], move)


@pytest.mark.parametrize(
    ("version", "mode", "first"),
    [(2, "copy-on-write", 0), (2, "merge-on-read", 1), (3, "copy-on-write", 1), (3, "merge-on-read", 0)],
)
def test_every_operation_by_both(game: Game, version: int, mode: str, first: int) -> None:
    game.create(game.players[1 - first], version, mode)
    alternate(game, first, delete, update, overwrite_partitions, overwrite, change_columns)
    for player in (game.players[first], game.players[1 - first]):
        change_layout(game, player)
        game.turn(player, append)
    alternate(game, 1 - first, merge, merge_that_deletes, fast_forward, cherry_pick, truncate_and_roll_back)

    snapshots = game.loaded()["metadata"]["snapshots"]
    ours = [it["summary"] for it in snapshots if "spark.app.id" not in it["summary"]]
    kinds = {key for summary in ours for key in summary} & {"added-position-delete-files", "added-dvs"}
    assert kinds == {"added-dvs" if version == 3 else "added-position-delete-files"} or mode == "copy-on-write"
    assert not kinds or mode == "merge-on-read"
    game.turn(game.players[1], maintain)
    game.turn(game.players[0], update)


def test_upgrades_from_1_to_3_between_turns(game: Game) -> None:
    """The position deletes of format 2 must end up in the deletion vectors of format 3."""
    ours, spark = game.players
    game.create(ours, 1, "copy-on-write", "region, bucket(2, id)")
    ours.alter("", "partition", "--remove", "region", "--add", "year(day)")
    game.turn(spark, append)
    game.turn(ours, update)
    # In an upgraded table, DuckDB refuses the existing entries of format 1 manifests, which have no sequence numbers.
    duck, game.duck = game.duck, None
    ours.play("", "upgrade", "--to", "2")
    ours.play("", "table properties", *[f"write.{it}.mode=merge-on-read" for it in ("delete", "update", "merge")])
    ours.alter("", "partition", "--add", "region")
    alternate(game, 0, merge)

    ours.play("", "upgrade", "--to", "3")
    # Rows that were there take the sequence numbers of their files.
    for row in game.spark.query(f"SELECT id, {LINEAGE[1]} FROM ref.{game.table}").to_pylist():
        game.model.rows[row["id"]] |= row
    game.check("the upgrade to format 3")
    ours.alter("", "add-column", "tier", "int", "--default", "7")
    game.model.set_column(7, pa.field("tier", pa.int32()), lambda row: 7)
    alternate(game, 0, update, delete)
    game.duck = duck
    game.turn(spark, maintain)


def test_added_files_keep_their_values_through_renames(game: Game) -> None:
    ours, spark = game.players
    game.create(spark, 2, "merge-on-read", "")
    for player in game.players:
        rows, file = game.model.new_rows(9), player.folder / str(player) / "plain.parquet"
        file.parent.mkdir()
        pq.write_table(game.model.arrow(rows), file)
        player.call("add_files", f"'`parquet`.`{file.parent}`'", "add-files", str(file))
        game.model.insert(rows)
        game.check(f"{player}'s add_files")
    game.turn(ours, change_columns, change_columns)
    alternate(game, 0, update)


@pytest.mark.parametrize("version", [2, 3])
def test_change_data_is_read_and_compacted(game: Game, version: int) -> None:
    ours, spark = game.players
    game.create(spark, version, "merge-on-read", "bucket(2, id)")
    # PyIceberg reads no equality deletes.
    game.pyiceberg = None

    def upsert(game: Game, player: Player) -> None:
        ids = sorted(game.model.rows)
        new = game.model.new_rows(4)
        kept = game.model.batch(ids[::5]) + new + game.model.batch([new[0]["id"]])
        gone = game.model.batch([*ids[1::6], new[1]["id"]])
        changes = game.model.arrow(kept + gone).append_column("gone", [[False] * len(kept) + [True] * len(gone)])
        player.play("", "upsert", player.file(changes), "--on", "id", "--delete-flag", "gone")
        game.model.insert(kept)
        game.model.delete(lambda row: row["id"] in [it["id"] for it in gone])

    game.turn(ours, upsert, update, upsert)
    game.turn(spark, merge, maintain)


def test_replaced_table_is_read_and_keeps_its_history(game: Game) -> None:
    game.create(game.players[0], 3, "merge-on-read")
    first, snapshot = game.model.expected(lineage=False), game.head()
    for player, columns in zip(game.players, (["day", "id", "region"], ["id", "region", "qty"]), strict=True):
        game.model.schema, game.model.rows = pa.schema(map(SCHEMA.field, columns)), {}
        rows = game.model.new_rows(9)
        file = player.file(game.model.arrow(rows))
        sql = f"REPLACE TABLE {{t}} USING iceberg PARTITIONED BY (bucket(2, id)) AS SELECT * FROM parquet.`{file}`"
        player.play(sql, "replace", file, "--partition-by", "bucket(2, id)")
        game.model.insert(rows)
        game.check(f"{player}'s replace")
    assert_same_rows(game.spark.query(f"SELECT * FROM ref.{game.table} VERSION AS OF {snapshot}"), first)
    assert_same_rows(game.sastrugi.scan(game.table, "--snapshot", str(snapshot)), first)


def test_views_are_replaced_in_turn(game: Game, namespace: str) -> None:
    game.create(game.players[0], 2, "copy-on-write")
    view = f"{namespace}.v"

    def define(query: str) -> pa.Table:
        game.sastrugi.run("view", "create", view, "--replace", "--column", "id=long", "--sql", f"spark={query}")
        return game.spark.query(f"SELECT * FROM ref.{view}")

    assert_same_rows(define("SELECT id FROM t WHERE id < 102"), pa.table({"id": [100, 101]}))
    game.spark.execute(f"CREATE OR REPLACE VIEW ref.{view} AS SELECT qty FROM ref.{game.table}")
    assert f"SELECT qty FROM ref.{game.table}" in game.sastrugi.run("view", "describe", view).decode()
    assert_same_rows(define("SELECT max(id) AS id FROM t"), pa.table({"id": [123]}))
