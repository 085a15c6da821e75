"""Codex"""

import re
from contextlib import suppress
from pathlib import Path

from gateway_cli.integrations.declaration import HOOK_SECONDS, Agent, Capabilities, Read, Setup, shared_skills
from gateway_cli.integrations.editors import jsonc, toml_server
from gateway_cli.integrations.editors.entry import Unexpected
from gateway_cli.integrations.editors.hooks import JsonHooks, grouped
from gateway_cli.integrations.editors.toml_server import TomlServer
from gateway_cli.integrations.program import Program
from threadline.locations import Places

_TRUST = "Start `codex` and trust threadline's hooks when it asks you to review them. Until then it skips them."
# Codex allows a SessionEnd hook no more.
_END_SECONDS = 3


def _home(places: Places) -> Path:
    return places.moved("CODEX_HOME", ".codex")


def _setup(places: Places, program: Program) -> Setup:
    config = _home(places) / "config.toml"
    hooks = JsonHooks(
        _home(places) / "hooks.json",
        [
            *grouped(program, "codex", {"SessionStart": "start", "PreCompact": "compact"}, timeout=HOOK_SECONDS),
            *grouped(program, "codex", {"SessionEnd": "end"}, timeout=_END_SECONDS),
        ],
    )

    def steps(read: Read) -> list[str]:
        """Only Codex can tell whether a recorded hash still holds, so this sees only trust that was never given."""
        trusted = _trusted(read(config))
        places_of_ours = [_trust_suffix(address) for address in hooks.addresses(read(hooks.path))]
        return [] if all(any(key.endswith(place) for key in trusted) for place in places_of_ours) else [_TRUST]

    def after_removal(read: Read) -> list[str]:
        text = read(hooks.path)
        moves_others = any(at[2] != len(jsonc.get(text, at[:2])) - 1 for at in hooks.addresses(text))
        return ["Hooks that stood after threadline's have moved up. Start `codex` and trust them again."] * moves_others

    return Setup(
        skills=_home(places) / "skills",
        other_skills=[shared_skills(places)],
        mcp=TomlServer(config, program),
        hooks=hooks,
        steps=steps,
        after_hooks_change=_TRUST,
        after_hooks_removal=after_removal,
    )


def _trusted(config: str) -> list[str]:
    with suppress(Unexpected, KeyError, TypeError, AttributeError):
        return [key for key, state in toml_server.load(config)["hooks"]["state"].items() if "trusted_hash" in state]
    return []


def _trust_suffix(address: jsonc.Address) -> str:
    _, event, group, _, handler = address
    return f"hooks.json:{re.sub('(?<=[a-z])(?=[A-Z])', '_', str(event)).lower()}:{group}:{handler}"


AGENT = Agent(
    "codex",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities(
        "With the first prompt",
        "Yes",
        "Yes, but it may come late",
        "Hooks must be trusted. About 10,000 bytes of context",
    ),
    proven="0.177.3",
)
