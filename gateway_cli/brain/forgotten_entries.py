"""Takes out of a brain what came from forgotten sessions."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from gateway_cli.brain.brain_files import BrainFolder
from gateway_cli.services.connection import Connection
from threadline import markers
from threadline.v1.search_pb2 import ListSessionsRequest, ListSessionsResponse
from threadline.v1.work_pb2 import Place

_PAGE = 500
_COMPARED = 30


def clean_brain(connection: Connection, brain: BrainFolder, place: Place) -> str:
    """Take out what came from any session that was ever forgotten.

    Returns a note on what may remain.
    """
    forgotten = [
        one
        for page in look_up(connection, sorted(brain.session_ids()))
        for one in page.forgotten_ids
    ]
    if not forgotten:
        return ""
    # First, so that a kill in between leaves the brain to show that there is more to do.
    _remove_handoffs_quoting(connection.data.handoffs, brain.quotations(forgotten))
    return brain.forget(connection, place, forgotten)


def look_up(connection: Connection, sessions: Sequence[str]) -> Iterator[ListSessionsResponse]:
    for start in range(0, len(sessions), _PAGE):
        request = ListSessionsRequest(
            ids=sessions[start : start + _PAGE], subagents=True, limit=_PAGE
        )
        yield connection.search(announce=False).ListSessions(request)


def _remove_handoffs_quoting(folder: Path, texts: Sequence[str]) -> None:
    """The handoff of another session may hold a brain's entries, shortened and with marks added."""
    openings = [_letters(text)[:_COMPARED] for text in texts]
    for file in folder.glob(f"*/{markers.HANDOFF_FILE}"):
        quoted = [
            _letters(line)
            for line in file.read_text("utf-8", "replace").splitlines()
            if "Brain, " in line
        ]
        if any(opening in line for line in quoted for opening in openings if opening):
            shutil.rmtree(file.parent)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text))
