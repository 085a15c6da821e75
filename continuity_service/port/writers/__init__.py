"""One module for each agent that a session can be written for. Each has a `TARGET`."""

from importlib import import_module

from continuity_service.port.target import Target
from threadline.agents import PORT_TARGETS
from threadline.errors import usage


def target(agent: str) -> Target:
    if agent not in PORT_TARGETS:
        fix = (
            f"Give --to one of: {', '.join(PORT_TARGETS)}."
            " `threadline handoff --to` reaches the other agents."
        )
        raise usage(f"threadline cannot write a session for {agent!r}.", fix)
    found: Target = import_module(f"{__name__}.{agent}{'_' * (agent == 'continue')}").TARGET
    return found
