"""ZCode"""

from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Read,
    Setup,
    shared_skills,
)
from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.hooks import Hook, JsonHooks
from gateway_cli.install.editors.servers import JsonServer
from gateway_cli.install.program import Program
from threadline.places import Places

_EVENTS = {"SessionStart": "start", "Stop": "end"}
_ENABLED = ("hooks", "enabled")


class _SwitchedHooks(JsonHooks):
    """ZCode's hooks, with the switch that turns them on.

    One switch governs every hook.

    It is set only when that starts nobody else's and overrules no choice.
    """

    def added(self, text: str) -> str:
        text = super().added(text)
        if jsonc.get(text, _ENABLED) is None and not _has_hooks(super().removed(text, "")):
            return jsonc.put(text, _ENABLED, True)
        return text

    def removed(self, text: str, original: str) -> str:
        rest = super().removed(text, original)
        we_enabled = (
            rest != text
            and jsonc.get(rest, _ENABLED) is True
            and jsonc.get(original, _ENABLED) is None
        )
        if we_enabled and not _has_hooks(rest):
            return jsonc.prune(jsonc.delete(rest, _ENABLED), ("hooks",), original)
        return rest


def _has_hooks(text: str) -> bool:
    return any((jsonc.get(text, ("hooks", "events"), dict) or {}).values())


def _setup(places: Places, program: Program) -> Setup:
    config = places.home / ".zcode/cli/config.json"
    hooks = []
    for name, event in _EVENTS.items():
        command, *arguments = program.words("hook", "zcode", event)
        handler = {
            "type": "process",
            "command": command,
            "args": arguments,
            "timeoutMs": HOOK_SECONDS * 1000,
        }
        hooks.append(Hook(("hooks", "events", name), handler, {}))

    def steps(read: Read) -> list[str]:
        if jsonc.get(read(config), _ENABLED) is True:
            return []
        return [f"Set `hooks.enabled` to true in {config}. That also starts any other hooks in it."]

    return Setup(
        skills=places.home / ".zcode/skills",
        other_skills=[shared_skills(places)],
        mcp=JsonServer(config, program, at=("mcp", "servers")),
        hooks=_SwitchedHooks(config, hooks),
        steps=steps,
    )


AGENT = Agent(
    "zcode",
    signs=lambda places: [places.home / ".zcode"],
    setup=_setup,
    capabilities=Capabilities(
        "At session start", "Afterwards only", "After each turn", "Needs `hooks.enabled`"
    ),
    proven="",
    rank=50,
)
