"""fakesnow, a stand-in for Snowflake's session protocol on top of DuckDB, and the official connector to reach it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import snowflake.connector

from peers.installs import python_environment
from peers.process import free_port, is_listening, server

# fakesnow needs a newer DuckDB than the other tests pin, and fails on import with version 5 of the connector.
PACKAGES = ("fakesnow[server]==0.12.1", "snowflake-connector-python==4.8.1")
# It takes any account, user and password.
ACCOUNT, USER, PASSWORD = "myorg-myaccount", "tester", "not-a-secret"
NO_TELEMETRY = {"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}


@dataclass(frozen=True)
class Fakesnow:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def env(self) -> dict[str, str]:
        """The variables that point Sastrugi at it."""
        settings = {"URL": self.url, "ACCOUNT": ACCOUNT, "USER": USER, "PASSWORD": PASSWORD}
        return {f"SNOWFLAKE_{name}": value for name, value in settings.items()}

    def connect(self, database: str | None = None) -> snowflake.connector.SnowflakeConnection:
        """A session of the official connector. fakesnow makes the database if it is missing."""
        return snowflake.connector.connect(
            host="127.0.0.1",
            port=self.port,
            protocol="http",
            account=ACCOUNT,
            user=USER,
            password=PASSWORD,
            database=database,
            paramstyle="qmark",
            session_parameters=dict(NO_TELEMETRY),
            platform_detection_timeout_seconds=0.0,
        )


@contextmanager
def fakesnow_server(folder: Path) -> Iterator[Fakesnow]:
    program = python_environment("fakesnow", *PACKAGES) / "bin/fakesnow"
    port = free_port()
    command: list[str | Path] = [program, "--server", "--host", "127.0.0.1", "--port", str(port)]
    env = {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true", "TMPDIR": str(folder)}
    with server(command, folder / "server.log", lambda: is_listening(port), env):
        yield Fakesnow(port)
