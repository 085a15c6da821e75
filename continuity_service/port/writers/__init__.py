"""One module for each agent that a session can be written for. Each has a `TARGET`."""

from continuity_service.port.target import Target
from threadline import agents
from threadline.errors import usage
from threadline.system import agent_modules


def find(agent: str) -> Target | None:
    found: Target | None = agent_modules.member(__name__, agent, "TARGET")
    return found


def target(agent: str) -> Target:
    """The agent's writer, or an error that names the agents that have one."""
    if found := find(agent):
        return found
    fix = (
        f"Give --to one of: {', '.join(agents.port_targets())}."
        " `threadline handoff --to` reaches the other agents."
    )
    raise usage(f"threadline cannot write a session for {agent!r}.", fix)
