"""Questions about stages and COPY INTO."""

import tempfile
from pathlib import Path

from live.columns import NANOSECONDS, NESTED, NOTE, PRIMITIVES, Column, rows_of
from live.model import Table
from live.ours import Ours, parquet_file
from live.probes.context import OUR_CLIENT, Context, Unanswered
from live.probes.sql import put_reply
from live.snowflake_side import quoted
from peers.process import run

FORMAT = (
    "FILE_FORMAT = (TYPE = PARQUET USE_VECTORIZED_SCANNER = TRUE USE_LOGICAL_TYPE = TRUE BINARY_AS_TEXT = FALSE "
    "NULL_IF = ())"
)
BY_NAME = "MATCH_BY_COLUMN_NAME = CASE_SENSITIVE"
COLUMNS = [NOTE, *NANOSECONDS, *(it for it in PRIMITIVES if it.kind in ("binary", "uuid")), *NESTED]


def plain_table(context: Context, column: Column) -> Table:
    """An empty native table, whose model has the rows to load."""
    table = context.new_table([column], version=3)
    columns = f"ID BIGINT, {column.name} {context.snowflake.native_type_of(column)}"
    context.snowflake.execute(f"CREATE TABLE {context.snowflake.named(table)} ({columns})")
    table.insert(rows_of(table.columns, range(7)))
    return table


def load(context: Context, column: Column) -> str:
    table = plain_table(context, column)
    with parquet_file(table, table.rows) as file:
        context.ours.run("snowflake load", table, file)
    return context.compare(table)


def stages(context: Context) -> None:
    """PUT to a temporary stage on this account's cloud, and whether Snowflake decrypts what we encrypt"""

    def reply(encryption: str) -> object:
        with context.http.session(OUR_CLIENT) as session:
            return put_reply(session, f"{context.snowflake.namespace}.PROBE_{encryption}", encryption)

    def put(encryption: str) -> str:
        # The command line has no PUT of its own: its loader always makes a stage that needs no encryption.
        program, table = context.settings.binary.with_name("stage_put"), plain_table(context, NOTE)
        if not program.exists():
            raise Unanswered("needs the program stage_put beside SASTRUGI_BIN: run interop/build")
        stage = f"{context.snowflake.named(table)}_STAGE"
        context.snowflake.execute(f"CREATE STAGE {stage} ENCRYPTION = (TYPE = '{encryption}')")
        with parquet_file(table, table.rows) as file:
            run([program, stage, file], context.settings.env)
        context.snowflake.execute(f"COPY INTO {context.snowflake.named(table)} FROM @{stage}/ {BY_NAME} {FORMAT}")
        return context.compare(table)

    for encryption in ("SNOWFLAKE_SSE", "SNOWFLAKE_FULL"):
        context.ask(f"the reply to PUT on a {encryption} stage", reply, encryption)
        context.ask(f"Sastrugi's PUT to a {encryption} stage", put, encryption)
    context.ask("Sastrugi's load, through a temporary stage", load, context, NOTE)


def copied_values(context: Context) -> None:
    """what COPY INTO makes of our Parquet, by projection and by MATCH_BY_COLUMN_NAME"""
    snowflake = context.snowflake
    stage = f"{snowflake.namespace}.PROBE_COPIES"
    snowflake.execute(f"CREATE TEMPORARY STAGE {stage}")

    def copy(column: Column, projects: bool) -> str:
        table = plain_table(context, column)
        with tempfile.TemporaryDirectory() as folder:
            local = Ours(context.ours.cli.on(Path(folder, "warehouse")), "LOCAL")
            local.create(table)
            local.insert(table, table.rows)
            [file] = Path(folder).rglob("*.parquet")
            snowflake.execute(f"PUT {quoted(f'file://{file}')} @{stage}/{table.name}/ AUTO_COMPRESS = FALSE")
        source, target = f"@{stage}/{table.name}/", snowflake.named(table)
        projected = f'(ID, {column.name}) FROM (SELECT $1:"ID", $1:"{column.name}" FROM {source})'
        matched = f"FROM {source} {BY_NAME}"
        snowflake.execute(f"COPY INTO {target} {projected if projects else matched} {FORMAT}")
        return context.compare(table)

    for column in COLUMNS:
        context.ask(f'{column.type}, with $1:"c"', copy, column, True)
        context.ask(f"{column.type}, with MATCH_BY_COLUMN_NAME", copy, column, False)
        context.ask(f"{column.type}, with Sastrugi's loader", load, context, column)
