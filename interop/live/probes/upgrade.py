"""Questions about the upgrade to format 3."""

from collections.abc import Iterator
from contextlib import contextmanager

from live.model import Table, among
from live.ours import Ours
from live.probes.context import Context
from live.snowflake_side import quoted

UPGRADE = "ALTER ICEBERG TABLE {} UPGRADE TO ICEBERG VERSION 3"
VERSION = "SHOW PARAMETERS LIKE 'ICEBERG_VERSION' IN TABLE {}"


def upgrade(context: Context) -> None:
    """the upgrade's errors, the output of its checks, and whether Snowflake refreshes after ours"""
    context.ask("an upgrade in SQL, of a table in the external catalog", by_snowflake, context)
    context.ask("a refresh after Sastrugi's upgrade of such a table", by_sastrugi, context)
    snowflake = context.snowflake
    table = with_position_deletes(context, context.ours)
    name = snowflake.named(table)
    steps = {
        "the listing": f"SHOW ICEBERG TABLES LIKE '{table.name}' IN SCHEMA {snowflake.namespace}",
        "the columns": f"DESC TABLE {name}",
        "the version before": VERSION.format(name),
        "the volume": f"DESC EXTERNAL VOLUME {snowflake.volume}",
        "an upgrade with position deletes": UPGRADE.format(name),
        "removing them": f"ALTER ICEBERG TABLE {name} OPTIMIZE (REMOVE_POSITION_DELETES)",
        "an upgrade without them": UPGRADE.format(name),
        "the version after": VERSION.format(name),
        "a second upgrade": UPGRADE.format(name),
        "a downgrade": UPGRADE.format(name).replace("VERSION 3", "VERSION 2"),
    }
    context.ask("Sastrugi's dry run", lambda: context.ours.run("snowflake upgrade", table, "--dry-run").decode())
    for question, sql in steps.items():
        context.ask(question, snowflake.records, sql)
    context.ask("the rows after", context.compare, table)


def with_position_deletes(context: Context, ours: Ours, table: Table | None = None) -> Table:
    table = context.filled(ours, table or context.new_table(merge_on_read=True))
    ours.delete(table, among(1, 4))
    table.delete(among(1, 4))
    return table


@contextmanager
def external_table(context: Context) -> Iterator[tuple[Ours, Table]]:
    """A name in the external catalog. What is made under it is dropped afterwards."""
    namespace = context.settings.namespace
    ours = Ours(context.ours.cli.on(context.setting("EXTERNAL_CATALOG")), namespace)
    context.setting("EXTERNAL_INTEGRATION")
    table = context.new_table(merge_on_read=True)
    ours.cli.run("namespace", "create", namespace)
    try:
        yield ours, table
    finally:
        try:
            ours.run("table drop", table, "--if-exists", "--purge")
        except Exception as refusal:
            context.log.explained(
                f"  the files of {namespace}.{table.name} stay in the external catalog's storage", refusal
            )
            ours.run("table drop", table, "--if-exists")
        ours.cli.run("namespace", "drop", namespace)


def link(context: Context, table: Table) -> str:
    name, volume = context.snowflake.named(table), context.settings.get("EXTERNAL_VOLUME")
    options = {"EXTERNAL_VOLUME": volume, "CATALOG": context.setting("EXTERNAL_INTEGRATION")}
    options |= {"CATALOG_NAMESPACE": context.settings.namespace, "CATALOG_TABLE_NAME": table.name}
    clauses = " ".join(f"{key} = {quoted(value)}" for key, value in options.items() if value)
    context.snowflake.execute(f"CREATE ICEBERG TABLE {name} {clauses}")
    return name


def by_snowflake(context: Context) -> object:
    with external_table(context) as (ours, table):
        integration = f"DESC CATALOG INTEGRATION {context.setting('EXTERNAL_INTEGRATION')}"
        shown = ("CATALOG_SOURCE", "TABLE_FORMAT")
        context.ask("the integration", lambda: [it for it in context.snowflake.execute(integration) if it[0] in shown])
        return context.snowflake.records(UPGRADE.format(link(context, context.filled(ours, table))))


def by_sastrugi(context: Context) -> str:
    outcomes = []
    for has_deletes in (False, True):
        with external_table(context) as (ours, table):
            name = link(
                context, with_position_deletes(context, ours, table) if has_deletes else context.filled(ours, table)
            )
            ours.run("upgrade", table, "--to", "3")
            context.snowflake.execute(f"ALTER ICEBERG TABLE {name} REFRESH")
            version = [it["value"] for it in context.snowflake.records(VERSION.format(name))]
            kind = "with deletion vectors" if has_deletes else "with an empty snapshot"
            outcomes.append(f"{kind}: version {version}; {context.compare(table)}")
    return "\n".join(outcomes)
