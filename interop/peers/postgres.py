"""A PostgreSQL server that demands a password or a client certificate, and offers TLS."""

import os
import pwd
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from peers.certificates import make_certificates
from peers.installs import conda_install, conda_packages
from peers.process import free_port, run, server

PACKAGE = "postgresql=18"
PASSWORD = "p@ss/w?rd"
ENCODED_PASSWORD = "p%40ss%2Fw%3Frd"
ACCESS = """
hostssl all certified 127.0.0.1/32 cert
hostssl all encrypted 127.0.0.1/32 scram-sha-256
host    all lake      127.0.0.1/32 scram-sha-256
"""


@dataclass(frozen=True)
class Postgres:
    """The user `lake` may log in with or without TLS, `encrypted` only with it, and `certified` only by certificate."""

    port: int
    programs: Path
    # `ca`, `localhost`, `certified` and the unrelated `stranger`, each as `.crt` and `.key`.
    certificates: Path

    def url(self, database: str, user: str = "lake", host: str = "127.0.0.1") -> str:
        return f"postgres://{user}:{ENCODED_PASSWORD}@{host}:{self.port}/{database}"

    def execute(self, sql: str, database: str = "postgres") -> str:
        return run([self.programs / "psql", "-XAt", self.url(database), "-c", sql]).decode().strip()

    def new_database(self) -> str:
        name = f"d{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name}")
        return name


@contextmanager
def postgres_server() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        # PostgreSQL does not run as root, as CI often does. It then runs as `nobody`, who cannot read root's cache.
        is_root = os.geteuid() == 0
        installation = conda_install(folder / "postgres", PACKAGE) if is_root else conda_packages("postgres", PACKAGE)
        programs = installation / "bin"
        postgres = Postgres(port, programs, folder)
        make_certificates(folder, "localhost", "certified")
        (folder / "password").write_text(PASSWORD)
        (folder / "access.conf").write_text(ACCESS)
        as_owner = _hand_to_nobody(folder) if is_root else []
        initialise: list[str | Path] = [
            "-D",
            folder / "data",
            "-U",
            "lake",
            f"--pwfile={folder / 'password'}",
            "-E",
            "UTF8",
        ]
        run([*as_owner, programs / "initdb", *initialise, "--no-locale", "--no-sync"])
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": port,
            "unix_socket_directories": "",
            "fsync": "off",
            "max_connections": 300,
            "hba_file": folder / "access.conf",
            "ssl": "on",
            "ssl_ca_file": folder / "ca.crt",
            "ssl_cert_file": folder / "localhost.crt",
            "ssl_key_file": folder / "localhost.key",
        }
        options = [f"--{key}={value}" for key, value in settings.items()]
        probe = [str(programs / "pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "lake"]
        command: list[str | Path] = [*as_owner, programs / "postgres", "-D", folder / "data", *options]
        with server(command, folder / "server.log", lambda: subprocess.call(probe) == 0):
            postgres.execute(f"CREATE USER encrypted SUPERUSER PASSWORD '{PASSWORD}'; CREATE USER certified SUPERUSER")
            yield postgres


def _hand_to_nobody(folder: Path) -> list[str]:
    """The start of a command that runs as the folder's new owner."""
    nobody = pwd.getpwnam("nobody")
    for path in [folder, *folder.iterdir()]:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups", "env", "--chdir=/"]
