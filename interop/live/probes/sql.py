"""Questions about the two SQL transports."""

from typing import Any

from live.probes.context import OUR_CLIENT, Context
from live.probes.http import Session

VALUES = {
    "floats": "'0.30000000000000004'::DOUBLE, '1.7976931348623157e308'::DOUBLE, '5e-324'::DOUBLE",
    "infinities and NaN": "'inf'::DOUBLE, '-inf'::DOUBLE, 'NaN'::DOUBLE",
    "half a second before 1970, at scales 9 and 3, and with an offset": (
        "'1969-12-31 23:59:59.5'::TIMESTAMP_NTZ(9), '1969-12-31 23:59:59.5'::TIMESTAMP_NTZ(3), "
        "'1969-12-31 21:59:59.5-02:00'::TIMESTAMP_TZ"
    ),
}


def put_reply(session: Session, stage: str, encryption: str) -> dict[str, object]:
    """What the server authorises. Nothing is uploaded."""
    session.query(f"CREATE TEMPORARY STAGE {stage} ENCRYPTION = (TYPE = '{encryption}')")
    reply = session.query(f"PUT 'file://probe.parquet' @{stage} AUTO_COMPRESS = FALSE")
    info = reply["stageInfo"]
    return {
        "cloud": info.get("locationType"),
        "credentials": sorted(info.get("creds") or {}),
        "presigned": bool(info.get("presignedUrl")),
        "isClientSideEncrypted": info.get("isClientSideEncrypted"),
        "encryptionMaterial": bool(reply.get("encryptionMaterial")),
    }


def client_identity(context: Context) -> None:
    """whether login takes our own client name, and whether that gets Arrow results and PUT credentials"""

    def result_format(client: tuple[str, str]) -> object:
        with context.http.session(client) as session:
            return session.query("SELECT 1").get("queryResultFormat")

    def put() -> object:
        with context.http.session(OUR_CLIENT) as session:
            return put_reply(session, f"{context.snowflake.namespace}.PROBE_IDENTITY", "SNOWFLAKE_SSE")

    context.ask("Sastrugi's own login and query", context.our_sql, "SELECT 1 AS ONE", "--transport", "session")
    context.ask("the format of results under our name", result_format, OUR_CLIENT)
    context.ask("PUT under our name", put)
    if other := context.settings.get("CLIENT_APP_ID"):
        options = ["--transport", "session", "--set", f"snowflake.client_app_id={other}"]
        context.ask(f"Sastrugi's login as {other}", context.our_sql, "SELECT 1 AS ONE", *options)
        context.ask(f"the format of results as {other}", result_format, (other, OUR_CLIENT[1]))


def json_results(context: Context) -> None:
    """how JSON results spell floats, infinities, NaN and times before 1970"""
    for name, values in VALUES.items():
        sql = "SELECT " + ", ".join(f"{value} AS C{at}" for at, value in enumerate(values.split(", ")))
        context.ask(f"{name}, as sent", lambda sql: context.http.statement(sql).expect()["data"], sql)
        for transport in ("api", "session"):
            context.ask(
                f"{name}, as Sastrugi reads them by {transport}", context.our_sql, sql, "--transport", transport
            )


def failed_transaction(context: Context) -> None:
    """whether a failed request of several statements leaves its transaction open, and for how long"""
    snowflake = context.snowflake
    table = snowflake.named(context.new_table())
    snowflake.execute(f"CREATE TABLE {table} AS SELECT 1 AS N")

    def locks() -> list[dict[str, Any]]:
        held = snowflake.records("SHOW LOCKS")
        return [lock for lock in held if f".{context.settings.namespace}." in str(lock["resource"])]

    def abort() -> str:
        left = {int(lock["transaction"]) for lock in locks()}
        for transaction in left:
            snowflake.execute(f"SELECT SYSTEM$ABORT_TRANSACTION({transaction})")
        return f"{len(left)} had to be aborted"

    statements = ["BEGIN", f"UPDATE {table} SET N = 2", f"SELECT N FROM {table}_MISSING", "COMMIT"]
    context.ask("the request", lambda: context.http.statement("; ".join(statements), count=len(statements)))
    context.ask("its locks, straight after", lambda: len(locks()))
    context.ask("when they are released", context.seconds_until, lambda: not locks(), 300, 5)
    context.ask("the value, which is 1 unless it was committed", snowflake.execute, f"SELECT N FROM {table}")
    context.ask("its transaction, at the end", abort)
