"""Qwen Code"""

from pathlib import Path
from typing import TYPE_CHECKING

from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Dialect,
    Setup,
    shared_skills,
    unless_all_disabled,
)
from threadline.places import Places

if TYPE_CHECKING:
    from gateway_cli.install.program import Program

_EVENTS = {"SessionStart": "start", "PreCompact": "compact", "SessionEnd": "end"}


def _home(places: Places) -> Path:
    return places.moved("QWEN_HOME", ".qwen")


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors.hooks import JsonHooks, grouped
    from gateway_cli.install.editors.servers import JsonServer

    settings = _home(places) / "settings.json"
    return Setup(
        skills=_home(places) / "skills",
        other_skills=[shared_skills(places)],
        mcp=JsonServer(settings, program),
        # Older versions count in milliseconds, and newer ones still do from 1000 up.
        hooks=JsonHooks(settings, grouped(program, "qwen", _EVENTS, timeout=HOOK_SECONDS * 1000)),
        steps=unless_all_disabled(settings),
    )


AGENT = Agent(
    "qwen",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities("At session start", "Yes", "Yes", ""),
    proven="0.24.4",
    dialect=Dialect(transient=True),
    rank=100,
)
