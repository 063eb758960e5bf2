"""Two S3 servers: MinIO, which also vends credentials, and SeaweedFS, which also has a REST catalog."""

import base64
import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

from peers.certificates import make_certificates
from peers.installs import conda_packages
from peers.process import free_port, is_listening, server

KEY, SECRET, REGION = "testkey", "testsecret", "us-east-1"


@dataclass(frozen=True)
class S3Server:
    """A server with the bucket `lake`."""

    endpoint: str
    # The authority behind its certificate, if it uses TLS.
    ca_file: Path | None = None

    @property
    def address(self) -> dict[str, str]:
        """Iceberg's properties for reaching it, with no credential."""
        return {"s3.endpoint": self.endpoint, "s3.region": REGION}

    @property
    def properties(self) -> dict[str, str]:
        return {**self.address, "s3.access-key-id": KEY, "s3.secret-access-key": SECRET}

    def locations(self, folder: str) -> set[str]:
        """The objects under an `s3://` folder, as the AWS SDK in PyArrow lists them."""
        store = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, region=REGION, endpoint_override=self.endpoint)
        listing = store.get_file_info(fs.FileSelector(folder.removeprefix("s3://"), recursive=True))
        return {f"s3://{entry.path}" for entry in listing if entry.is_file}

    def put(self, service: str, path: str, body: str = "") -> bool:
        """Whether a signed request succeeded."""
        content = ["--header", "Content-Type: application/json", "--data", body] if body else []
        return self._curl(service, path, "--fail", "--request", "PUT", *content).returncode == 0

    def head(self, location: str) -> str:
        """The status line and headers for an object, in small letters."""
        return self._curl("s3", location.removeprefix("s3:/"), "--head").stdout.lower()

    def _curl(self, service: str, path: str, *options: str) -> subprocess.CompletedProcess[str]:
        command = ["curl", "--silent", "--http1.1", "--max-time", "5", *options, self.endpoint + path]
        command += ["--aws-sigv4", f"aws:amz:{REGION}:{service}", "--user", f"{KEY}:{SECRET}"]
        command += ["--cacert", str(self.ca_file)] if self.ca_file else []
        return subprocess.run(command, capture_output=True, text=True)


@dataclass(frozen=True)
class Seaweed:
    s3: S3Server
    # The catalog serves the bucket under the prefix `lake`.
    uri: str


@contextmanager
def minio_server(folder: Path, *, tls: bool = False) -> Iterator[S3Server]:
    """It can encrypt objects with the key `lake-key`."""
    program = conda_packages("minio", "minio-server=2025.01.20.14.49.07") / "bin/minio"
    port = free_port()
    address = f"127.0.0.1:{port}"
    minio = S3Server(f"https://localhost:{port}", folder / "ca.crt") if tls else S3Server(f"http://{address}")
    if tls:
        make_certificates(folder, "localhost")
        (folder / "certs").mkdir()
        (folder / "localhost.crt").rename(folder / "certs/public.crt")
        (folder / "localhost.key").rename(folder / "certs/private.key")
    command: list[str | Path] = [program, "server", "--quiet", "--address", address, "--certs-dir", folder / "certs"]
    env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    env |= {"MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off", "MINIO_BROWSER": "off"}
    env |= {"MINIO_KMS_SECRET_KEY": f"lake-key:{base64.b64encode(bytes(32)).decode()}"}
    with server([*command, folder / "data"], folder / "server.log", lambda: minio.put("s3", "/lake"), env):
        yield minio


@contextmanager
def seaweed_server(folder: Path) -> Iterator[Seaweed]:
    program = conda_packages("seaweedfs", "seaweedfs=4.18") / "bin/weed"
    actions = ["Admin", "Read", "Write", "List", "Tagging"]
    identity = {"name": "admin", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": actions}
    (folder / "identities.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ["master", "volume", "filer", "s3"] for kind in ["", ".grpc"]]
    ports: dict[str, int] = {}
    for name in [*names, "s3.port.iceberg"]:
        ports[name] = next(port for port in iter(free_port, 0) if port not in ports.values())
    command: list[str | Path] = [program, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += ["-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=100"]
    command += ["-volume.preStopSeconds=0", f"-s3.config={folder / 'identities.json'}"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    s3 = S3Server(f"http://127.0.0.1:{ports['s3.port']}")

    def has_table_bucket() -> bool:
        return is_listening(ports["s3.port.iceberg"]) and s3.put("s3tables", "/buckets", '{"name": "lake"}')

    with server(command, folder / "server.log", has_table_bucket):
        yield Seaweed(s3, f"http://127.0.0.1:{ports['s3.port.iceberg']}")
