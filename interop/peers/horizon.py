"""The stand-in for Snowflake's Horizon catalog, in front of a REST catalog."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from peers.sastrugi import executables

URI = "snowflake://myorg-myaccount/analytics"


@dataclass(frozen=True)
class Horizon:
    url: str
    key_file: str
    # The reason for each request that it refused. It is filled when the server stops.
    refusals: list[str] = field(default_factory=list)

    @property
    def env(self) -> dict[str, str]:
        """The variables that point Sastrugi at it."""
        return {"SNOWFLAKE_URL": self.url, "SNOWFLAKE_USER": "etl", "SNOWFLAKE_PRIVATE_KEY_FILE": self.key_file}


@contextmanager
def horizon_server(upstream: str) -> Iterator[Horizon]:
    command = [str(executables()["bin", "horizon"]), upstream]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        horizon = Horizon(process.stdout.readline().strip(), process.stdout.readline().strip())
        try:
            assert horizon.key_file, "the stand-in did not start"
            yield horizon
        finally:
            process.stdin.close()
            horizon.refusals.extend(process.stdout.read().splitlines())
