"""The catalog conformance suite of `crates/testkit`, on real servers. `cargo test` runs it on SQLite."""

import re
from collections.abc import Mapping
from pathlib import Path

from peers.postgres import Postgres
from peers.process import CommandFailed
from peers.reference import reference_server
from peers.s3 import KEY, SECRET, Seaweed
from peers.sastrugi import Driver


def failures(driver: Driver, server: str, env: Mapping[str, str]) -> dict[str, str]:
    """The output of each test that fails."""
    try:
        driver.test(f"conformance::{server}::", {**env, "RUST_BACKTRACE": "0"})
    except CommandFailed as failure:
        assert "test result: FAILED" in failure.stdout, failure
        return dict(re.findall(r"^---- \S+::(\w+) stdout ----$(.*?)^(?=----|failures:)", failure.stdout, re.M | re.S))
    return {}


def assert_only(failed: Mapping[str, str], faults: Mapping[str, str]) -> None:
    """Exactly the tests in `faults` failed, each with its own words."""
    assert failed.keys() == faults.keys(), failed
    for test, words in faults.items():
        assert words in failed[test]


def test_postgres_conforms(driver: Driver, postgres: Postgres) -> None:
    assert_only(failures(driver, "postgres", {"POSTGRES_URL": postgres.url(postgres.new_database())}), {})


def test_reference_server_conforms(driver: Driver, tmp_path: Path) -> None:
    with reference_server(tmp_path, "prefix=lake", "page-size=2", "credential=etl:hunter2") as server:
        failed = failures(driver, "reference", {"REST_URI": server.uri})
    # Java's in-memory catalog drops a namespace that holds only other namespaces.
    assert_only(failed, {"nested_namespaces_are_listed_one_level_at_a_time": "on an `Ok` value: ()"})


def test_seaweedfs_conforms_but_for_its_own_faults(driver: Driver, seaweed: Seaweed) -> None:
    env = {"REST_URI": seaweed.uri, "S3_ENDPOINT": seaweed.s3.endpoint, "S3_KEY": KEY, "S3_SECRET": SECRET}
    failed = failures(driver, "seaweedfs", env)
    # It acknowledges commits that race, and then loses some. Whether any do race is a matter of timing.
    assert "SnapshotId" in failed.pop("racing_writers_each_land_exactly_once", "SnapshotId")
    faults = {
        # It lists a missing namespace as an empty one.
        "missing_namespace_is_not_found": "on an `Ok` value: []",
        "nested_namespaces_are_listed_one_level_at_a_time": "on an `Ok` value: []",
        # Creating a table that exists succeeds.
        "taken_name_is_refused_and_the_table_unharmed": "on an `Ok` value: Table",
        "one_of_several_racing_creates_wins": "right: 1",
        # It refuses a name with 500, which does not tell a client that nothing changed.
        "unusual_names_stay_text": "500 Internal Server Error",
    }
    assert_only(failed, faults)
