"""A live Snowflake account."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from live.account import Account
from live.log import Log
from live.ours import Ours
from live.probes import run_probes
from live.probes.context import Context
from live.settings import Settings
from live.side import Engine
from live.snowflake_side import SnowflakeSide
from peers.sastrugi import Sastrugi


@contextmanager
def engine(settings: Settings, log: Log) -> Iterator[Engine]:
    account = Account(settings)
    catalog = f"snowflake://{account.identifier}/{quote(account.database, safe='')}"
    ours = Ours(Sastrugi(settings.binary, catalog, env=settings.env), settings.namespace)
    with account.connect() as connection:
        volume = settings.get("VOLUME") or "SNOWFLAKE_MANAGED"
        side = SnowflakeSide(connection, account.database, settings.namespace, volume)
        context = Context(settings, account, side, ours, log)
        yield Engine(catalog, side, patience=min(30, context.wait), probe=lambda: run_probes(context))
