"""The command. Its exit code is 0 if all agrees, 1 after any mismatch or failure, and 2 for a wrong setting."""

import os
import signal
import sys
import traceback
from importlib import import_module

from live.harness import run
from live.log import Log
from live.settings import SettingError, Settings


def main() -> int:
    # Left alone, the connector and the AWS libraries ask cloud metadata services where they are.
    os.environ.update(SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true", AWS_EC2_METADATA_DISABLED="true")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings, log = Settings(os.environ), Log(sys.stdout)
    log.redactor.hide_settings(os.environ)
    try:
        if sys.argv[1:]:
            raise SettingError("it takes no arguments: docs/snowflake-harness.md lists its variables")
        name = settings.get("ENGINE") or "snowflake"
        try:
            module = import_module(name if "." in name else f"live.engines.{name}")
        except ModuleNotFoundError as error:
            raise SettingError(
                f"SASTRUGI_LIVE_ENGINE is snowflake, spark, duckdb or a dotted module: {error}"
            ) from None
        with module.engine(settings, log) as engine:
            return 0 if run(engine, settings, log) else 1
    except SettingError as error:
        log(f"error: {error}")
        return 2
    except (Exception, KeyboardInterrupt):
        log(traceback.format_exc())
        return 1


sys.exit(main())
