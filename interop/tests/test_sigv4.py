"""Requests as they arrive over HTTP are signed again by botocore, which must reach the same signature."""

import hashlib
import re

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from peers.recording import Arrived, recording_catalog
from peers.sastrugi import Driver

KEY, SECRET, REGION = "TESTKEY", "test/secret+key", "eu-north-1"


def authorization_by_botocore(request: Arrived, service: str, secret: str) -> str:
    """Botocore hashes the body and builds the canonical request itself, at the time that the request states."""
    names = re.findall(r"SignedHeaders=([^,]+)", request.headers["authorization"])[0].split(";")
    headers = {name: request.headers[name] for name in names if name != "host"}
    headers["x-amz-content-sha256"] = hashlib.sha256(request.body).hexdigest()
    again = AWSRequest(request.method, request.url, headers, request.body)
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = SigV4Auth(Credentials(KEY, secret), service, REGION)
    signature = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    signed = signer.signed_headers(signer.headers_to_sign(again))
    return f"AWS4-HMAC-SHA256 Credential={signer.scope(again)}, SignedHeaders={signed}, Signature={signature}"


@pytest.mark.parametrize(
    ("service", "prefix", "token"),
    [
        ("glue", "catalogs/111122223333:s3tablescatalog/lake", ""),
        ("s3tables", "arn%3Aaws%3As3tables%3Aeu-north-1%3A111122223333%3Abucket%2Flake", "session/token+=="),
        ("execute-api", "main|lake//two words", ""),
    ],
)
def test_signatures_equal_botocores(driver: Driver, service: str, prefix: str, token: str) -> None:
    settings = {
        "rest.sigv4-enabled": "true",
        "rest.signing-name": service,
        "rest.signing-region": REGION,
        "rest.access-key-id": KEY,
        "rest.secret-access-key": SECRET,
        "rest.session-token": token,
        "rest.client.proxy": "none",
        "rest-page-size": "5",
        "warehouse": "arn:aws:s3tables:eu-north-1:111122223333:bucket/lake",
        "header.X-Note": "two   spaces",
    }
    with recording_catalog(prefix) as (uri, arrived):
        driver.program("awkward_calls", uri, *(f"{key}={value}" for key, value in settings.items()))

    assert len(arrived) == 51
    for request in arrived:
        ours = request.headers["authorization"]
        assert ours == authorization_by_botocore(request, service, SECRET), request.url
        assert ours != authorization_by_botocore(request, service, "another secret")
        assert "x-note" in ours and ("x-amz-security-token" in ours) == bool(token)
