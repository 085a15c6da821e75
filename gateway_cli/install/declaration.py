"""What an agent's module declares."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import Entry
from gateway_cli.install.program import Program
from threadline import agents
from threadline.locations import Places

HOOK_SECONDS = 5
Read = Callable[[Path], str]


class Capabilities(NamedTuple):
    """A row of the table in docs/integrations.md. Empty means that the agent has no such thing."""

    context: str
    compaction: str
    session_end: str
    limits: str


class Setup(NamedTuple):
    skills: Path
    mcp: Entry
    hooks: Entry | None
    other_skills: Sequence[Path] = ()
    """Further folders that the agent takes skills from."""
    steps: Callable[[Read], list[str]] = lambda read: []
    """What keeps installed hooks from running, given a way to read settings."""
    after_hooks_change: str = ""
    after_hooks_removal: Callable[[Read], list[str]] = lambda read: []
    """Given the settings as they were before."""
    misplaced_hooks: Entry | None = None
    """The same hooks in another file that the agent reads. `install` moves them out of it."""


class Agent(NamedTuple):
    name: str
    signs: Callable[[Places], Sequence[Path]]
    """Paths that exist once the agent has been used."""
    setup: Callable[[Places, Program], Setup]
    capabilities: Capabilities
    proven: str
    """The version of the real program that this was run against."""

    def is_detected(self, places: Places) -> bool:
        # Path.exists raises on a folder that may not be entered.
        used = any(map(os.path.exists, self.signs(places)))
        return used or shutil.which(agents.COMMANDS[self.name].program) is not None


def unless_all_disabled(settings: Path) -> Callable[[Read], list[str]]:
    """The `steps` of an agent that has Claude Code's switch for every hook."""
    step = f"No hook runs until you take `disableAllHooks` out of {settings}."
    return lambda read: [step] * (jsonc.get(read(settings), ("disableAllHooks",)) is True)


def shared_skills(places: Places) -> Path:
    """Many agents read this folder besides their own, so a copy of ours in it would be listed
    twice.
    """
    return places.home / ".agents/skills"
