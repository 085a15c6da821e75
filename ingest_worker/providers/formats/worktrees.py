"""For agents that record each turn's folder, and may take a session into a worktree and back."""

import re

from ingest_worker.provider_kit.session_log import SessionLog

_IN_A_WORKTREE = re.compile(r"worktrees?[/\\]", re.IGNORECASE)


def work_in(log: SessionLog, folder: str) -> None:
    """Record the session's folder, which may be a worktree.

    A session that is only resumed from somewhere else still belongs to its first folder.
    """
    facts = log.facts
    has_left = folder and facts.cwd and folder != facts.cwd and not log.inherited
    if has_left and (_IN_A_WORKTREE.search(folder) or _IN_A_WORKTREE.search(facts.cwd)):
        move_to(log, folder)
    log.work_in(folder)


def move_to(log: SessionLog, folder: str) -> None:
    if folder:
        log.facts.cwd, log.facts.moved = folder, True
        log.work_in(folder)
