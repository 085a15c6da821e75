"""The names of Codex's files."""

import re
from pathlib import Path

from msgspec import Struct

from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import SourceFile

FOLDERS = ("sessions", "archived_sessions")
NAME_ROW = "session_index.jsonl"
STATE_ROW = "threads.json"

_NAME = re.compile(
    r"(?P<plain>rollout-(?:(?P<time>\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?)-)?"
    r"(?P<thread>[^/\\_]+)(?:_(?P<revert>[^/\\]+))?\.jsonl?)(?P<zst>\.zst)?$"
)


class RolloutName(Struct, frozen=True, order=True, gc=False):
    """The parts of a rollout's file name.

    Sorts in the order in which a thread's files were written.
    """

    is_revert: bool
    time: str
    rollout: str
    thread: str
    plain: str
    compressed: bool

    @classmethod
    def of(cls, path: str) -> "RolloutName | None":
        if not (match := _NAME.match(path, max(path.rfind("/"), path.rfind("\\")) + 1)):
            return None
        plain, time, thread, revert, zst = match.groups("")
        return cls(bool(revert), time, revert or thread, thread, plain, bool(zst))


def find_rollout(root: Path, rollout: str, known_as: str) -> SourceFile | None:
    listing = Listing(root)
    found = sorted(
        (name.compressed, path)
        for folder in FOLDERS
        for path in listing.walk(root / folder)
        if rollout in path and (name := RolloutName.of(path)) and name.rollout == rollout
    )
    return listing.file(found[0][1], known_as, found[0][0]) if found else None
