"""Key files as OpenSSL makes them, and our JWTs beside those of Snowflake's Python connector."""

from pathlib import Path
from typing import Any

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from snowflake.connector.auth.keypair import AuthByKeyPair
from snowflake.connector.util_text import construct_hostname, parse_account

from peers.process import CommandFailed, run
from peers.sastrugi import Driver

PASSPHRASE, USER = "pass phrase", "Etl.User@example.org"
# What a user gives us, and the same as the connector needs it.
ACCOUNTS = {
    **{
        form: form
        for form in [
            "myorg-myacct",
            "myorg-my_acct",
            "MyOrg-MyAcct.privatelink",
            "xy12345",
            "xy12345.eu-central-1",
            "xy12345.us-east-2.aws",
            "xy12345.us-central1.gcp",
            "xy12345.east-us-2.azure",
            "xy12345.fhplus.us-gov-west-1.aws",
            "xy12345.us-east-1.privatelink",
            "xy12345.cn-northwest-1.aws",
            "acct-extid.global",
        ]
    },
    "myorg.myacct": "myorg-myacct",
    "https://xy12345.eu-central-1.snowflakecomputing.com/console": "xy12345.eu-central-1",
    "https://app.snowflake.com/myorg/myacct/worksheets": "myorg-myacct",
}
FORMS = {
    "plain": ["pkcs8", "-topk8", "-nocrypt"],
    "der": ["pkcs8", "-topk8", "-nocrypt", "-outform", "DER"],
    "pkcs1": ["rsa", "-traditional"],
    "aes": ["pkcs8", "-topk8", "-v2", "aes-256-cbc"],
    "des3": ["pkcs8", "-topk8", "-v2", "des3"],
    "des3-sha1": ["pkcs8", "-topk8", "-v2", "des3", "-v2prf", "hmacWithSHA1"],
}


@pytest.fixture(scope="module")
def key(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("key") / "key.pem"
    run(["openssl", "genrsa", "-out", path, "2048"])
    return path


def converted(key: Path, folder: Path, options: list[str]) -> Path:
    run(["openssl", *options, "-in", key, "-out", folder / "key", "-passout", f"pass:{PASSPHRASE}"])
    return folder / "key"


@pytest.mark.parametrize("form", FORMS)
def test_claims_and_hosts_equal_the_connectors(driver: Driver, key: Path, tmp_path: Path, form: str) -> None:
    private: Any = serialization.load_pem_private_key(key.read_bytes(), None)
    lines = driver.program("snowflake_jwt", converted(key, tmp_path, FORMS[form]), PASSPHRASE, USER, *ACCOUNTS)
    for line, account in zip(lines.decode().splitlines(), ACCOUNTS.values(), strict=True):
        host, ours = line.split()
        parsed = parse_account(account)  # type: ignore[no-untyped-call]
        theirs = AuthByKeyPair(private_key=private).prepare(account=parsed, user=USER)
        claims = [jwt.decode(token, private.public_key(), algorithms=["RS256"]) for token in [ours, theirs]]
        assert [claims[0][name] for name in ["iss", "sub"]] == [claims[1][name] for name in ["iss", "sub"]]
        assert claims[0].keys() == claims[1].keys()
        assert jwt.get_unverified_header(ours) == jwt.get_unverified_header(theirs)
        assert host == construct_hostname(None, account).lower().replace("_", "-")


@pytest.mark.parametrize("options", [["pkcs8", "-topk8", "-v1", "PBE-SHA1-3DES"], ["rsa", "-traditional", "-aes256"]])
def test_old_encryption_is_refused_with_the_command_that_converts_it(
    driver: Driver, key: Path, tmp_path: Path, options: list[str]
) -> None:
    with pytest.raises(CommandFailed, match="openssl pkcs8 -topk8 -v2 aes-256-cbc"):
        driver.program("snowflake_jwt", converted(key, tmp_path, options), PASSPHRASE, USER, "a-b")


def test_short_key_is_refused(driver: Driver, tmp_path: Path) -> None:
    run(["openssl", "genrsa", "-out", tmp_path / "key", "1024"])
    with pytest.raises(CommandFailed, match="2,048"):
        driver.program("snowflake_jwt", tmp_path / "key", PASSPHRASE, USER, "a-b")
