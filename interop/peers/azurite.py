"""Azurite, Microsoft's emulator of Azure Blob Storage, which checks signatures and the expiry of SAS tokens."""

import base64
import hmac
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen
from xml.etree import ElementTree

from peers.installs import npm_packages
from peers.process import free_port, is_listening, server

ACCOUNT, KEY = "testacct", "dGVzdGtleQ=="
# The container `lake`, as a table's location names it.
CONTAINER = f"abfss://lake@{ACCOUNT}.dfs.core.windows.net"


@dataclass(frozen=True)
class Azurite:
    endpoint: str

    @property
    def properties(self) -> dict[str, str]:
        return {"adls.endpoint": self.endpoint, "adls.account-name": ACCOUNT, "adls.account-key": KEY}

    def locations(self, folder: str) -> set[str]:
        """The first 5,000 blobs under a folder of `CONTAINER`."""
        query = urlencode({"restype": "container", "comp": "list", "prefix": f"{folder}/"[len(CONTAINER) + 1 :]})
        with urlopen(f"{self.endpoint}/lake?{query}&{self.sas_token(int(time.time()) + 600)}") as reply:
            return {f"{CONTAINER}/{name.text}" for name in ElementTree.parse(reply).iterfind("Blobs/Blob/Name")}

    @staticmethod
    def sas_token(expires_at: int) -> str:
        """A token for the whole account, until a time in seconds since the epoch."""
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(expires_at))
        fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": expiry, "sv": "2019-12-12"}
        signed = [ACCOUNT, fields["sp"], fields["ss"], fields["srt"], "", expiry, "", "", fields["sv"], ""]
        signature = hmac.digest(base64.b64decode(KEY), "\n".join(signed).encode(), "sha256")
        return urlencode({**fields, "sig": base64.b64encode(signature)})


@contextmanager
def azurite_server(folder: Path) -> Iterator[Azurite]:
    program = npm_packages("azurite", "azurite@3.37.0") / "node_modules/.bin/azurite-blob"
    port = free_port()
    command: list[str | Path] = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port)]
    command += ["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    with server(command, folder / "server.log", lambda: is_listening(port), {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}):
        azurite = Azurite(f"http://127.0.0.1:{port}/{ACCOUNT}")
        token = azurite.sas_token(int(time.time()) + 600)
        urlopen(Request(f"{azurite.endpoint}/lake?restype=container&{token}", method="PUT")).close()
        yield azurite
