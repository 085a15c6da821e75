"""What the database and the transcripts word alike."""

import re

from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import wrappers

_OUTCOME = re.compile(
    r"(?:failed with exit code:|exited with code) (-?\d{1,10})\b|completed successfully"
)
CHILD = re.compile(r'conversationId\\?"?\s*[:=]\s*\\?"?([\w-]{8,})')


def project_folder(address: str) -> str:
    """The project that a conversation belongs to.

    The CLI works in a scratch folder of its own when it has no project.
    """
    folder = wrappers.local_path(address)
    return "" if re.search(r"antigravity(?:-\w+)?[/\\]scratch[/\\]?$", folder) else folder


def exit_code_in(report: str) -> int | None:
    """A command's exit code. From the words before a command's output, which could say anything."""
    found = _OUTCOME.search(re.split(r"Output:|Stdout:", report[:1000], maxsplit=1)[0])
    return int(found[1] or 0) if found else None


def name_children(log: SessionLog, call_id: str, result: str) -> None:
    for child in CHILD.findall(result):
        log.delegated(child, call_id)
