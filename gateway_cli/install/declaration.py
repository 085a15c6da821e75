"""What an agent's module declares."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from threadline import agents
from threadline.places import Places

if TYPE_CHECKING:
    from gateway_cli.install.editors.entry import Entry
    from gateway_cli.install.program import Program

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
    mcp: "Entry"
    hooks: "Entry | None"
    other_skills: Sequence[Path] = ()
    """Further folders that the agent takes skills from."""
    steps: Callable[[Read], list[str]] = lambda read: []
    """What keeps installed hooks from running, given a way to read settings."""
    after_hooks_change: str = ""
    after_hooks_removal: Callable[[Read], list[str]] = lambda read: []
    """Given the settings as they were before."""
    misplaced_hooks: "Entry | None" = None
    """The same hooks in another file that the agent reads. `install` moves them out of it."""


def hook_specific_output(event: str) -> Callable[[str], object]:
    """The `shape` of Claude Code's hook output, which many agents have copied."""
    return lambda text: {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}


class Dialect(NamedTuple):
    """What an agent sends to a hook, and what it takes back."""

    shape: Callable[[str], object] = hook_specific_output("SessionStart")
    """The context as the agent wants it on stdout: JSON, or the text itself."""
    speaks_at: str = "start"
    """The event that delivers context: "turn" if the agent mishandles it at a session's start."""
    transient: bool = False
    """The agent does not store the context, so a resumed session needs it again."""
    borrows: bool = False
    """It also runs the hooks in other agents' settings."""
    borrower: Callable[[dict[str, Any], str], str] = lambda sent, session: ""
    """Given the input and the session's id, the other agent that is running this one's hook."""
    project_variable: str = ""
    """The variable that names the project, if hooks run in another folder."""


class Agent(NamedTuple):
    """How threadline is installed in an agent."""

    name: str
    signs: Callable[[Places], Sequence[Path]]
    """Paths that exist once the agent has been used."""
    setup: "Callable[[Places, Program], Setup]"
    capabilities: Capabilities
    proven: str
    """The version of the real program that this was run against."""
    dialect: Dialect = Dialect()
    rank: int = agents.LAST
    """The order of installing. An agent comes after those whose skill folders it also reads."""

    def is_detected(self, places: Places) -> bool:
        """Whether the agent has been used on this machine, or is on PATH."""
        import shutil

        # Path.exists raises on a folder that may not be entered.
        if any(map(os.path.exists, self.signs(places))):
            return True
        program = agents.program(self.name)
        return bool(program and shutil.which(program))


def unless_all_disabled(settings: Path) -> Callable[[Read], list[str]]:
    """The `steps` of an agent that has Claude Code's switch for every hook."""

    def steps(read: Read) -> list[str]:
        from gateway_cli.install.editors import jsonc

        if jsonc.get(read(settings), ("disableAllHooks",)) is True:
            return [f"No hook runs until you take `disableAllHooks` out of {settings}."]
        return []

    return steps


def shared_skills(places: Places) -> Path:
    """The skills folder that many agents read besides their own.

    A copy of ours in it would be listed twice.
    """
    return places.home / ".agents/skills"
