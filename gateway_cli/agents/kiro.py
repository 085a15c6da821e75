"""Kiro"""

from pathlib import Path
from typing import TYPE_CHECKING

from gateway_cli.install.declaration import HOOK_SECONDS, Agent, Capabilities, Dialect, Setup
from threadline.places import Places

if TYPE_CHECKING:
    from gateway_cli.install.program import Program

_EVENTS = {"SessionStart": "start", "Stop": "end"}


def _home(places: Places) -> Path:
    return places.moved("KIRO_HOME", ".kiro")


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors.entry import NAME
    from gateway_cli.install.editors.hooks import Hook, JsonHooks
    from gateway_cli.install.editors.servers import JsonServer

    hooks = []
    for name, event in _EVENTS.items():
        action = {"type": "command", "command": program.shell("hook", "kiro", event)}
        hooks.append(
            Hook(
                ("hooks",),
                {
                    "name": f"{NAME}-{event}",
                    "trigger": name,
                    "action": action,
                    "timeout": HOOK_SECONDS,
                },
            )
        )
    return Setup(
        skills=_home(places) / "skills",
        mcp=JsonServer(_home(places) / "settings/mcp.json", program),
        hooks=JsonHooks(_home(places) / "hooks/threadline.json", hooks, version="v1"),
    )


AGENT = Agent(
    "kiro",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities(
        "At session start", "", "After each turn", "Custom agents do not inherit the MCP server"
    ),
    proven="",
    dialect=Dialect(str),
    rank=60,
)
