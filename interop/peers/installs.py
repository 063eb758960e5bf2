"""Peers that are not Python packages. Each is installed into the cache folder by the first test that needs it."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from peers.process import run

INTEROP = Path(__file__).resolve().parent.parent
# `interop/install` puts the virtual environment directly inside the cache folder.
CACHE = Path(os.environ.get("SASTRUGI_INTEROP_CACHE") or Path(sys.prefix).parent)


def installed(name: str, version: str, install: Callable[[Path], object]) -> Path:
    """The folder that `install` has filled, once for each `version`. Safe for several runs at a time."""
    folder = CACHE / f"{name}-{hashlib.sha256(version.encode()).hexdigest()[:12]}"
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / ".installed").touch()
    return folder


def wheel_files(name: str, requirement: str) -> Path:
    """The files of one wheel, without its dependencies."""
    command = [str(CACHE / "uv/bin/uv"), "pip", "install", "--python", sys.executable, "--no-deps", requirement]
    return installed(name, requirement, lambda folder: run([*command, "--target", folder]))


def python_environment(name: str, *requirements: str) -> Path:
    """A virtual environment, for a peer whose needs conflict with `requirements.txt`. Its programs are in `bin`."""

    def install(folder: Path) -> None:
        run([sys.executable, "-m", "venv", "--without-pip", folder])
        run([CACHE / "uv/bin/uv", "pip", "install", "--python", folder, *requirements])

    return installed(name, " ".join(requirements), install)


def conda_packages(name: str, *packages: str) -> Path:
    """An environment from conda-forge, with its programs in `bin`. Needs micromamba."""
    return installed(name, " ".join(packages), lambda folder: conda_install(folder, *packages))


def conda_install(folder: Path, *packages: str) -> Path:
    micromamba = _installer("micromamba", " and ".join(packages), "see https://mamba.readthedocs.io")
    channel = ["--override-channels", "--channel", "conda-forge"]
    run([micromamba, "create", "--yes", "--quiet", *channel, "--prefix", folder, *packages])
    return folder


def npm_packages(name: str, *packages: str) -> Path:
    """Packages from npm, with their programs in `node_modules/.bin`."""

    def install(folder: Path) -> None:
        run([_installer("npm", name, "it comes with Node.js"), "install", "--prefix", folder, *packages])

    return installed(name, " ".join(packages), install)


def _installer(program: str, peer: str, advice: str) -> str:
    path = shutil.which(program)
    if not path:
        raise RuntimeError(f"this test needs {peer}, which {program} installs, but {program} is not on PATH: {advice}")
    return path
