"""Finds the history that an agent will soon delete."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from threadline import locations

_DEFAULT_DAYS = 30
WARNING_DAYS = 7


class _Policy(NamedTuple):
    sessions: str
    setting: str
    """Finds the number of days in settings.json, which may have comments."""


_POLICIES = {
    "claude": _Policy("projects/*/*.jsonl", r'"cleanupPeriodDays"\s*:\s*(\d+)'),
    "gemini": _Policy("tmp/*/chats/session-*.json*", r'"maxAge"\s*:\s*"(\d+)d"'),
}
AGENTS = tuple(_POLICIES)


def expiring(agent: str) -> dict[str, int]:
    """The size of each session file that is within a week of the agent's limit, or past it."""
    policy, found = _POLICIES[agent], {}
    for root in locations.ROOTS[agent](locations.here()):
        before = time.time() - (_days(root, policy) - WARNING_DAYS) * 86_400
        for file in root.glob(policy.sessions):
            with suppress(OSError):
                if (info := file.stat()).st_mtime < before and str(file).isprintable():
                    found[str(file)] = info.st_size
    return found


def _days(root: Path, policy: _Policy) -> int:
    with suppress(OSError):
        if named := re.search(
            policy.setting, (root / "settings.json").read_text("utf-8", "replace")
        ):
            return int(named[1])
    return _DEFAULT_DAYS
