"""Runs `sastrugi verify` on tables that other engines wrote. Usage: verify_tables.py BINARY FOLDER

FOLDER/cases.json lists the tables. Those marked unsound must have findings, and Spark's must have none.
"""

import json
import subprocess
import sys
from pathlib import Path


def main() -> None:
    binary, folder = sys.argv[1], Path(sys.argv[2])
    checked, wrong = 0, 0
    for case in json.loads((folder / "cases.json").read_text()):
        is_unsound = "unsound" in case
        if not is_unsound and "Spark" not in case.get("writer", ""):
            continue
        command = [binary, "verify", "--relocate", str(folder / case["name"] / case["metadata"])]
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
        checked += 1
        if (outcome.returncode != 0) != is_unsound or not outcome.stdout:
            wrong += 1
            print(f"{case['name']}: {outcome.stdout}{outcome.stderr}")
    print(f"{checked - wrong} of {checked} tables were judged as expected")
    sys.exit(wrong > 0 or checked == 0)


if __name__ == "__main__":
    main()
