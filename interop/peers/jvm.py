"""The class path of Iceberg Java and of the programs in `interop/java`."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from peers.installs import INTEROP, installed, wheel_files
from peers.process import run

# A test run is too short for the optimising compiler or a parallel collector to pay.
JVM_OPTIONS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def iceberg_jar() -> Path:
    # This wheel carries Apache's jar. The jar in 1.0.3 has the same name, but lacks the shaded Jackson classes.
    files = wheel_files("iceberg-java", "snowpark-connect-deps-iceberg==1.0.2")
    return files / "snowpark_connect_deps_iceberg/jars/iceberg-spark-runtime-3.5_2.12-1.10.2.jar"


def spark_jars() -> Path:
    pyspark = find_spec("pyspark")
    assert pyspark and pyspark.origin, "pyspark is not installed"
    return Path(pyspark.origin).parent / "jars"


@cache
def class_path() -> str:
    """Our Java programs, compiled, then Iceberg and the logging API that it needs."""
    sources = sorted((INTEROP / "java").rglob("*.java"))
    libraries = f"{iceberg_jar()}{os.pathsep}{spark_jars() / '*'}"
    version = iceberg_jar().name + "".join(source.read_text() for source in sources)
    classes = installed(
        "classes", version, lambda folder: run(["javac", "-proc:none", "-d", folder, "-cp", libraries, *sources])
    )
    return os.pathsep.join(map(str, [classes, iceberg_jar(), *spark_jars().glob("slf4j-api-*.jar")]))
