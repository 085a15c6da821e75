"""Grok"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Dialect,
    Setup,
    hook_specific_output,
)
from threadline.places import Places
from threadline.system import agent_settings

if TYPE_CHECKING:
    from gateway_cli.install.program import Program

_EVENTS = {
    "SessionStart": "start",
    "PostToolUse": "turn",
    "PreCompact": "compact",
    "SessionEnd": "end",
}


def _home(places: Places) -> Path:
    return places.moved("GROK_HOME", ".grok")


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors.hooks import JsonHooks, grouped
    from gateway_cli.install.editors.toml_server import TomlServer

    return Setup(
        skills=_home(places) / "skills",
        other_skills=[places.home / ".claude/skills", places.home / ".cursor/skills"],
        mcp=TomlServer(_home(places) / "config.toml", program),
        hooks=JsonHooks(
            _home(places) / "hooks/threadline.json",
            grouped(program, "grok", _EVENTS, timeout=HOOK_SECONDS),
        ),
    )


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """The default model, and the folder of a project whose path is too long to be its name."""
    models = agent_settings.table(agent_settings.read(folder / "config.toml"), "models")
    found = {"model": agent_settings.text(models, "default")}
    for marker in folder.glob("sessions/*/.cwd"):
        with suppress(OSError):
            if marker.read_text("utf-8", "replace") == cwd:
                found["project_folder"] = marker.parent.name
    return found


AGENT = Agent(
    "grok",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities(
        "After the first tool call",
        "Yes",
        "Yes",
        "Ignores a session-start hook's output. Also runs Claude Code's and Cursor's hooks",
    ),
    proven="1.0.41",
    dialect=Dialect(hook_specific_output("PostToolUse"), speaks_at="turn", borrows=True),
    rank=40,
)
