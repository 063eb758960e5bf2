"""TLS, server-side encryption and checksums on MinIO."""

import base64
import random
from collections.abc import Iterator

import pyarrow as pa
import pytest

from peers.process import CommandFailed
from peers.s3 import S3Server, minio_server
from peers.sastrugi import Sastrugi, settings
from peers.values import assert_same_rows

# A data file of two parts.
ROWS = pa.table({"noise": [random.Random(row).randbytes(1 << 16) for row in range(140)]})
CUSTOMER_KEY = base64.b64encode(bytes(range(32))).decode()


@pytest.fixture(scope="module")
def secure(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    with minio_server(tmp_path_factory.mktemp("secure"), tls=True) as server:
        yield server


@pytest.mark.parametrize(
    ("properties", "sign"),
    [
        ({"s3.sse.type": "s3", "s3.checksum-enabled": "true"}, "x-amz-server-side-encryption: aes256"),
        ({"s3.sse.type": "kms", "s3.sse.key": "lake-key"}, "kms-key-id: arn:aws:kms:lake-key"),
        ({"s3.sse.type": "custom", "s3.sse.key": CUSTOMER_KEY}, "http/1.1 400"),
    ],
    ids=["s3", "kms", "custom"],
)
def test_files_are_stored_encrypted(
    sastrugi: Sastrugi, secure: S3Server, properties: dict[str, str], sign: str
) -> None:
    options = settings({**secure.properties, "storage.ca-file": str(secure.ca_file), **properties})
    client = sastrugi.on(sastrugi.catalog, "--warehouse", f"s3://lake/{properties['s3.sse.type']}", *options)
    client.append("db.t", ROWS, "--create", "--property", "write.parquet.compression-codec=uncompressed")
    assert_same_rows(client.scan("db.t"), ROWS)
    data_file = client.scan("db.t", "--columns", "_file", "--limit", "1")["_file"][0].as_py()
    for location in [data_file, client.metadata_location("db.t")]:
        assert sign in secure.head(location)


def test_unknown_authority_is_refused(sastrugi: Sastrugi, secure: S3Server) -> None:
    with pytest.raises(CommandFailed) as failure:
        sastrugi.count("s3://lake/t/metadata/v1.metadata.json", *settings(secure.properties))
    assert "invalid peer certificate" in failure.value.stderr
