"""threadline's entries in agents' settings.

Every command imports this module, so the rest is imported when used.
"""

from typing import TYPE_CHECKING, NamedTuple

from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.locations import here

if TYPE_CHECKING:
    from gateway_cli.install.declaration import Agent

# Each is a module in agents/. An agent comes after those whose skill folders it also reads.
NAMES: tuple[str, ...] = (
    *("claude", "codex", "cursor", "grok", "zcode", "kiro", "antigravity", "dsh"),
    *("gemini", "qwen", "opencode", "copilot"),
)


class Declared(NamedTuple):
    """`skill`, `mcp` and `hooks` are each installed, outdated, absent, unsupported or
    unreadable.
    """

    agent: str
    detected: bool
    skill: str
    mcp: str
    hooks: str
    hooks_changed_at: int | None
    problems: list[str]
    steps: list[str]


def agent(name: str) -> "Agent":
    from importlib import import_module

    if name not in NAMES:
        raise usage(
            f"threadline cannot be installed in {name!r}.",
            f"Choose from: {', '.join(sorted(NAMES))}.",
        )
    found: Agent = import_module(f"gateway_cli.agents.{name}").AGENT
    return found


def chosen(typed: list[str] | None) -> list[str]:
    """The agents that were named, or else those on this machine."""
    if not typed:
        places = here()
        return [name for name in NAMES if agent(name).is_detected(places)]
    named = {agent(name.strip().lower()).name for value in typed for name in value.split(",")}
    return [name for name in NAMES if name in named]


def declared(name: str, data: DataDir) -> Declared:
    """What an agent's settings hold. Writes nothing."""
    from gateway_cli.install import inspection

    return inspection.declared(agent(name), data)


def any_hooks(data: DataDir) -> bool:
    """Whether some agent has hooks that feed this data directory."""
    from gateway_cli.install import inspection

    return inspection.any_hooks(map(agent, NAMES), data)
