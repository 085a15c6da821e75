"""Whether a session that was told of some work went on with it.

Being started in the same folder proves nothing.
"""

import re
import sqlite3
from contextlib import suppress

from continuity_service.handoff.record import Record
from continuity_service.history import updated
from continuity_service.threads.thread_store import DORMANT_AFTER_MS, Threads
from continuity_service.work_db import writing
from threadline.wording import is_small_talk, terms

# The words must be the request, and not its subject as in "the continue button" or "resume upload
# is broken".
_GOES_ON = re.compile(
    r"(?:^\W*|[.,;:!?—]\s+|\s-\s|\n|\b(?:ok|okay|yes|hi|hey|so|now|just|please|pls|let'?s|you|we"
    r"|(?:you|like) to) )"
    r"(?:continue|go on|carry on|keep going|resume|proceed|pick (?:it |this |things )?(?:back )?up"
    r"|take (?:it )?over"
    r"|finish (?:it|this|that|up))(?![a-z_(-])(?! (?!wh)(?:\w+ ){1,2}(?:is|are|does"
    r"|fails)(?:n'?t)?\b)"
    r"|\b(?:where (?:were we|was i|we left off|did we stop)|what'?s next)\b"
    r"|(?:^|\W|请|你|那|好的?|们|帮我|麻烦|现在)(?:(?:继续|接着|接手)(?!按钮)|下一步(?=\W|$"
    r"|呢|[是做干该]))|做到哪"
)
_OPENING_CHARACTERS = 30
_PROMPTS_TO_SHOW_IT = 3
_SHARED_TERMS = 3
_PROSE_FILE = re.compile(r"\.(?:md|rst|txt)$")


def settle(threads: Threads) -> None:
    # Only a write keeps what is found here, so age counts from the last greeting, and not from now.
    query = (
        "SELECT * FROM greeted WHERE state = 'provisional' AND at > (SELECT max(at)"
        " FROM greeted) - ?"
    )
    rows = {row["session"]: row for row in threads.db.execute(query, (DORMANT_AFTER_MS,))}
    for session in threads.history.sessions(rows):
        row = rows[session.id]
        if session.event_count == row["events_seen"] or not session.prompt_count:
            continue
        told = threads.db.execute("SELECT session FROM handoffs WHERE id = ?", (row["handoff"],))
        earlier = threads.history.glance(threads.history.sessions(one[0] for one in told))
        goes_on = not session.handoff_id and _continues(
            threads.history.glance([session]), earlier, row["has_rival"]
        )
        is_final = session.handoff_id or session.prompt_count > _PROMPTS_TO_SHOW_IT
        state = "provisional"
        if goes_on:
            state = "continued"
        elif is_final:
            state = "unrelated"
        # Where the file is read-only, a later request does it.
        with suppress(sqlite3.OperationalError), writing(threads.db):
            values = (state, session.event_count, session.id)
            threads.db.execute(
                "UPDATE greeted SET state = ?, events_seen = ? WHERE session = ?", values
            )
            if goes_on and row["thread"] and not threads.id_of(session.id):
                why = ", having continued the work that it was told of"
                threads.attach(row["thread"], [session.id], why, max(updated(session), row["at"]))


def _continues(own: Record, earlier: Record, has_rival: bool) -> bool:
    """Whether a session went on with the earlier work.

    A later "continue" is about the session's own work, so only its opening counts.
    """
    for step in own.prompts[:_PROMPTS_TO_SHOW_IT]:
        said = step.moment.text.strip().lower()
        cue = _GOES_ON.search(said[: 4 * _OPENING_CHARACTERS].replace("’", "'"))
        if cue and cue.end() <= _OPENING_CHARACTERS and not has_rival:
            return True
        if own.sessions[0].automated:
            return False  # A plugin that is shown the work quotes it, without going on with it.
        if not is_small_talk(said):
            known = set().union(*(terms(one.moment.text) for one in earlier.prompts))
            if len(terms(said) & known) >= max(_SHARED_TERMS, len(terms(said)) * 2 / 3):
                return True
            break
    edited = _edited(own)
    return bool(edited) and 2 * len(edited & _edited(earlier)) >= len(edited)


def _edited(record: Record) -> set[str]:
    return {
        file.path
        for outline in record.outlines
        for file in outline.files
        if not _PROSE_FILE.search(file.path)
    }
