"""Whether a session that was told of some work went on with it. Being started in the same folder proves nothing."""

import re
import sqlite3
from contextlib import suppress

from continuity_service.handoff.cues import SMALL_TALK, Cue
from continuity_service.handoff.record import Record
from continuity_service.handoff.sentences import terms
from continuity_service.threads import DORMANT_AFTER_MS, Threads
from continuity_service.work_db import writing
from threadline.clock import now

_GOES_ON = Cue(
    r"continue|go on|carry on|keep going|resume|proceed|pick (?:it |this |things )?(?:back )?up|take (?:it )?over"
    r"|where (?:were we|was i|we left off|did we stop)|what'?s next|finish (?:it|this|that|up)",
    r"继续|接着|接手|下一步|做到哪",
)
_OPENING_WORDS = 30
_PROMPTS_TO_SHOW_IT = 3
_SHARED_TERMS = 3
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt)$")


def settle(threads: Threads) -> None:
    query = "SELECT * FROM greeted WHERE state = 'provisional' AND at > ?"
    rows = {row["session"]: row for row in threads.db.execute(query, (now() - DORMANT_AFTER_MS,))}
    for session in threads.history.sessions(rows):
        row = rows[session.id]
        if session.event_count == row["events_seen"] or not session.prompt_count:
            continue
        told = threads.db.execute("SELECT session FROM handoffs WHERE id = ?", (row["handoff"],))
        earlier = threads.history.glance(threads.history.sessions(one[0] for one in told))
        goes_on = not session.handoff_id and _continues(threads.history.glance([session]), earlier, row["has_rival"])
        is_final = session.handoff_id or session.prompt_count > _PROMPTS_TO_SHOW_IT
        state = "continued" if goes_on else "unrelated" if is_final else "provisional"
        # Where the file is read-only, a later request does it.
        with suppress(sqlite3.OperationalError), writing(threads.db):
            values = (state, session.event_count, session.id)
            threads.db.execute("UPDATE greeted SET state = ?, events_seen = ? WHERE session = ?", values)
            if goes_on and row["thread"] and not threads.id_of(session.id):
                threads.attach(row["thread"], [session.id], ", having continued the work that it was told of")


def _continues(own: Record, earlier: Record, has_rival: bool) -> bool:
    """A later "continue" is about the session's own work, so only its opening counts."""
    for step in own.prompts[:_PROMPTS_TO_SHOW_IT]:
        said = step.moment.text.strip().lower()
        if _GOES_ON.search(said[:_OPENING_WORDS]) and not has_rival:
            return True
        if not SMALL_TALK.fullmatch(said):
            known = set().union(*(terms(one.moment.text) for one in earlier.prompts))
            if len(terms(said) & known) >= max(_SHARED_TERMS, len(terms(said)) * 2 / 3):
                return True
            break
    edited = _edited(own)
    return bool(edited) and 2 * len(edited & _edited(earlier)) >= len(edited)


def _edited(record: Record) -> set[str]:
    return {file.path for outline in record.outlines for file in outline.files if not _PROSE_FILE.search(file.path)}
