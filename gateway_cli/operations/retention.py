"""Finds the history that an agent will soon delete."""

import time
from contextlib import suppress
from pathlib import Path

from threadline import agents, locations
from threadline.system import agent_settings

WARNING_DAYS = 7


def deleting_agents() -> list[str]:
    """The agents that delete their own sessions after a time."""
    return [agent.name for agent in agents.every() if agent.retention]


def expiring(agent: str) -> dict[str, int]:
    """The size of each session file that is within a week of the agent's limit, or past it."""
    policy = agents.get(agent).retention
    if not policy:
        return {}
    found = {}
    for root in locations.roots_here(agent):
        before = time.time() - (_days(root, policy) - WARNING_DAYS) * 86_400
        for file in root.glob(policy.sessions):
            with suppress(OSError):
                if (info := file.stat()).st_mtime < before and str(file).isprintable():
                    found[str(file)] = info.st_size
    return found


def _days(root: Path, policy: agents.Retention) -> int:
    setting = agent_settings.find(root / "settings.json", policy.setting)
    days = str(setting).removesuffix(policy.unit).partition(".")[0]
    return int(days) if days.isdecimal() else policy.default_days
