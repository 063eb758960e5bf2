"""A whole run: every table, the probes, and the clean-up."""

from collections.abc import Iterator

from live.game import Game, Score
from live.log import Log
from live.model import Table
from live.ours import Ours
from live.scenarios import SCENARIOS, Scenario
from live.settings import SettingError, Settings
from live.side import Engine, Reader, Side
from peers.sastrugi import Sastrugi


def run(engine: Engine, settings: Settings, log: Log, ours: Side | None = None) -> bool:
    """Whether every read agreed, and nothing failed. A table that fails does not stop the next."""
    ours = ours or Ours(Sastrugi(settings.binary, engine.catalog), settings.namespace)
    score, probes = Score(), 0
    log(f"{ours.name} and {engine.side.name}, in {settings.namespace}")
    engine.side.create_namespace()
    try:
        for game, scenario in games(engine, ours, settings, score, log):
            try:
                game.create()
                scenario.play(game)
            except Exception as error:
                score.failures += 1
                log.explained(f"FAILED   {game.table.name}", f"{type(error).__name__}: {error}")
        probes = engine.probe()
    finally:
        try:
            engine.side.drop_namespace(score.tables)
        except Exception as error:
            score.failures += 1
            log.explained(f"FAILED   to clean up: drop {settings.namespace} yourself", error)
    if not score.tables and not probes:
        raise SettingError("SASTRUGI_LIVE_ONLY matches no table and no probe")
    counts = f"{len(score.tables)} tables, {score.reads} reads, {probes} probes"
    log(f"{counts}: {score.mismatches} mismatches, {score.failures} failures")
    return not score.mismatches and not score.failures


def games(engine: Engine, ours: Side, settings: Settings, score: Score, log: Log) -> Iterator[tuple[Game, Scenario]]:
    readers: list[Reader] = [engine.side, *engine.substitutes]
    for scenario in SCENARIOS:
        theirs = min(readers, key=lambda reader: sum(it.kind in reader.lacks for it in scenario.columns))
        turns = (
            [("OURS", ours, theirs), ("THEIRS", theirs, ours)] if isinstance(theirs, Side) else [("OURS", ours, ours)]
        )
        for suffix, creator, other in turns:
            name = f"{scenario.name}_{suffix}"
            if not settings.selects(name):
                continue
            lacking = {*theirs.lacks, *creator.cannot_create}
            if left_out := [it.type for it in scenario.columns if it.kind in lacking]:
                log(f"skipped  {name}: {', '.join(left_out)}, which {theirs.name} cannot do")
            columns = [it for it in scenario.columns if it.kind not in lacking]
            table = Table(name, columns, scenario.version, scenario.partition_by, scenario.merge_on_read)
            yield Game(table, creator, other, ours, theirs, score, log, engine.patience), scenario
