"""Certificates for servers and clients that use TLS."""

from pathlib import Path

from peers.process import run


def make_certificates(folder: Path, *names: str) -> None:
    """Writes `.crt` and `.key` files for two authorities, `ca` and `stranger`, and for each name, signed by `ca`."""
    for name in ["ca", "stranger", *names]:
        command: list[str | Path] = ["openssl", "req", "-x509", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt"]
        if name in names:
            command += ["-CA", folder / "ca.crt", "-CAkey", folder / "ca.key"]
            command += ["-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=DNS:{name}"]
        run(command)
