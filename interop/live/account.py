"""A Snowflake account, as the variables describe it."""

import base64
import hashlib
import re
import time
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jwt
import snowflake.connector
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_private_key

from live.settings import SettingError, Settings


def stored(name: str) -> str:
    """A name as Snowflake keeps it."""
    return name[1:-1].replace('""', '"') if name.startswith('"') else name.upper()


class Account:
    def __init__(self, settings: Settings) -> None:
        needed = ["ACCOUNT", "USER", "ROLE", "DATABASE", "WAREHOUSE"]
        missing = [f"SNOWFLAKE_{name}" for name in needed if not settings.snowflake(name)]
        self.key_file, self.token = settings.snowflake("PRIVATE_KEY_FILE"), settings.snowflake("TOKEN")
        if not self.key_file and not self.token:
            missing.append("SNOWFLAKE_PRIVATE_KEY_FILE or SNOWFLAKE_TOKEN")
        if missing:
            raise SettingError(f"set {', '.join(missing)}; docs/snowflake-harness.md has the rest")
        self.identifier, self.user, self.role, self.database, self.warehouse = map(settings.snowflake, needed)
        if not re.fullmatch(r"[\w.-]+", self.identifier) or "snowflakecomputing" in self.identifier:
            raise SettingError(
                "SNOWFLAKE_ACCOUNT is an identifier such as myorg-myaccount; a URL goes in SNOWFLAKE_URL"
            )
        self.name = self.identifier.split(".")[0].upper()
        host = f"{self.identifier.replace('_', '-')}.snowflakecomputing.com"
        self.url = settings.snowflake("URL").rstrip("/") or f"https://{host}"
        self.passphrase = settings.snowflake("PRIVATE_KEY_PASSPHRASE") or settings.env.get("PRIVATE_KEY_PASSPHRASE")

    @cached_property
    def key(self) -> RSAPrivateKey:
        password = self.passphrase.encode() if self.passphrase else None
        key = load_pem_private_key(Path(self.key_file).expanduser().read_bytes(), password)
        if not isinstance(key, RSAPrivateKey):
            raise SettingError("SNOWFLAKE_PRIVATE_KEY_FILE holds no RSA key")
        return key

    def jwt(self, name: str | None = None, age: int = 0) -> str:
        """Signed for the account `name`, as if `age` seconds ago."""
        public = self.key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        fingerprint = base64.b64encode(hashlib.sha256(public).digest()).decode()
        subject, issued = f"{name or self.name}.{self.user.upper()}", int(time.time()) - age
        claims = {"iss": f"{subject}.SHA256:{fingerprint}", "sub": subject, "iat": issued, "exp": issued + 3000}
        return jwt.encode(claims, self.key, algorithm="RS256")

    def secret(self) -> str:
        return self.jwt() if self.key_file else self.token

    def connect(self) -> snowflake.connector.SnowflakeConnection:
        """A session of the official connector."""
        url = urlsplit(self.url)
        by_token = {"authenticator": "PROGRAMMATIC_ACCESS_TOKEN", "token": self.token}
        credential: dict[str, Any] = {"private_key": self.key} if self.key_file else by_token
        parameters = {"CLIENT_TELEMETRY_ENABLED": False, "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False}
        return snowflake.connector.connect(
            protocol=url.scheme,
            host=url.hostname,
            port=url.port or (443 if url.scheme == "https" else 80),
            account=self.identifier,
            user=self.user,
            role=self.role,
            database=self.database,
            warehouse=self.warehouse,
            session_parameters={**parameters, "TIMEZONE": "UTC"},
            network_timeout=600,
            platform_detection_timeout_seconds=0.0,
            **credential,
        )
