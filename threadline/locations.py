"""What this process's environment says of the agents, and which providers it has."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from threadline import agents
from threadline.errors import usage
from threadline.places import SYSTEM_VARIABLES, Places

# Stands for a provider where remembered imports are listed or scanned.
IMPORTS = "import"
_PLUGIN_GROUP = "threadline.providers"


def variables() -> list[str]:
    """The variables that a client sends to the worker. The rest may hold secrets."""
    return [*SYSTEM_VARIABLES, *(name for agent in agents.every() for name in agent.variables)]


def client_environment() -> dict[str, str]:
    """This process's home and agent-home variables, made absolute."""
    return _environment(agents.every())


def here() -> Places:
    """The folders of this process's own environment."""
    return Places(client_environment())


def roots_here(name: str) -> list[Path]:
    """Where one agent keeps its history, by this process's environment."""
    return agents.roots(name, Places(_environment([agents.get(name)])))


def _environment(wanted: Iterable[agents.Agent]) -> dict[str, str]:
    environment = {"HOME": str(Path.home()), **_paths_in(SYSTEM_VARIABLES)}
    for agent in wanted:
        paths = _paths_in(agent.variables, agent.relative_variables)
        if not paths and agent.implied_variables:
            paths = agent.implied_variables()
        environment.update(paths)
    return environment


def _paths_in(names: Iterable[str], relative: Sequence[str] = ()) -> dict[str, str]:
    paths = {}
    for name in names:
        if value := os.environ.get(name):
            path = Path(os.path.expanduser(value))  # noqa: PTH111 (pathlib raises on an unknown user)
            paths[name] = str(path if name in relative else path.absolute())
    return paths


def enclosing_sessions() -> dict[str, str]:
    """The native id of each agent's session that this process runs inside, the likeliest first."""
    ranked = sorted(agents.every(), key=lambda agent: agent.session_rank)
    return {
        agent.name: session
        for agent in ranked
        if agent.session_variable and (session := os.environ.get(agent.session_variable))
    }


def asking_sessions() -> list[str]:
    """The agent sessions that this process runs inside, as the agents tell their shell commands."""
    return list(enclosing_sessions().values())


def plugins() -> dict[str, str]:
    """The providers that other packages add, each with its `module:Class`. Finding them is slow."""
    from importlib.metadata import entry_points

    named = {point.name: point.value for point in entry_points(group=_PLUGIN_GROUP)}
    return {
        name: named[name]
        for name in sorted(named)
        if not agents.is_built_in(name) and re.fullmatch(r"[a-z0-9_-]+", name)
    }


def check_providers(names: Iterable[str], others: Sequence[str] = ()) -> None:
    """Refuse a name that no provider has.

    `others` are also accepted: an archive keeps the sessions of a plugin that was removed.
    """
    for name in names:
        if not agents.is_built_in(name) and name not in others and name not in plugins():
            choices = ", ".join(sorted({*agents.names(), *others, *plugins()}))
            raise usage(f"There is no provider named {name!r}.", f"Choose from: {choices}.")
