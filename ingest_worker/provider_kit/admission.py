"""Keeps the sessions of excluded projects out. A parser asks before it lets go of each batch."""

import re
from collections.abc import Iterable, Mapping

from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.sources import Source, SourceFile
from ingest_worker.provider_kit.stored import OWN_SESSION, Stored
from threadline.config.exclusion import Exclusion
from threadline.model import Relation
from threadline.system.git_repository import LONGEST_PATH


class NotAdmitted(Exception):
    """Nothing more of this source may be stored."""


class Excluded(NotAdmitted):
    def __init__(self, folder: str, worked_in: str = "") -> None:
        """Records which excluded folder the session belongs to.

        `folder` is as the settings know it. `worked_in` may be a worktree, a clone or a link.
        """
        super().__init__(folder)
        self.folder, self.worked_in = folder, worked_in


class Postponed(NotAdmitted):
    """Puts off a read until another has ended.

    The session is a sub-agent whose parent has not been read, and may turn out to be excluded.
    """


class Admission:
    def __init__(
        self,
        patterns: tuple[str, ...],
        archive: Stored,
        source_id: int,
        delegator: str,
        may_wait: bool,
    ) -> None:
        self._exclusion = Exclusion(patterns)
        self._archive, self._source_id, self._may_wait = archive, source_id, may_wait
        self._delegator = delegator
        self._admitted_places: set[tuple[str, str]] = set()
        self._admitted_sessions: set[str] = set()

    def check(self, logs: Mapping[str, SessionLog]) -> None:
        if not self._exclusion.patterns:
            return
        for log in logs.values():
            facts = log.facts
            self._check_place(facts.cwd, facts.remote)
            for folder in log.visited:
                self._check_place(folder)
            if facts.relation == Relation.SUBAGENT and facts.parent and facts.parent not in logs:
                self._check_session(facts.parent, self._may_wait)
        # Another of the session's files may say where it worked, or may have been kept out before
        # it was moved.
        self._check_session(OWN_SESSION, may_wait=False)
        if self._delegator:
            self._check_session(self._delegator, self._may_wait)

    def check_unread(self, blocks: Iterable[bytes]) -> None:
        """Refuse an unparsed file that mentions an excluded folder.

        Nothing says where a session that cannot be parsed worked, so any mention of an excluded
        folder counts.
        """
        if not (mentions := self._exclusion.mentions()):
            return
        before = b""
        for block in blocks:
            window = before + block
            for mention, folder in mentions.items():
                if mention.search(window):
                    raise Excluded(folder)
            before = window[-LONGEST_PATH:]

    def _check_session(self, native_id: str, may_wait: bool) -> None:
        if native_id in self._admitted_sessions:
            return
        known = self._archive.whereabouts(self._source_id, native_id)
        for folder, remote in known.places:
            self._check_place(folder, remote)
        if known.is_awaited and may_wait:
            raise Postponed
        self._admitted_sessions.add(native_id)

    def _check_place(self, folder: str, remote: str = "") -> None:
        if (folder, remote) in self._admitted_places:
            return
        if excluded := self._exclusion.match(folder, remote):
            raise Excluded(excluded, folder)
        self._admitted_places.add((folder, remote))


def find_delegators(
    listing: Listing, sources: list[Source], child_pattern: re.Pattern[bytes] | None
) -> None:
    """Tell each sub-agent of its parent before either is read, since an excluded parent is never
    read to its end.
    """
    if child_pattern is None:
        return

    def children(file: SourceFile, data: bytes) -> set[str]:
        return {child.decode() for child in child_pattern.findall(data)}

    parents: dict[str, str] = {}
    for source in sources:
        main = source.files[0]
        paths = [main.path]
        if main.in_database:
            paths.append(f"{main.path}-wal")
        for path in paths:
            for child in (listing.derived(path, children) or set()) - {source.native_id}:
                parents[child] = source.native_id
    for source in sources:
        source.delegator = parents.get(source.native_id, "")
