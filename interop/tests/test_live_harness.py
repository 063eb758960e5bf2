"""The live harness passes against Spark, and fails on the smallest difference. Its Snowflake code runs on stand-ins."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog

from live import harness
from live.account import Account
from live.engines import snowflake
from live.engines.spark import SparkSide
from live.game import Game, Score
from live.log import Log, Redactor
from live.model import Table, Where
from live.ours import Ours
from live.probes import PROBES, files
from live.probes.context import Context
from live.scenarios import SCENARIOS
from live.settings import Settings
from live.side import Engine
from live.snowflake_side import SnowflakeSide
from peers.duck import Duck
from peers.fakesnow import Fakesnow
from peers.installs import INTEROP
from peers.process import CommandFailed, run
from peers.reference import ReferenceServer, reference_server
from peers.s3 import S3Server
from peers.sastrugi import Sastrugi
from peers.snowflake_front import snowflake_front
from peers.spark import Spark


def launch(binary: Path, **settings: str) -> str:
    env = {f"SASTRUGI_LIVE_{name}": value for name, value in settings.items()}
    return run([INTEROP / "run-live"], {"SASTRUGI_BIN": str(binary), **env}, timeout=900).decode()


def test_the_harness_passes_against_spark(binary: Path) -> None:
    lines = launch(binary, ENGINE="spark").splitlines()
    agreed = [line for line in lines if line.startswith("ok ")]
    assert len(agreed) >= 40
    assert lines[-1] == f"23 tables, {len(agreed)} reads, 0 probes: 0 mismatches, 0 failures"
    assert sum(bool(re.search(r"checksums of 99\d{4} rows", line)) for line in agreed) == 8
    assert {line.split(": ")[1].split(", which")[0] for line in lines if line.startswith("skipped")} == {
        "fixed[3], uuid",
        "geography",
    }


class OneMicrosecondOff(SparkSide):
    def read(self, table: Table, where: Where | None = None) -> pa.Table:
        rows = super().read(table, where)
        later = pc.if_else(pc.equal(rows["ID"], 3), pc.add(rows["TS"], pa.scalar(1, pa.duration("us"))), rows["TS"])
        return rows.set_column(rows.column_names.index("TS"), "TS", later)


class OneInAMillion(SparkSide):
    """Both sides then read the same, and no range or lookup comes near the row."""

    def insert_large(self, table: Table, count: int) -> None:
        super().insert_large(table, count)
        self.execute(f"UPDATE {self.named(table)} SET AMOUNT = AMOUNT + 1 WHERE ID = 444444")


class Broken(SparkSide):
    def merge(self, table: Table, rows: pa.Table) -> None:
        raise RuntimeError("no merge today")


@pytest.mark.parametrize(
    ("side", "only", "says"),
    [
        (OneMicrosecondOff, "TYPES_V2_OURS", ["TS is ('timestamp', 0), expected ('timestamp', 1000)", "2 mismatches"]),
        (OneInAMillion, "MILLION_V3_THEIRS", ["the checksums are", "2 mismatches, 0 failures"]),
        (Broken, "NESTED_OURS,EVOLVED_OURS", ["no merge today", "ok       EVOLVED_OURS", "0 mismatches, 1 failures"]),
    ],
)
def test_one_changed_value_or_one_error_fails_the_run_which_still_cleans_up(
    binary: Path,
    spark: Spark,
    reference: ReferenceServer,
    pyiceberg: Catalog,
    tmp_path: Path,
    side: type[SparkSide],
    only: str,
    says: list[str],
) -> None:
    settings, output = Settings({"SASTRUGI_BIN": str(binary), "SASTRUGI_LIVE_ONLY": only}), io.StringIO()
    assert not harness.run(Engine(reference.uri, side(spark, settings.namespace, tmp_path)), settings, Log(output))
    assert all(part in output.getvalue() for part in says), output.getvalue()
    assert (settings.namespace,) not in pyiceberg.list_namespaces()


PLUGIN = """
from contextlib import contextmanager
from live.engines import duckdb

@contextmanager
def engine(settings, log):
    with duckdb.engine(settings, log) as it:
        insert = it.side.insert
        notes = lambda rows: [["x", *rows["NOTE"].to_pylist()[1:]]]
        it.side.insert = lambda table, rows: insert(table, rows.set_column(1, "NOTE", notes(rows)))
        yield it
"""


def test_the_exit_code_tells_a_mismatch_from_a_wrong_setting(
    binary: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/liar.py").write_text(PLUGIN)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    cases = [
        ({"ENGINE": "mine.liar", "ONLY": "NANOS_THEIRS"}, 1, "NOTE is ('string', 'x'), expected ('string', '')"),
        ({"ENGINE": "duckdb", "ONLY": "NOTHING"}, 2, "matches no table"),
        ({"ENGINE": "oracle"}, 2, "SASTRUGI_LIVE_ENGINE"),
        ({"ENGINE": "snowflake"}, 2, "set SNOWFLAKE_ACCOUNT"),
    ]
    for settings, status, says in cases:
        with pytest.raises(CommandFailed) as failure:
            launch(binary, **settings)
        assert (failure.value.status, says in failure.value.stdout) == (status, True), failure.value


def test_we_read_a_table_in_which_duckdb_has_replaced_a_vector(
    sastrugi: Sastrugi, duck: Duck, reference: ReferenceServer, namespace: str
) -> None:
    table = f"ref.{namespace}.t"
    duck.execute(f"CREATE TABLE {table} (id int) WITH ('format-version' = 3)", f"INSERT INTO {table} FROM range(4)")
    duck.execute(f"DELETE FROM {table} WHERE id = 1", f"DELETE FROM {table} WHERE id = 2")
    assert sastrugi.on(reference.uri).scan(f"{namespace}.t")["id"].to_pylist() == [0, 3]


def test_tokens_accounts_and_storage_are_redacted() -> None:
    redact = Redactor()
    secrets = {"SNOWFLAKE_TOKEN": "p4t/+secret", "SNOWFLAKE_USER": "ann", "SASTRUGI_LIVE_VOLUME": "lake_vol"}
    redact.hide_settings({"SNOWFLAKE_ACCOUNT": "acme-prod_eu", "SNOWFLAKE_ROLE": "LOADER", **secrets})
    cases = {
        "https://xy123.eu-central-1.snowflakecomputing.com/api": "https://<account>/api",
        "ACME-PROD_EU.ANN, acme-prod-eu, PROD_EU of Acme": "<account>.<user>, <account>, <account> of <account>",
        "secret=p4t/+secret, eyJhbGc.eyJpc3M.c2ln, Bearer abc": "secret=<token>, <token>, Bearer <token>",
        "s3://my-lake/t/a.parquet, and then my-lake alone": "s3://<storage>/t/a.parquet, and then <storage> alone",
        "abfss://box@store1.dfs.core.windows.net/t?sv=1&sig=a%2B": "abfss://<storage>@<storage>/t?sv=1&sig=<token>",
        "arn:aws:kms:eu-west-1:123:key/k for LAKE_VOL, ASIAABCDEF": "<arn> for <volume>, <token>",
        "LOADER cannot plan": "LOADER cannot plan",
    }
    assert {text: redact(text) for text in cases} == cases


@dataclass
class StandIn:
    settings: Settings
    catalog: Catalog
    output: io.StringIO

    def run(self, lacks: frozenset[str] = frozenset(), alone: bool = False) -> bool:
        """With `alone`, Snowflake's side plays against itself: fakesnow has no Iceberg tables to share."""
        log = Log(self.output)
        log.redactor.hide_settings(self.settings.env)
        with snowflake.engine(self.settings, log) as engine:
            engine.side.lacks = lacks
            return harness.run(engine, self.settings, log, engine.side if alone else None)

    def answers(self) -> dict[str, tuple[str, str]]:
        """The outcome and the text for each question."""
        found = re.findall(r"^  (\w+) +(.*)\n((?: {11}.*\n)*)", self.output.getvalue(), re.MULTILINE)
        return {question: (outcome, " ".join(text.split())) for outcome, question, text in found}


@pytest.fixture
def stand_in(binary: Path, fakesnow: Fakesnow, tmp_path: Path) -> Iterator[Callable[..., StandIn]]:
    """An account on the loopback interface, with `SASTRUGI_LIVE_` settings."""
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "key.p8").write_bytes(pem)
    account = {"ACCOUNT": "myorg-my_account", "USER": "tester", "ROLE": "R", "DATABASE": "LIVE", "WAREHOUSE": "W"}

    def start(s3: S3Server | None = None, **live: str) -> StandIn:
        options = ["vend-ttl=900", *(f"{name}={value}" for name, value in s3.properties.items())] if s3 else []
        warehouse = "s3://lake/live" if s3 else None
        server = stack.enter_context(reference_server(tmp_path, "token-ttl=3", *options, warehouse=warehouse))
        url = stack.enter_context(snowflake_front(server.uri, fakesnow, s3.address if s3 else {}))
        variables = account | {"URL": url, "PRIVATE_KEY_FILE": str(tmp_path / "key.p8")}
        env = {f"SNOWFLAKE_{name}": value for name, value in variables.items()} | {"SASTRUGI_BIN": str(binary)}
        settings = Settings(env | {f"SASTRUGI_LIVE_{name}": it for name, it in ({"WAIT_SECONDS": "0"} | live).items()})
        catalog = RestCatalog("ref", uri=server.uri)
        catalog.create_namespace(settings.namespace)
        return StandIn(settings, catalog, io.StringIO())

    with ExitStack() as stack:
        yield start


def test_snowflakes_side_keeps_to_the_model_on_fakesnow(stand_in: Callable[..., StandIn], fakesnow: Fakesnow) -> None:
    # fakesnow has no shapes, nanoseconds, maps or fixed.
    names = ["TYPES_V3", "TIMES", "NESTED", "VARIANTS", "PARTITIONED", "EVOLVED", "MILLION_V2"]
    account = stand_in(ONLY=",".join(f"{name}_THEIRS" for name in names))
    assert account.run(frozenset({"map", "fixed"}), alone=True), account.output.getvalue()
    assert "7 tables, 28 reads" in account.output.getvalue()
    with fakesnow.connect("LIVE") as connection:
        assert account.settings.namespace not in str(list(connection.execute_string("SHOW SCHEMAS"))[0].fetchall())


def test_our_side_keeps_to_the_model_through_a_snowflake_uri(stand_in: Callable[..., StandIn]) -> None:
    """Also with the types that no other engine here has."""
    account, score = stand_in(), Score()
    settings, log = account.settings, Log(account.output)
    ours = Ours(Sastrugi(settings.binary, "snowflake://myorg-my_account/LIVE", env=settings.env), settings.namespace)
    for it in (it for it in SCENARIOS if it.name in ("NESTED", "SHAPES", "PARTITIONED", "EVOLVED")):
        table = Table(it.name, list(it.columns), it.version, it.partition_by, it.merge_on_read)
        game = Game(table, ours, ours, ours, ours, score, log)
        game.create()
        it.play(game)
    assert (score.reads, score.mismatches) == (15, 0), account.output.getvalue()

    with Account(settings).connect() as connection:
        context = Context(settings, Account(settings), SnowflakeSide(connection, "LIVE", "", ""), ours, log)
        assert re.search(r"^QUANTITY: INT\d+ .*ZSTD", files.describe_parquet(context, table), re.MULTILINE)
        assert re.search(
            r"manifest_path=500.*'partition-spec-id'.*file_path=100", files.describe_avro(context, table), re.S
        )


def test_every_probe_runs_to_its_end_whatever_is_refused(stand_in: Callable[..., StandIn], tmp_path: Path) -> None:
    external = {"EXTERNAL_CATALOG": str(tmp_path / "external"), "EXTERNAL_INTEGRATION": "LINK"}
    account = stand_in(ONLY="PROBE_*", MIXED_CASE_ROLE="Mixed", CLIENT_APP_ID="Other", **external)
    assert account.run()
    output, answers = account.output.getvalue(), account.answers()
    assert sorted(PROBES) == list(range(1, 15)) and "14 probes" in output and "  stopped" not in output
    assert not re.search("my_account|tester|eyJ", output, re.IGNORECASE)
    expected = {
        "a JWT with - for _ at the SQL API": "accepted (200)",
        "expires_in": "3",
        "a mixed-case role, in quotes": "accepted (200)",
        "0 s after the reply to another": "3 of 3: accepted (200)",
        "4 loads at once": "{'200 with Retry-After None': 12}",
        "a replace snapshot": "accepted (200)",
        "an equality delete": "accepted",
        "Sastrugi's login as Other": '{"ONE":1}',
        "floats, as Sastrugi reads them by session": "0.30000000000000004",
        "the value, which is 1 unless it was committed": "[(1,)]",
        "Sastrugi's PUT to a SNOWFLAKE_FULL stage": "the same 7 rows",
        "uuid, with Sastrugi's loader": "the same 7 rows",
        'timestamp_ns, with $1:"c"': "reads other values",
    }
    for question, says in expected.items():
        assert answers[question][0] == "answer" and says in answers[question][1], (question, answers[question])
    assert answers["an external OAuth token as the bearer"] == ("open", "needs SASTRUGI_LIVE_OAUTH_TOKEN")
    # Every error is a stand-in's refusal, and none a slip of the harness's own.
    errors = {text.split(":")[0] for outcome, text in answers.values() if outcome == "error"}
    assert errors == {"ProgrammingError", "RuntimeError", "CommandFailed"}, output
    assert Sastrugi(account.settings.binary, external["EXTERNAL_CATALOG"]).run("namespace", "list") == b""


def test_probes_use_vended_credentials_and_outwait_a_token(stand_in: Callable[..., StandIn], minio: S3Server) -> None:
    account = stand_in(minio, ONLY="PROBE_2,PROBE_5", WAIT_SECONDS="4")
    assert account.run()
    answers = {question: text for question, (outcome, text) in account.answers().items() if outcome == "answer"}
    assert "s3.session-token-expires-at-ms" in answers["the keys from /credentials"]
    assert answers["whether they can delete"] == "a write and a delete are allowed"
    assert "s were left; others came within" in answers["how long they are cached"]
    assert "of its stated end" in answers["a token that has expired"]
