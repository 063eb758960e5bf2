"""The REST client over TLS, with a certificate authority of the test's own."""

import ssl
from pathlib import Path

import pytest

from peers.process import CommandFailed, run
from peers.recording import recording_catalog
from peers.sastrugi import Driver


def make_certificate(stem: Path, *options: str | Path) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{stem}.key"]
    run(["openssl", "req", "-x509", "-days", "2", "-subj", f"/CN={stem.name}", *key, "-out", f"{stem}.crt", *options])


def test_server_is_trusted_only_through_the_given_authority(driver: Driver, tmp_path: Path) -> None:
    for authority in ["ours", "other"]:
        make_certificate(tmp_path / authority)
    extensions = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    make_certificate(tmp_path / "server", "-CA", tmp_path / "ours.crt", "-CAkey", tmp_path / "ours.key", *extensions)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")

    with recording_catalog(tls=tls) as (uri, arrived):
        for bundle in ["", tmp_path / "other.crt"]:
            with pytest.raises(CommandFailed, match="cannot connect: invalid peer certificate"):
                driver.program("awkward_calls", uri, "rest.client.proxy=none", f"ssl.cabundle={bundle}")
        assert not arrived
        driver.program("awkward_calls", uri, "rest.client.proxy=none", f"ssl.cabundle={tmp_path / 'ours.crt'}")
        assert arrived
