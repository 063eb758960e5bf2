"""Checks what each published crate depends on. Usage: layers.py CARGO [--build]

A crate may depend only on those before it in LAYERS, and without features must not pull in the packages beside it.
With --build, each is instead compiled alone: with no features, with each one, and with all.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

ARROW, HTTP, RUNTIME, SQL = "arrow-schema", "reqwest", "tokio", "datafusion"
CATALOGS = ("sastrugi-sql-catalog", "sastrugi-rest-client")
LAYERS = {
    "sastrugi-avro": (RUNTIME, ARROW, HTTP),
    "sastrugi-spec": (RUNTIME, ARROW, HTTP),
    "sastrugi-storage": (ARROW, HTTP),
    "sastrugi-arrow": (RUNTIME, HTTP),
    "sastrugi-catalog": (ARROW, HTTP),
    "sastrugi-sql-catalog": (ARROW, HTTP),
    "sastrugi-rest-client": (ARROW,),
    "sastrugi-reader": (*CATALOGS, HTTP, SQL),
    "sastrugi-writer": (*CATALOGS, HTTP, SQL),
    "sastrugi-maintenance": (*CATALOGS, HTTP, SQL),
    "sastrugi-import": (*CATALOGS, HTTP, SQL),
    "sastrugi-snowflake": (RUNTIME, ARROW),
    "sastrugi": (*CATALOGS, HTTP, SQL),
    "sastrugi-datafusion": (*CATALOGS, HTTP),
    "sastrugi-cluster": (),
    "sastrugi-cli": (SQL,),
}
CARGO = sys.argv[1]


def cargo(*arguments: str) -> str:
    return subprocess.run([CARGO, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def pulled_in(*selection: str) -> set[str]:
    tree = cargo("tree", "--locked", "--prefix=none", "--format={p}", *selection)
    return {line.split()[0] for line in tree.splitlines() if line}


def dependency_faults(published: dict[str, Any]) -> Iterator[str]:
    if set(published) != set(LAYERS):
        yield f"LAYERS and the workspace differ in {set(published) ^ set(LAYERS)}"
    # A name that is misspelled, or has changed, would never be found.
    everything = pulled_in("--package=sastrugi-cli", "--all-features")
    yield from (f"no crate uses {name}" for name in {ARROW, HTTP, RUNTIME, SQL, *CATALOGS} - everything)
    for place, (name, forbidden) in enumerate(LAYERS.items()):
        bare = pulled_in(f"--package={name}", "--edges=normal,build", "--no-default-features")
        full = pulled_in(f"--package={name}", "--edges=normal,build", "--all-features")
        yield from (f"{name} pulls in {found}" for found in bare.intersection(forbidden))
        yield from (f"{name} depends on {above}, which is above it" for above in full & set(list(LAYERS)[place + 1 :]))
    # With their tests and examples, which is what the README's first command resolves.
    if SQL in pulled_in():
        yield "a default member pulls in DataFusion"


def build_faults(published: dict[str, Any]) -> Iterator[str]:
    for name in LAYERS:
        features = list(published[name]["features"])
        for choice in ["", *features, *[",".join(features)] * (len(features) > 1)]:
            print(f"{name} [{choice}]", flush=True)
            command = [CARGO, "clippy", "--quiet", "--locked", f"--package={name}", "--no-default-features"]
            if subprocess.run([*command, f"--features={choice}", "--", "--deny=warnings"], check=False).returncode:
                yield f"{name} does not build cleanly with [{choice}]"


def main() -> None:
    members = json.loads(cargo("metadata", "--no-deps", "--format-version=1"))["packages"]
    published = {package["name"]: package for package in members if package["publish"] != []}
    faults = list(build_faults(published) if "--build" in sys.argv else dependency_faults(published))
    print(*faults or [f"{len(published)} crates pass"], sep="\n")
    sys.exit(len(faults) > 0)


if __name__ == "__main__":
    main()
