"""What fakesnow lacks, with Snowflake's own connector as the witness: forms of results, and encrypted stages."""

import base64
import hashlib
import io
import json
import os
import random
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

import pyarrow as pa
import pytest
from pyarrow import fs
from snowflake.connector.constants import EncryptionMetadata
from snowflake.connector.encryption_util import SnowflakeEncryptionUtil
from snowflake.connector.storage_client import SnowflakeFileEncryptionMaterial

from peers import s3
from peers.azurite import ACCOUNT, Azurite
from peers.canned_snowflake import Canned, canned_snowflake
from peers.snowflake_client import SnowflakeClient, tuples

FOLDER, NAME = "stages/a b", "c+d=é.bin"


@pytest.fixture(scope="module")
def canned() -> Iterator[Canned]:
    with canned_snowflake() as server:
        yield server


def column(ty: str, scale: int, precision: int = 38, name: str = "C") -> dict[str, Any]:
    described = {"name": name, "type": ty.lower(), "scale": scale, "precision": precision, "nullable": True}
    return {**described, "length": None, "byteLength": None}


def stream(ty: str, scale: int, values: pa.Array) -> bytes:
    metadata = {"logicalType": ty, "scale": str(scale), "precision": "38", "byteLength": "16"}
    if pa.types.is_struct(values.type) and values.type.names == ["epoch", "timezone"]:
        metadata["byteLength"] = "8"
    schema, sink = pa.schema([pa.field("C", values.type, metadata=metadata)]), io.BytesIO()
    with pa.ipc.new_stream(sink, schema) as writer:
        writer.write_batch(pa.record_batch([values], schema))
    return sink.getvalue()


def parts(**values: int) -> pa.Array:
    fields = [(name, pa.int64() if name == "epoch" else pa.int32()) for name in values]
    return pa.array([values, None], pa.struct(fields))


def recorded_streams() -> list[Any]:
    """`rowsetBase64` texts in the folder that `SASTRUGI_SNOWFLAKE_RESULTS` names, if it is set."""
    folder = os.environ.get("SASTRUGI_SNOWFLAKE_RESULTS")
    files = sorted(Path(folder).glob("SF_*")) if folder else []
    assert files or not folder, f"{folder} has no recorded results"
    return [pytest.param(base64.b64decode(file.read_bytes()), id=file.name) for file in files]


def assert_same_as_connector(canned: Canned, data: Mapping[str, Any]) -> None:
    canned.data = {"queryId": "q", "statementTypeId": 0x1000, "parameters": [], **data}
    with canned.address.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT c")
        theirs = [tuple(map(comparable, row)) for row in cursor.fetchall()]
    assert len(theirs) == data["total"]
    assert tuples(SnowflakeClient(canned.address).sql("SELECT c")) == theirs


def comparable(value: Any) -> Any:
    """Sastrugi gives JSON that parses. Python compares the other types by value."""
    if isinstance(value, str) and value.startswith("["):
        return re.sub(r"(?m)^(\s*)undefined", r"\1null", value)
    return value


HAND_MADE = [
    ("FIXED", 2, pa.array([-128, None], pa.int8())),
    ("FIXED", 0, pa.array([2**63 - 1, None])),
    ("TIME", 3, pa.array([86_399_999, None], pa.int32())),
    ("TIME", 9, pa.array([1000, None])),
    ("TIMESTAMP_NTZ", 0, pa.array([-1, None])),
    ("TIMESTAMP_NTZ", 3, pa.array([-1500, None])),
    ("TIMESTAMP_NTZ", 9, parts(epoch=-2, fraction=250_000_000)),
    ("TIMESTAMP_LTZ", 6, pa.array([-1, None])),
    ("TIMESTAMP_LTZ", 9, parts(epoch=1_700_000_000, fraction=1000)),
    ("TIMESTAMP_TZ", 3, parts(epoch=-1250, timezone=960)),
    ("TIMESTAMP_TZ", 9, parts(epoch=1_700_000_000, fraction=1000, timezone=1770)),
]


@pytest.mark.parametrize(
    "sent", [pytest.param(stream(*case), id=f"{case[0]}-{case[1]}") for case in HAND_MADE] + recorded_streams()
)
def test_arrow_values_equal_the_connectors(canned: Canned, sent: bytes) -> None:
    rows = pa.ipc.open_stream(sent).read_all()
    metadata = [(field.name, field.metadata) for field in rows.schema]
    columns = [
        column(it[b"logicalType"].decode(), int(it[b"scale"]), int(it[b"precision"]), name) for name, it in metadata
    ]
    reply = {"rowtype": columns, "queryResultFormat": "arrow", "rowsetBase64": base64.b64encode(sent).decode()}
    assert_same_as_connector(canned, {**reply, "total": len(rows)})


def test_json_values_equal_the_connectors(canned: Canned) -> None:
    cases = [
        (column("FIXED", 0), "-" + "9" * 38),
        (column("FIXED", 3), "-0.050"),
        (column("REAL", 0), "-inf"),
        (column("BOOLEAN", 0), "1"),
        (column("BINARY", 0), "00FF"),
        (column("DATE", 0), "-719162"),
        (column("TIME", 3), "86399.999"),
        (column("TIMESTAMP_NTZ", 9), "1616173619.123456000"),
        (column("TIMESTAMP_NTZ", 3), "-1.250"),
        (column("TIMESTAMP_LTZ", 0), "1616173619"),
        (column("TIMESTAMP_TZ", 6), "1616173619.000001 960"),
    ]
    rows = [[text for _, text in cases], [None] * len(cases)]
    assert_same_as_connector(
        canned,
        {"rowtype": [described for described, _ in cases], "queryResultFormat": "json", "rowset": rows, "total": 2},
    )


@pytest.mark.parametrize("form", ["json", "arrow"])
def test_chunks_equal_the_connectors(canned: Canned, form: str) -> None:
    if form == "json":
        canned.chunks = {"/0": b'["0.01"],["-0.02"]', "/1": b'["700.00"],[null]'}
    else:
        arrays = [pa.array([1, -2], pa.int8()), pa.array([70_000, None], pa.int32())]
        canned.chunks = {f"/{at}": stream("FIXED", 2, values) for at, values in enumerate(arrays)}
    sizes = {"rowCount": 2, "uncompressedSize": 9, "compressedSize": 9}
    chunks = [{"url": canned.address.url + path, **sizes} for path in canned.chunks]
    reply = {"rowtype": [column("FIXED", 2)], "queryResultFormat": form, "rowset": [], "rowsetBase64": ""}
    assert_same_as_connector(canned, {**reply, "chunks": chunks, "qrmk": "a2V5", "total": 4})


def put(canned: Canned, folder: Path, stage: Mapping[str, Any], key_bytes: int) -> tuple[bytes, str]:
    """Uploads random bytes as `NAME`, and gives them with the stage's master key."""
    content = random.Random(key_bytes).randbytes(300_001)
    master_key = base64.b64encode(bytes(range(key_bytes))).decode()
    material = {"queryStageMasterKey": master_key, "queryId": "q", "smkId": 2**60}
    canned.data = {
        "command": "UPLOAD",
        "encryptionMaterial": material,
        "stageInfo": {"location": f"lake/{FOLDER}/", **stage},
    }
    (folder / "content").write_bytes(content)
    SnowflakeClient(canned.address).run("put", "inbox", NAME, folder / "content")
    return content, master_key


def decrypt(body: bytes, master_key: str, key: str, iv: str, description: str) -> bytes:
    bits = str(len(base64.b64decode(master_key)) * 8)
    assert json.loads(description) == {"queryId": "q", "smkId": str(2**60), "keySize": bits}
    metadata, material = (
        EncryptionMetadata(key, iv, description),
        SnowflakeFileEncryptionMaterial(master_key, "q", 2**60),
    )
    plain = io.BytesIO()
    SnowflakeEncryptionUtil.decrypt_stream(metadata, material, io.BytesIO(body), plain)
    return plain.getvalue()


@pytest.mark.parametrize("key_bytes", [16, 32])
def test_the_connector_decrypts_what_minio_took(
    canned: Canned, minio: s3.S3Server, tmp_path: Path, key_bytes: int
) -> None:
    creds = {"AWS_KEY_ID": s3.KEY, "AWS_SECRET_KEY": s3.SECRET}
    stage = {"locationType": "S3", "endPoint": minio.endpoint, "region": s3.REGION, "creds": creds}
    content, master_key = put(canned, tmp_path, stage, key_bytes)

    store = fs.S3FileSystem(access_key=s3.KEY, secret_key=s3.SECRET, region=s3.REGION, endpoint_override=minio.endpoint)
    body = store.open_input_stream(f"lake/{FOLDER}/{NAME}").read()
    head = minio._curl("s3", quote(f"/lake/{FOLDER}/{NAME}"), "--head").stdout
    stored = {name.lower(): value for name, value in re.findall(r"(?im)^x-amz-meta-(\S+): (.*)$", head)}
    assert decrypt(body, master_key, stored["x-amz-key"], stored["x-amz-iv"], stored["x-amz-matdesc"]) == content
    assert base64.b64decode(stored["sfc-digest"]) == hashlib.sha256(content).digest()


def test_the_connector_decrypts_what_azurite_took(canned: Canned, azurite: Azurite, tmp_path: Path) -> None:
    token = azurite.sas_token(int(time.time()) + 600)
    stage = {"locationType": "AZURE", "endPoint": azurite.endpoint, "storageAccount": ACCOUNT}
    content, master_key = put(canned, tmp_path, {**stage, "creds": {"AZURE_SAS_TOKEN": f"?{token}"}}, 32)

    with urlopen(f"{azurite.endpoint}/lake/{quote(f'{FOLDER}/{NAME}')}?{token}") as blob:
        envelope = json.loads(blob.headers["x-ms-meta-encryptiondata"])
        key, iv = envelope["WrappedContentKey"]["EncryptedKey"], envelope["ContentEncryptionIV"]
        assert decrypt(blob.read(), master_key, key, iv, blob.headers["x-ms-meta-matdesc"]) == content
