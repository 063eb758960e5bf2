"""Questions about the storage credentials that Horizon vends."""

import time
from typing import Any
from urllib.parse import urlsplit

from pyiceberg.io.pyarrow import PyArrowFileIO

from live.probes.context import Context, Unanswered


def properties_of(reply: Any) -> dict[str, str]:
    properties = dict(reply.get("config") or {})
    for credential in reply.get("storage-credentials") or []:
        properties |= credential["config"]
    return properties


def files_of(reply: Any) -> PyArrowFileIO:
    """The storage of a loaded table. It is never left to look for credentials of its own."""
    properties, location = properties_of(reply), urlsplit(reply["metadata"]["location"])
    sas = next((value for key, value in properties.items() if key.startswith("adls.sas-token") and "=" in value), None)
    if sas:
        account = (location.hostname or "").split(".")[0]
        properties |= {"adls.account-name": account, "adls.sas-token": "?" + sas.lstrip("?")}
    if not (sas or location.scheme == "file" or {"s3.access-key-id", "gcs.oauth2.token"} & properties.keys()):
        raise Unanswered(f"no known credentials came for {location.scheme}://, only {sorted(properties)}")
    return PyArrowFileIO({"s3.region": properties.get("client.region", "us-east-1"), **properties})


def layout(reply: Any) -> dict[str, object]:
    """Keys, without their values."""
    listed = [sorted(it["config"]) for it in reply.get("storage-credentials") or []]
    return {"config": sorted(reply.get("config") or {}), "storage-credentials": listed}


def vended_credentials(context: Context) -> None:
    """the keys of vended credentials, where they sit, how long they are cached, and whether they can delete"""
    table = context.new_table()
    context.create(table).expect()
    loaded = context.load(table, vended=True)

    def expiries() -> list[int]:
        properties = properties_of(context.load(table, vended=True))
        return sorted({int(value) for key, value in properties.items() if "expir" in key and value.isdigit()})

    def delete() -> str:
        files, path = files_of(loaded), f"{loaded['metadata']['location']}/probe"
        with files.new_output(path).create(overwrite=True) as file:
            file.write(b"probe")
        try:
            files.delete(path)
        except OSError as error:
            return f"a write is allowed, and a delete is not: {error}"
        return "a write and a delete are allowed"

    def cached() -> str:
        if not (first := expiries()):
            raise Unanswered("no expiry was stated")
        left = first[0] / 1000 - time.time()
        limit = min(left + 60, context.deadline - time.time())
        return f"{left:.0f} s were left; others came {context.seconds_until(lambda: expiries() != first, limit, 30)}"

    context.ask("the cloud", lambda: urlsplit(loaded["metadata"]["location"]).scheme)
    context.ask("the keys in a load", layout, loaded)
    path = f"{context.path(table)}/credentials"
    context.ask("the keys from /credentials", lambda: layout(context.http.horizon("GET", path, vended=True).expect()))
    context.ask("whether they can delete", delete)
    context.ask("how long they are cached", cached)
