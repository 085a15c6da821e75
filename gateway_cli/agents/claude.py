"""Claude Code"""

from pathlib import Path

from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Setup,
    unless_all_disabled,
)
from gateway_cli.install.editors.hooks import JsonHooks, grouped
from gateway_cli.install.editors.servers import JsonServer
from gateway_cli.install.program import Program
from threadline.locations import Places

_EVENTS = {"SessionStart": "start", "PreCompact": "compact", "SessionEnd": "end"}


def _home(places: Places) -> Path:
    return places.moved("CLAUDE_CONFIG_DIR", ".claude")


def _setup(places: Places, program: Program) -> Setup:
    settings = _home(places) / "settings.json"
    return Setup(
        skills=_home(places) / "skills",
        mcp=JsonServer(
            places.moved("CLAUDE_CONFIG_DIR", "") / ".claude.json", program, type="stdio"
        ),
        hooks=JsonHooks(settings, grouped(program, "claude", _EVENTS, timeout=HOOK_SECONDS)),
        steps=unless_all_disabled(settings),
    )


AGENT = Agent(
    "claude",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities("At session start", "Yes", "Yes", "10,000 characters of context"),
    proven="2.1.358",
)
