"""GitHub Copilot CLI"""

from pathlib import Path
from typing import TYPE_CHECKING

from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Dialect,
    Setup,
    shared_skills,
)
from threadline.places import Places

if TYPE_CHECKING:
    from gateway_cli.install.program import Program

_EVENTS = {"sessionStart": "start", "preCompact": "compact", "sessionEnd": "end"}


def _home(places: Places) -> Path:
    return places.moved("COPILOT_HOME", ".copilot")


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors.hooks import Hook, JsonHooks
    from gateway_cli.install.editors.servers import JsonServer

    hooks = []
    for name, event in _EVENTS.items():
        handler = {
            "type": "command",
            "bash": program.shell("hook", "copilot", event),
            "timeoutSec": HOOK_SECONDS,
        }
        if program.platform == "win32":
            handler["powershell"] = program.shell("hook", "copilot", event, powershell=True)
        hooks.append(Hook(("hooks", name), handler))
    return Setup(
        skills=_home(places) / "skills",
        other_skills=[shared_skills(places)],
        mcp=JsonServer(_home(places) / "mcp-config.json", program, type="local", tools=["*"]),
        hooks=JsonHooks(_home(places) / "hooks/threadline.json", hooks, version=1),
    )


AGENT = Agent(
    "copilot",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities(
        "At session start", "Yes", "Yes", "The CLI only, not the editor's chat"
    ),
    proven="1.0.102",
    dialect=Dialect(lambda text: {"additionalContext": text}),
    rank=120,
)
