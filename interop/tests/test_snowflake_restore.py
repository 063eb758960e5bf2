"""The SQL with which a restore finds and applies later changes, run on fakesnow."""

from collections import Counter

from peers.fakesnow import Fakesnow
from peers.sastrugi import Driver

BEFORE = [(1, "same"), (2, "old"), (3, "fewer"), (3, "fewer"), (3, "fewer"), (4, "more"), (None, None), (5, None)]
NOW = [(1, "same"), (2, "new"), (3, "fewer"), (4, "more"), (4, "more"), (None, None), (None, None), (6, None)]


def test_changes_are_counted_and_applied_with_duplicates_and_nulls(driver: Driver, fakesnow: Fakesnow) -> None:
    statements = driver.program("restore_statements").decode().splitlines()
    with fakesnow.connect("ANALYTICS") as connection, connection.cursor() as cursor:
        cursor.execute("CREATE SCHEMA IF NOT EXISTS SHOP")
        for table, rows in [("SHOP.ORDERS", NOW), ("SHOP.ORDERS_V2", BEFORE)]:
            cursor.execute(f"CREATE OR REPLACE TABLE {table} (ID INT, NOTE TEXT)")
            cursor.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)

        def result(sql: str) -> Counter[object]:
            cursor.execute(sql)
            return Counter(cursor.fetchall())

        results = [result(sql) for sql in statements]
        added, removed = Counter(NOW) - Counter(BEFORE), Counter(BEFORE) - Counter(NOW)
        assert results[:4] == [Counter([(added.total(),)]), added, Counter([(removed.total(),)]), removed]
        assert results[-2:] == [Counter([(0,)])] * 2
        assert result("SELECT * FROM SHOP.ORDERS_V2") == Counter(NOW)
