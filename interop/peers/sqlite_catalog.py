"""Sastrugi's embedded catalog, as PyIceberg sees it."""

from pathlib import Path

from pyiceberg.catalog.sql import SqlCatalog

from peers.sastrugi import Sastrugi


def open_with_pyiceberg(sastrugi: Sastrugi) -> SqlCatalog:
    """PyIceberg makes `catalog.db` if it is not there."""
    folder = Path(sastrugi.catalog)
    folder.mkdir(exist_ok=True)
    return SqlCatalog("default", uri=f"sqlite:///{folder / 'catalog.db'}", warehouse=f"file://{folder}")
