"""Reads a hook's command line, without typer."""

import os
from collections.abc import Callable
from typing import NamedTuple

from gateway_cli.services.caller import Caller

Say = Callable[[str], None]
"""Takes what the hook will print. A later call replaces an earlier one."""
_TRUE = ("1", "true", "t", "yes", "y", "on")


class Invocation(NamedTuple):
    caller: Caller
    agent: str
    event: str
    test: bool


def parse(arguments: list[str]) -> Invocation | None:
    """Read `threadline hook`, and return None for any other command line.

    What it does not know is ignored: exit status 2 would block an agent.
    """
    home = None
    no_daemon = os.environ.get("THREADLINE_NO_DAEMON", "").lower() in _TRUE
    words = iter(arguments)
    for word in words:
        if word == "hook":
            rest = list(words)
            agent, event, *_ = *(one for one in rest if not one.startswith("-")), "", ""
            wants_help = "--help" in rest or "-h" in rest
            return (
                None
                if wants_help
                else Invocation(Caller(home, no_daemon, raw=False), agent, event, "--test" in rest)
            )
        if word.partition("=")[0] == "--home":
            home = word.partition("=")[2] or next(words, None)
        elif word == "--no-daemon":
            no_daemon = True
        else:
            return None
    return None
