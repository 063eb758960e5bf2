"""What a run is told through environment variables."""

import uuid
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from peers.sastrugi import executables


class SettingError(Exception):
    """A variable is missing, or makes no sense."""


class Settings:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        # All that a run makes is in here. Names are in capitals, which mean the same folded or not.
        self.namespace = f"SASTRUGI_LIVE_{uuid.uuid4().hex[:8].upper()}"

    def get(self, name: str) -> str:
        return self.env.get(f"SASTRUGI_LIVE_{name}", "")

    def snowflake(self, *names: str) -> str:
        """The first of these `SNOWFLAKE_` variables that is set."""
        return next(filter(None, (self.env.get(f"SNOWFLAKE_{name}") for name in names)), "")

    def seconds(self, name: str, default: float) -> float:
        try:
            return float(self.get(name) or default)
        except ValueError:
            raise SettingError(f"SASTRUGI_LIVE_{name} is not a number of seconds") from None

    def selects(self, name: str) -> bool:
        """Whether a table or a probe is to run."""
        patterns = (self.get("ONLY") or "*").upper().split(",")
        return any(fnmatchcase(name.upper(), pattern.strip()) for pattern in patterns)

    @property
    def binary(self) -> Path:
        return Path(self.env.get("SASTRUGI_BIN") or executables()["bin", "sastrugi"])
