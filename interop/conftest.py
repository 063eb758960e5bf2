"""The peers, as fixtures. Each starts when a test first asks for it, and serves the whole run."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path

import pytest
from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog

from peers.azurite import Azurite, azurite_server
from peers.duck import Duck
from peers.fakesnow import Fakesnow, fakesnow_server
from peers.iceberg_java import IcebergJava
from peers.postgres import Postgres, postgres_server
from peers.readers import DuckReader, PyIcebergReader, Reader, SparkReader
from peers.reference import ReferenceServer, reference_server
from peers.s3 import S3Server, Seaweed, minio_server, seaweed_server
from peers.sastrugi import Driver, Sastrugi, executables
from peers.spark import Spark, spark_session

# No cloud credential or named catalog of whoever runs the tests may reach them.
THEIRS = ("AWS_", "AZURE_", "GOOGLE_", "SNOWFLAKE_", "SASTRUGI_INSTANCE")
for variable in [name for name in os.environ if name.startswith(THEIRS)]:
    del os.environ[variable]
os.environ.update(AWS_SHARED_CREDENTIALS_FILE=os.devnull, SASTRUGI_CONFIG=os.devnull, SNOWFLAKE_HOME=os.devnull)
# No peer may look for credentials, or listen, beyond the loopback interface.
os.environ.update(AWS_EC2_METADATA_DISABLED="true", SPARK_LOCAL_IP="127.0.0.1")
os.environ.update(SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true")


@pytest.fixture(scope="session")
def binary() -> Path:
    return Path(os.environ.get("SASTRUGI_BIN") or executables()["bin", "sastrugi"])


@pytest.fixture
def sastrugi(binary: Path, tmp_path: Path) -> Sastrugi:
    """The command line, on a new embedded catalog. `sastrugi.on(uri)` gives it another."""
    return Sastrugi(binary, str(tmp_path / "warehouse"))


@pytest.fixture(scope="session")
def driver() -> Driver:
    return Driver()


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3Server]:
    with minio_server(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Seaweed]:
    with seaweed_server(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture(scope="session")
def azurite(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Azurite]:
    with azurite_server(tmp_path_factory.mktemp("azurite")) as server:
        yield server


@pytest.fixture(scope="session")
def fakesnow(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Fakesnow]:
    with fakesnow_server(tmp_path_factory.mktemp("fakesnow")) as server:
        yield server


@pytest.fixture(scope="session")
def reference(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ReferenceServer]:
    with reference_server(tmp_path_factory.mktemp("reference")) as server:
        yield server


@pytest.fixture(scope="session")
def spark(reference: ReferenceServer, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Spark]:
    """Spark, with the reference server as its catalog `ref`."""
    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        session.add_catalog("ref", {"type": "rest", "uri": reference.uri})
        yield session


@pytest.fixture(scope="session")
def java(spark: Spark) -> IcebergJava:
    return IcebergJava(spark)


@pytest.fixture(scope="session")
def duck(reference: ReferenceServer) -> Iterator[Duck]:
    """DuckDB, with the reference server as its catalog `ref`."""
    database = Duck()
    database.attach("ref", reference.uri)
    yield database
    database.connection.close()


@pytest.fixture(scope="session")
def pyiceberg(reference: ReferenceServer) -> Catalog:
    """PyIceberg, on the reference server."""
    return RestCatalog("ref", uri=reference.uri)


@pytest.fixture
def namespace(pyiceberg: Catalog) -> str:
    """A new, empty namespace on the reference server."""
    name = f"n{uuid.uuid4().hex[:12]}"
    pyiceberg.create_namespace(name)
    return name


@pytest.fixture(params=["spark", "pyiceberg", "duckdb"])
def reader(request: pytest.FixtureRequest) -> Reader:
    """Each engine in turn, to read a table by its metadata file."""
    if request.param == "spark":
        return SparkReader(request.getfixturevalue("spark"))
    return DuckReader(request.getfixturevalue("duck")) if request.param == "duckdb" else PyIcebergReader()
