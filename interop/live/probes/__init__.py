"""Questions about Snowflake that only a live account can settle. The answers are printed, and never fail a run."""

from collections.abc import Callable

from live.probes import auth, commits, files, loading, sql, storage, upgrade
from live.probes.context import Context

# Probe 2 comes last, since it waits for a token to expire.
PROBES: dict[int, Callable[[Context], None]] = {
    1: auth.jwt_rules,
    3: commits.commit_window,
    4: commits.rate_limit,
    6: commits.accepted_updates,
    7: commits.visibility,
    8: sql.client_identity,
    9: sql.json_results,
    10: sql.failed_transaction,
    11: loading.stages,
    12: loading.copied_values,
    13: upgrade.upgrade,
    14: files.files_and_types,
    5: storage.vended_credentials,
    2: auth.tokens,
}


def run_probes(context: Context) -> int:
    chosen = {number: probe for number, probe in PROBES.items() if context.settings.selects(f"PROBE_{number}")}
    for number, probe in chosen.items():
        context.log(f"PROBE_{number}: {probe.__doc__}")
        try:
            probe(context)
        except Exception as error:
            context.log.explained("  stopped", f"{type(error).__name__}: {error}")
    return len(chosen)
