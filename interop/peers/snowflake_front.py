"""One address for two stand-ins, as a Snowflake account has: Horizon is the reference server, and SQL is fakesnow.

It has none of Snowflake's own rules, and the two share no tables. It only lets the live harness's code run.
"""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager

import requests
from snowflake.connector import Error

from peers.fakesnow import Fakesnow
from peers.loopback import QuietHandler, serve

HORIZON = "/polaris/api/catalog"
UNSUPPORTED = {"success": False, "code": "000002", "message": "fakesnow lacks this", "data": {"sqlState": "0A000"}}


def snowflake_front(
    catalog_uri: str, fakesnow: Fakesnow, table_config: Mapping[str, str]
) -> AbstractContextManager[str]:
    """Gives the value for `SNOWFLAKE_URL`. Every table comes with `table_config`, as Horizon's do with their region."""

    class Handler(QuietHandler):
        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.startswith("/api/v2/statements"):
                status, content = statement(Fakesnow(self.connection.getsockname()[1]), json.loads(body))
            else:
                is_catalog = self.path.startswith(HORIZON)
                url = catalog_uri + self.path.removeprefix(HORIZON) if is_catalog else fakesnow.url + self.path
                headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
                reply = requests.request(self.command, url, headers=headers, data=body, timeout=60)
                status, content = reply.status_code, reply.content
                # fakesnow answers SQL that it lacks with 500, which a client would send again and again.
                if status == 500 and not is_catalog:
                    status, content = 200, json.dumps(UNSUPPORTED).encode()
                elif is_catalog and b'"metadata-location"' in content:
                    table = reply.json()
                    content = json.dumps(table | {"config": {**table.get("config", {}), **table_config}}).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

    return serve(Handler)


def statement(fakesnow: Fakesnow, request: dict[str, str]) -> tuple[int, bytes]:
    """The SQL API, with every value as text."""
    try:
        with fakesnow.connect(request.get("database")) as connection, connection.cursor() as cursor:
            for sql in request["statement"].split("; "):
                cursor.execute(sql)
            rows = [[None if value is None else str(value) for value in row] for row in cursor.fetchall()]
            columns = [{"name": column.name, "type": "text", "nullable": True} for column in cursor.description]
    except Error as error:
        return 422, json.dumps({"code": f"{error.errno:06}", "message": error.msg, "sqlState": error.sqlstate}).encode()
    metadata = {
        "numRows": len(rows),
        "format": "jsonv2",
        "rowType": columns,
        "partitionInfo": [{"rowCount": len(rows)}],
    }
    return 200, json.dumps(
        {"code": "090001", "statementHandle": "1", "resultSetMetaData": metadata, "data": rows}
    ).encode()
