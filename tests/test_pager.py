"""Long output goes through the pager, and the first help screen needs none."""

import os
import re
import select
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from unittest import mock

import pytest
from agents import ClaudeSession
from harness import COMMAND

from gateway_cli.cli.app import tree
from gateway_cli.cli.help_screens import EVERYDAY
from gateway_cli.terminal import output
from gateway_cli.terminal.pager import paged

pytestmark = pytest.mark.posix

LONG = "".join(f"row {number}\n" for number in range(40))
MARKING = "sed s/^/paged:/"
needs_less = pytest.mark.skipif(
    not shutil.which("less") and os.environ.get("CI") != "true", reason="needs less"
)


def shown(tmp_path, text, **env):
    """What a terminal gets of a text and a note, and what the pager gets."""
    taken = tmp_path / "taken"
    taken.write_text("")
    base = {"PATH": os.defpath, "PAGER": f"cat > {taken}", "COLUMNS": "80", "LINES": "24"}
    ours, theirs = os.openpty()
    with (
        os.fdopen(theirs, "w", encoding="utf-8") as out,
        os.fdopen(os.dup(theirs), "w", encoding="utf-8") as err,
        mock.patch.dict(os.environ, base | env, clear=True),
        mock.patch("sys.stdin", out),
        redirect_stdout(out),
        redirect_stderr(err),
        paged(),
    ):
        output.say((text.removesuffix("\n"), "red"))
        output.note("a note")
    screen = b""
    with suppress(OSError):
        while data := os.read(ours, 65_536):
            screen += data
    os.close(ours)
    return screen.decode().replace("\r", ""), taken.read_text("utf-8")


@pytest.mark.parametrize("text", [LONG, "x\n" * 24, "梨" * 40 * 24])
def test_long_output_is_paged_in_colour_and_its_notes_follow(tmp_path, text):
    assert shown(tmp_path, text) == ("a note\n", f"\x1b[31m{text.rstrip()}\x1b[0m\n")


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ("x\n" * 23, {}),
        (LONG, {"THREADLINE_PAGER": ""}),
        (LONG, {"PAGER": "cat"}),
        (LONG, {"PAGER": "no-such-pager"}),
        (LONG, {"PAGER": "false"}),
        (LONG, {"CODEX_THREAD_ID": "019eef3d"}),
    ],
)
def test_without_a_pager_nothing_is_lost(tmp_path, text, env):
    assert shown(tmp_path, text, **env) == (f"\x1b[31m{text.rstrip()}\x1b[0m\na note\n", "")


def test_a_pager_may_leave_before_it_has_read_everything(tmp_path):
    assert shown(tmp_path, LONG * 2000, PAGER="true") == ("a note\n", "")


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.text = ""

    def read(self, until=None):
        while until is None or until not in self.text:
            assert select.select([self.descriptor], [], [], 60)[0], self.text
            try:
                self.text += os.read(self.descriptor, 65_536).decode(errors="replace")
            except OSError:
                assert until is None, self.text
                break
        return self.text

    def press(self, keys):
        os.write(self.descriptor, keys.encode())


@contextmanager
def running(machine, *command, **env):
    """A command with a terminal of its own, of 80 by 24. It must end well."""
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    process = subprocess.Popen(
        command, env=machine.env | {"TERM": "xterm"} | env, preexec_fn=lambda: os.login_tty(theirs)
    )
    os.close(theirs)
    terminal = Terminal(ours)
    try:
        yield terminal
        terminal.read()
        assert process.wait() == 0
    finally:
        process.kill()
        os.close(ours)


@pytest.fixture
def long_session(machine):
    session = ClaudeSession(machine.home).prompt("Count the rows.").say(LONG).save()
    machine.scan()
    return session.id


@needs_less
def test_less_keeps_colours_and_can_be_left_early(machine, long_session):
    with running(machine, COMMAND, "show", long_session) as terminal:
        terminal.read(until="row 10")
        terminal.press("q")
    assert "\x1b[1mCount the rows." in terminal.text and "row 39" not in terminal.text


def test_ctrl_c_is_left_to_the_pager(machine, long_session):
    pager = machine.home / "pager"
    pager.write_text("trap '' INT; echo waiting; read key < /dev/tty; sleep 0.2; echo leaving")
    with running(machine, COMMAND, "show", long_session, PAGER=f"sh {pager}") as terminal:
        terminal.read(until="waiting")
        terminal.press("\x03\n")
    assert terminal.text.endswith("leaving\r\n")


@pytest.mark.slow
def test_json_pipes_and_no_pager_are_not_paged(machine, long_session):
    def screen(*arguments):
        with running(machine, COMMAND, *arguments, PAGER=MARKING) as terminal:
            return terminal.read()

    assert "paged:  row 39" in screen("show", long_session)
    assert "paged:" in screen("help", "--all")
    for text in (
        screen("show", long_session, "--json"),
        screen("--no-pager", "show", long_session),
        machine.run("show", long_session, env={"PAGER": MARKING}).out,
    ):
        assert "row 39" in text and "paged:" not in text


@pytest.mark.parametrize(
    ("env", "waiting", "key"),
    [
        pytest.param({"LESS": "FRX"}, "(END)", "q", marks=needs_less),
        ({"PAGER": ""}, "Press Enter", "\n"),
    ],
)
def test_held_output_stays_until_the_person_leaves_it(machine, env, waiting, key):
    code = (
        "from gateway_cli.terminal.pager import paged\n"
        "with paged(hold=True): print('short')\n"
        "print('returned')"
    )
    with running(machine, sys.executable, "-c", code, **env) as terminal:
        text = terminal.read(until=waiting)
        assert "short" in text and "returned" not in text
        terminal.press(key)
    assert "returned" in terminal.text


def test_a_summary_is_not_broken_where_its_docstring_is():
    assert "the token in the address" in tree().commands["ui"].short_help
    assert "\n" not in tree().commands["db"].commands["backup"].short_help


def test_the_first_help_screen_is_short_and_names_the_way_to_the_rest(machine):
    first = machine.run("--help").out
    lines = first.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert "threadline help --all" in first and "setup" in first and "blame" not in first
    assert set(EVERYDAY) <= set(tree().commands)
    everything = machine.run("help", "--all").out
    assert set(tree().commands) <= set(re.findall(r"(?m)^│ ([\w-]+)", everything))
    assert "--no-daemon" in everything and machine.run("--help", "--all").out == everything
    assert "'blame'" in machine.run("blme", status=2).err
