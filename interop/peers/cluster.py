"""A coordinator and its workers, as processes of the `sastrugi` binary."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from peers.process import server
from peers.sastrugi import Sastrugi

READY = re.compile(r"^listening on (\S+)\n", re.MULTILINE)


@dataclass(frozen=True)
class Cluster:
    url: str
    logs: Sequence[Path]
    """The coordinator's, and then each worker's."""

    def files_read(self) -> list[int]:
        """How many data files each process has scanned so far, in the order of `logs`."""
        return self._files("scanned")

    def files_written(self) -> list[int]:
        return self._files("wrote")

    def _files(self, verb: str) -> list[int]:
        return [sum(map(int, re.findall(rf": {verb} files=(\d+)", log.read_text()))) for log in self.logs]


@contextmanager
def cluster(
    cli: Sastrugi, folder: Path, workers: int, options: Sequence[str] = (), host: str = "127.0.0.1"
) -> Iterator[Cluster]:
    """Serves the catalog of `cli`, with logs in `folder`. Every process gets `options`, and is reached as `host`."""
    with ExitStack() as servers:

        def start(log: Path, *arguments: str) -> str:
            command = [str(cli.binary), "--catalog", cli.catalog, *cli.options, *arguments, *options]
            command.append("--listen=127.0.0.1:0")
            env = {**cli.env, "RUST_LOG": "warn,sastrugi_cluster=info"}
            servers.enter_context(server(command, log, lambda: bool(READY.search(log.read_text())), env))
            return str(READY.findall(log.read_text())[0]).replace("127.0.0.1", host)

        logs = [folder / "coordinator.log", *(folder / f"worker{number}.log" for number in range(workers))]
        urls = [start(log, "worker") for log in logs[1:]]
        yield Cluster(start(logs[0], "coordinator", *(f"--worker={url}" for url in urls)), logs)
