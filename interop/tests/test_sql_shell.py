"""The shell of `sastrugi sql`, on a pseudo-terminal."""

import os
import pty
import select
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from peers.sastrugi import Sastrugi

PROMPT, CTRL_C, CTRL_D, UP = "sql> ", "\x03", "\x04", "\x1b[A"
ENDLESS = "SELECT value FROM generate_series(0, 9000000000000000) WHERE value < 9000 OR value % 7 = 8;"


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.unread = descriptor, b""

    def expect(self, text: str) -> str:
        """What the shell has printed, up to the end of `text`."""
        deadline = time.monotonic() + 120
        while text.encode() not in self.unread:
            is_ready = select.select([self.descriptor], [], [], max(0, deadline - time.monotonic()))[0]
            assert is_ready, f"{text!r} did not come after {self.unread[-2000:]!r}"
            self.unread += os.read(self.descriptor, 1 << 16)
        seen, _, self.unread = self.unread.partition(text.encode())
        return seen.decode(errors="replace") + text

    def type(self, keys: str, until: str = PROMPT) -> str:
        os.write(self.descriptor, keys.encode())
        # The line is drawn again, with its prompt, until it is entered.
        if keys.endswith("\r"):
            self.expect("\n")
        return self.expect(until)


@contextmanager
def shell(sastrugi: Sastrugi, state: Path) -> Iterator[Terminal]:
    """At its first prompt. Ctrl-D must then end it with status 0."""
    command = [str(sastrugi.binary), "--catalog", sastrugi.catalog, "sql", "--format", "csv"]
    process, descriptor = pty.fork()
    if process == 0:
        try:
            os.execve(command[0], command, {**os.environ, "XDG_STATE_HOME": str(state), "TERM": "xterm"})
        finally:
            os._exit(127)
    try:
        terminal = Terminal(descriptor)
        terminal.expect(PROMPT)
        yield terminal
        os.write(descriptor, CTRL_D.encode())
        # Reading fails once the shell has closed the terminal.
        with suppress(OSError):
            terminal.expect("its end")
    except BaseException:
        os.kill(process, signal.SIGKILL)
        raise
    finally:
        status = os.waitpid(process, 0)[1]
        os.close(descriptor)
    assert status == 0


@pytest.fixture
def state(tmp_path: Path) -> Path:
    return tmp_path / "state"


def test_statements_span_lines_and_an_error_does_not_end_the_shell(sastrugi: Sastrugi, state: Path) -> None:
    with shell(sastrugi, state) as terminal:
        assert "error: " in terminal.type("SELECT * FROM s.t;\r")
        assert not Path(sastrugi.catalog).exists()
        terminal.type("CREATE SCHEMA s; USE s;\r")
        terminal.type("CREATE TABLE t AS SELECT 'a;\r", "...> ")
        terminal.type("b' AS text -- not the end;\r", "...> ")
        terminal.type(";\r")
        assert "n\r\n4\r\n" in terminal.type("SELECT length(text) AS n FROM t;\r")


def test_ctrl_c_cancels_the_query_or_the_line_but_not_the_shell(sastrugi: Sastrugi, state: Path) -> None:
    with shell(sastrugi, state) as terminal:
        for _ in range(2):
            terminal.type(f"{ENDLESS}\r", "value\r\n")
            assert "interrupted" in terminal.type(CTRL_C)
        terminal.type("SELECT 'abandoned\r", "...> ")
        terminal.type(CTRL_C)
        assert "\n42\r\n" in terminal.type("SELECT 6 * 7;\r")


def test_history_outlasts_the_shell_and_holds_no_attach(sastrugi: Sastrugi, state: Path, tmp_path: Path) -> None:
    attach = f"attach '{tmp_path}/other' AS other (\"s3.secret-access-key\" 'hunter2');"
    with shell(sastrugi, state) as terminal:
        terminal.type("SELECT 6 * 7;\r")
        terminal.type(f"{attach}\r")
        terminal.type("SELECT 'no semicolon'\r", "...> ")
        terminal.type(f"{attach}\r")
    history = state / "sastrugi/history"
    assert (history.read_text().splitlines()[1:], history.stat().st_mode & 0o77) == (["SELECT 6 * 7;"], 0)
    with shell(sastrugi, state) as terminal:
        assert "\n42\r\n" in terminal.type(f"{UP}\r")
