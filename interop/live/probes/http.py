"""Snowflake's three HTTP interfaces, with none of a client's retries, pacing or refusals."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import requests

from live.account import Account, stored
from live.log import Redactor

SECRET_KEYS = ("token", "secret", "key-id", "key_id", "masterkey", "qrmk", "presigned")


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any
    retry_after: str | None

    @property
    def is_ok(self) -> bool:
        """The session protocol refuses with status 200."""
        return self.status < 300 and not (isinstance(self.body, dict) and self.body.get("success") is False)

    def expect(self) -> Any:
        if not self.is_ok:
            raise RuntimeError(str(self))
        return self.body

    def __str__(self) -> str:
        return f"accepted ({self.status})" if self.is_ok else f"refused ({self.status}): {json.dumps(self.body)}"


@dataclass(frozen=True)
class Token:
    text: str
    expires_at: float


class Http:
    def __init__(self, account: Account, redactor: Redactor) -> None:
        self.account, self.redactor = account, redactor
        self.horizon_url = f"{account.url}/polaris/api/catalog"
        self.tokens: list[Token] = []
        self.prefix: str | None = None

    def send(self, method: str, url: str, headers: dict[str, str] | None = None, **content: Any) -> Reply:
        headers = {"User-Agent": "sastrugi-live", "Accept": "application/json", **(headers or {})}
        response = requests.request(method, url, headers=headers, timeout=120, **content)
        try:
            body = response.json()
        except ValueError:
            body = response.text
        self.hide_secrets(body)
        return Reply(response.status_code, body, response.headers.get("Retry-After"))

    def hide_secrets(self, value: Any, key: str = "") -> None:
        if isinstance(value, dict | list):
            for name, inner in value.items() if isinstance(value, dict) else ((key, it) for it in value):
                self.hide_secrets(inner, name.lower())
        elif isinstance(value, str) and len(value) > 15 and any(word in key for word in SECRET_KEYS):
            self.redactor.hide(value)

    def exchange(self, secret: str | None = None, role: str | None = None) -> Reply:
        scope = f"session:role:{role or stored(self.account.role)}"
        form = {"grant_type": "client_credentials", "scope": scope, "client_secret": secret or self.account.secret()}
        return self.send("POST", f"{self.horizon_url}/v1/oauth/tokens", data=form)

    def token(self) -> str:
        if not self.tokens or self.tokens[-1].expires_at < time.time() + 1:
            granted = self.exchange().expect()
            self.tokens.append(Token(granted["access_token"], time.time() + granted.get("expires_in", 3600)))
        return self.tokens[-1].text

    def config(self, bearer: str) -> Reply:
        database = {"warehouse": stored(self.account.database)}
        return self.send("GET", f"{self.horizon_url}/v1/config", {"Authorization": f"Bearer {bearer}"}, params=database)

    def horizon(self, method: str, path: str, body: object = None, vended: bool = False) -> Reply:
        if self.prefix is None:
            prefix = self.config(self.token()).expect().get("overrides", {}).get("prefix")
            self.prefix = f"{quote(prefix)}/" if prefix else ""
        headers = {"Authorization": f"Bearer {self.token()}"}
        headers |= {"X-Iceberg-Access-Delegation": "vended-credentials"} if vended else {}
        return self.send(method, f"{self.horizon_url}/v1/{self.prefix}{path}", headers, json=body)

    def statement(self, sql: str, jwt: str | None = None, count: int = 1) -> Reply:
        """Through the SQL API."""
        account = self.account
        kind = "KEYPAIR_JWT" if account.key_file else "PROGRAMMATIC_ACCESS_TOKEN"
        headers = {"Authorization": f"Bearer {jwt or account.secret()}", "X-Snowflake-Authorization-Token-Type": kind}
        context = {"role": account.role, "database": account.database, "warehouse": account.warehouse}
        body: dict[str, Any] = {"statement": sql, "timeout": 40, **{key: stored(it) for key, it in context.items()}}
        body |= {"parameters": {"multi_statement_count": str(count)}} if count > 1 else {}
        return self.send("POST", f"{account.url}/api/v2/statements?requestId={uuid.uuid4()}", headers, json=body)

    @contextmanager
    def session(self, client: tuple[str, str], jwt: str | None = None) -> Iterator["Session"]:
        """A login under a client's name and version."""
        account = self.account
        data: dict[str, object] = {
            "CLIENT_APP_ID": client[0],
            "CLIENT_APP_VERSION": client[1],
            "ACCOUNT_NAME": account.name,
            "LOGIN_NAME": account.user,
            "AUTHENTICATOR": "SNOWFLAKE_JWT" if account.key_file else "PROGRAMMATIC_ACCESS_TOKEN",
            "TOKEN": jwt or account.secret(),
            "SESSION_PARAMETERS": {},
        }
        context = {"roleName": account.role, "databaseName": account.database, "warehouse": account.warehouse}
        login = self.send("POST", f"{account.url}/session/v1/login-request", json={"data": data}, params=context)
        session = Session(self, {"Authorization": f'Snowflake Token="{login.expect()["data"]["token"]}"'})
        try:
            yield session
        finally:
            self.send("POST", f"{account.url}/session?delete=true", session.headers)


@dataclass
class Session:
    http: Http
    headers: dict[str, str]
    sequence: int = 0

    def query(self, sql: str) -> Any:
        """The reply's `data`."""
        self.sequence += 1
        url = f"{self.http.account.url}/queries/v1/query-request?requestId={uuid.uuid4()}"
        headers = self.headers | ({} if sql.startswith("PUT") else {"Accept": "application/snowflake"})
        return self.http.send("POST", url, headers, json={"sqlText": sql, "sequenceId": self.sequence}).expect()["data"]
