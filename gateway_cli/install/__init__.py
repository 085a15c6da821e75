"""threadline's entries in agents' settings.

Every command imports this module, so the rest is imported when used.
"""

from typing import TYPE_CHECKING, NamedTuple

from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.locations import here
from threadline.system import agent_modules

if TYPE_CHECKING:
    from gateway_cli.install.declaration import Agent

_AGENTS = "gateway_cli.agents"


class Declared(NamedTuple):
    """What an agent's settings hold of threadline.

    `skill`, `mcp` and `hooks` are each installed, outdated, absent, unsupported or unreadable.
    """

    agent: str
    detected: bool
    skill: str
    mcp: str
    hooks: str
    hooks_changed_at: int | None
    problems: list[str]
    steps: list[str]


def find(name: str) -> "Agent | None":
    """How threadline is installed in this agent, if it can be. No other agent is imported."""
    found: Agent | None = agent_modules.member(_AGENTS, name, "AGENT")
    return found


def names() -> list[str]:
    """The agents that threadline can be installed in, in the order of installing."""
    found = [one for name in agent_modules.names(_AGENTS) if (one := find(name))]
    return [one.name for one in sorted(found, key=lambda one: one.rank)]


def agent(name: str) -> "Agent":
    if found := find(name):
        return found
    raise usage(
        f"threadline cannot be installed in {name!r}.",
        f"Choose from: {', '.join(sorted(names()))}.",
    )


def chosen(typed: list[str] | None) -> list[str]:
    """The agents that were named, or else those on this machine."""
    if not typed:
        places = here()
        return [name for name in names() if agent(name).is_detected(places)]
    named = {agent(name.strip().lower()).name for value in typed for name in value.split(",")}
    return [name for name in names() if name in named]


def declared(name: str, data: DataDir) -> Declared:
    """What an agent's settings hold. Writes nothing."""
    from gateway_cli.install import inspection

    return inspection.declared(agent(name), data)


def any_hooks(data: DataDir) -> bool:
    """Whether some agent has hooks that feed this data directory."""
    from gateway_cli.install import inspection

    return inspection.any_hooks(map(agent, names()), data)
