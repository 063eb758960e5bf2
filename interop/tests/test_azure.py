"""Tables on Azurite."""

import time
from http.server import BaseHTTPRequestHandler

import pyarrow as pa

from peers.azurite import CONTAINER, Azurite
from peers.loopback import Reply, serve_reads
from peers.sastrugi import Driver, Sastrugi, settings
from peers.values import assert_same_rows

TOKEN_SECONDS = 5


def test_table_is_written_and_read_with_an_account_key(sastrugi: Sastrugi, azurite: Azurite) -> None:
    rows = pa.table({"id": [1, 2, 3], "place": ["a b+c", "100%=é", "x#1?y"]})
    warehouse = f"{CONTAINER}/a b+c%2Fd=é"
    keyed = sastrugi.on(sastrugi.catalog, "--warehouse", warehouse, *settings(azurite.properties))
    keyed.append("shop.t", rows, "--create", "--partition-by", "place")
    assert_same_rows(keyed.scan("shop.t"), rows)
    assert_same_rows(keyed.scan(f"{warehouse}/shop/t".replace("abfss", "wasbs").replace(".dfs.", ".blob.")), rows)


def test_scan_and_upload_outlive_their_sas_token(driver: Driver, azurite: Azurite) -> None:
    def vend(_: BaseHTTPRequestHandler) -> Reply:
        expires_at = int(time.time()) + TOKEN_SECONDS
        return 200, [], f"{expires_at} {azurite.sas_token(expires_at)}".encode()

    with serve_reads(vend) as vendor:
        env = {"AZURE_ENDPOINT": azurite.endpoint, "AZURE_CONTAINER": CONTAINER, "AZURE_TOKEN_URL": vendor}
        assert driver.test("sas_tokens::", env) == 2
