"""What Kimi Code and kimi-cli have in common."""

import re

from ingest_worker.provider_kit.session_log import SessionLog
from threadline.model import Action

WIRE, STATE, ABOUT = "wire.jsonl", "state.json", "about.json"
MAIN = "main"
MIGRATED_PREFIX = "ses_"
_SPAWNED = re.compile(r"^agent_id: (\S+)$", re.MULTILINE)


def session_id(folder: str) -> str:
    """A session's native id. A migrated session keeps the id that it had in kimi-cli."""
    return folder.removeprefix(MIGRATED_PREFIX)


def agent_id(session: str, agent: str) -> str:
    """A sub-agent's native id. A sub-agent's name is unique only within its session."""
    return session if agent == MAIN else f"{agent}@{session}"


def link_spawned(log: SessionLog, session: str, call_id: str, result: str) -> None:
    if log.called(call_id)[1] == Action.DELEGATE:
        for agent in _SPAWNED.findall(result):
            log.delegated(agent_id(session, agent), call_id)
