"""Gemini CLI"""

import os
import re
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Dialect,
    Read,
    Setup,
    hook_specific_output,
)
from threadline.places import Places
from threadline.system import agent_settings

if TYPE_CHECKING:
    from gateway_cli.install.program import Program

# Context given at SessionStart can make a later resume drop the person's prompt, so BeforeAgent
# delivers it.
_EVENTS = {
    "SessionStart": "start",
    "BeforeAgent": "turn",
    "PreCompress": "compact",
    "SessionEnd": "end",
}
# PreCompress fires as "auto" on every turn, before Gemini has decided whether to compress.
_GROUPS = {"PreCompress": {"matcher": "manual"}}
_TREES = ("tmp", "history")


def _user_home(places: Places) -> Path:
    return places.moved("GEMINI_CLI_HOME", "")


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors import jsonc
    from gateway_cli.install.editors.entry import NAME
    from gateway_cli.install.editors.hooks import Hook, JsonHooks
    from gateway_cli.install.editors.servers import JsonServer

    settings = _user_home(places) / ".gemini/settings.json"
    hooks = []
    for name, event in _EVENTS.items():
        command = program.shell("hook", "gemini", event, powershell=True)
        handler = {
            "name": f"{NAME}-{event}",
            "type": "command",
            "command": command,
            "timeout": HOOK_SECONDS * 1000,
        }
        hooks.append(Hook(("hooks", name), handler, _GROUPS.get(name, {})))

    def steps(read: Read) -> list[str]:
        switches = jsonc.get(read(settings), ("hooksConfig",))
        if isinstance(switches, dict) and switches.get("enabled") is False:
            return [f"No hook runs until you set `hooksConfig.enabled` to true in {settings}."]
        return []

    return Setup(
        skills=_user_home(places) / ".gemini/skills",
        other_skills=[_user_home(places) / ".agents/skills"],
        mcp=JsonServer(settings, program),
        hooks=JsonHooks(settings, hooks),
        steps=steps,
    )


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """The folder in which Gemini looks for the project's chats.

    That is the registered one, else the one whose marker names the project, else a new name.
    """
    project = os.path.normcase(cwd)
    registered = _registered(folder)
    markers = [
        marker for tree in _TREES for marker in sorted(folder.glob(f"{tree}/*/.project_root"))
    ]
    owners = [(marker.parent.name, _owner(marker)) for marker in markers]
    taken = {name for name, owner in owners if owner != project}
    known = [registered.get(project, ""), *(name for name, _ in owners)]
    if own := next((name for name in known if name and name not in taken), ""):
        return {"project_folder": own}
    taken.update(registered.values())
    slug = "-".join(re.findall(r"[a-z0-9]+", Path(cwd).name.lower())) or "project"
    names = (f"{slug}-{number}" if number else slug for number in count())
    return {"project_folder": next(name for name in names if name not in taken)}


def _registered(folder: Path) -> dict[str, str]:
    projects = agent_settings.table(agent_settings.read(folder / "projects.json"), "projects")
    return {
        path: name
        for path, name in projects.items()
        if isinstance(name, str) and re.fullmatch(r"[a-z0-9-]+", name)
    }


def _owner(marker: Path) -> str:
    try:
        return os.path.normcase(marker.read_text("utf-8", "replace").strip())
    except OSError:
        return ""


AGENT = Agent(
    "gemini",
    # Antigravity keeps its files in .gemini too.
    signs=lambda places: [
        _user_home(places) / ".gemini" / name for name in ("settings.json", "tmp")
    ],
    setup=_setup,
    capabilities=Capabilities(
        "With the first prompt", "Only `/compress`", "Yes", "The hook runs on every prompt"
    ),
    proven="0.72.0",
    dialect=Dialect(hook_specific_output("BeforeAgent"), speaks_at="turn"),
    rank=90,
)
