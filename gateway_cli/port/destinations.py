"""Where an agent's sessions go on this machine, and what its writer must know of this machine."""

from pathlib import Path

from threadline import agents, locations
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.system import agent_modules


def root(agent: str, data: DataDir, was: str = "") -> Path:
    """The folder that takes the agent's session.

    `was` is where the session used to be. It is taken only if the agent still lives there.
    """
    own = locations.roots_here(agent)
    configured = [path for name, path in settings.load(data.settings).roots if name == agent]
    if was:
        for one in (*own, *configured):
            if one.resolve() == Path(was).resolve():
                return one
        for one in own:
            if one.name == Path(was).name:
                return one
    return agents.get(agent).destination(own)


def facts(agent: str, folder: Path, cwd: str) -> dict[str, str]:
    """What the agent's writer must know of this machine."""
    find = agent_modules.member("gateway_cli.agents", agent, "port_facts")
    return find(folder, cwd) if find else {}
