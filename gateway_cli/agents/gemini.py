"""Gemini CLI"""

from pathlib import Path

from gateway_cli.install.declaration import HOOK_SECONDS, Agent, Capabilities, Read, Setup
from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import NAME
from gateway_cli.install.editors.hooks import Hook, JsonHooks
from gateway_cli.install.editors.servers import JsonServer
from gateway_cli.install.program import Program
from threadline.locations import Places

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


def _user_home(places: Places) -> Path:
    return places.moved("GEMINI_CLI_HOME", "")


def _setup(places: Places, program: Program) -> Setup:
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
        is_off = isinstance(switches, dict) and switches.get("enabled") is False
        return [f"No hook runs until you set `hooksConfig.enabled` to true in {settings}."] * is_off

    return Setup(
        skills=_user_home(places) / ".gemini/skills",
        other_skills=[_user_home(places) / ".agents/skills"],
        mcp=JsonServer(settings, program),
        hooks=JsonHooks(settings, hooks),
        steps=steps,
    )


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
)
