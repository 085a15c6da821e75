"""A title for a session whose agent gave it none: its first request that says something, as plain
text.
"""

import re
import sqlite3

from threadline.redaction import find_secrets
from threadline.store.bodies import BodyReader, unpack_body

_MESSAGES_TRIED = 8
_READ = 8000
_LINK = re.compile(r"!?\[([^\[\]\n]{0,300})\]\((?:[^()\n]|\([^()\n]*\)){1,2000}\)")
_ATTACHMENT = re.compile(
    r"\[(?:Image|Pasted text|Pasted content)(?:(?: #?\d+|: )[^\]\n]{0,200})?\]", re.IGNORECASE
)
_LINE_MARKS = re.compile(
    r"^[ \t]*(?:#{1,6}[ \t]+|>[ \t]?|[-*+][ \t]+(?:\[[ xX]\][ \t]+)?|```.*|[-=*_]{3,}[ \t]*$)", re.M
)
_EMPHASIS = re.compile(r"\*\*(?=\S)([^*\n]{1,200})\*\*|`([^`\n]{1,200})`")
_TAG_LINE = re.compile(r"^[ \t]*</?[A-Za-z][\w-]*(?:[ \t][^<>\n]*)?>[ \t]*$", re.MULTILINE)
_IN_ONE_TAG = re.compile(r"<([A-Za-z][\w-]*)>(.*)</\1>", re.DOTALL)
_SECTION_NAME = re.compile(
    r"(?:context|background|overview|summary|goal|task|problem|(?:implementation )?plan):?", re.I
)
_HEADING = re.compile(r"#{1,3}[ \t]+(\S.*)")
# What a client writes before a plan that the person has approved.
_PLAN_LEAD = re.compile(r"\A(?:please )?implement (?:the following|this) plan:\s*", re.IGNORECASE)
_LABEL = re.compile(r"\A(?:implementation plan|plan|task)\s*[:：—–-]\s+", re.IGNORECASE)
_BARE_COMMAND = re.compile(r"[/$][\w:.-]*")
_FILLER = re.compile(
    r"\b(?:hi|hello|hey|good (?:morning|afternoon|evening)|claude|codex|please|thanks?|you|ok|okay"
    r"|yes|no|go|on|ahead"
    r"|continue|resume|proceed|test|let'?s|pick up|from|where (?:we|you) left off|there"
    r"|keep going|try again)\b"
    r"|你好|继续|繼續|こんにちは|続けて",
    re.IGNORECASE,
)


def from_opening(db: sqlite3.Connection, session: int) -> str:
    """Make a title from a session's first messages.

    What was asked in the session itself comes before what it inherited, and that before the agent's
    own words.
    """
    fallback, stored = "", BodyReader(db)
    for condition in (
        "kind = 'user' AND origin != 'injected' AND NOT inherited AND NOT abandoned",
        "kind = 'user' AND origin != 'injected'",
        "kind = 'assistant'",
        "kind = 'tool_call'",
    ):
        query = (
            f"SELECT id FROM events WHERE session = ? AND {condition} ORDER BY place, seq LIMIT ?"
        )
        for (event,) in db.execute(query, (session, _MESSAGES_TRIED)).fetchall():
            # This runs as the worker starts, so damage must not raise: nothing could repair it.
            packed = stored.readable(event)
            title = plain(unpack_body(packed).text) if packed else ""
            if says_something(title):
                return title
            fallback = fallback or title
        if fallback:
            break
    return fallback


def plain(message: str) -> str:
    """Reduce a text to what a title shows.

    Without Markdown. The title is masked later, so the marks and lines by which a secret is known
    must stay.
    """
    text = _PLAN_LEAD.sub("", message[:_READ].strip())
    if (
        text.startswith('"') and message.rstrip().endswith('"') and '"' not in text[1:-1]
    ):  # As a script passes it.
        text = text.removeprefix('"').removesuffix('"')
    heading = _HEADING.match(text)
    own = _LABEL.sub("", heading[1]) if heading else ""
    if heading and not _SECTION_NAME.fullmatch(own.strip()) and not find_secrets(heading[0]):
        text = own
    elif find_secrets(message[:_READ]):
        return _PLAN_LEAD.sub("", message.strip())
    elif heading:
        text = text[heading.end() :].strip() or own
    if wrapped := _IN_ONE_TAG.fullmatch(text):
        text = wrapped[2]
    text = _ATTACHMENT.sub("", _LINK.sub(r"\1", text))
    text = _LINE_MARKS.sub("", _TAG_LINE.sub("", text))
    return _EMPHASIS.sub(lambda marked: marked[1] or marked[2], text).strip()


def says_something(title: str) -> bool:
    """Whether a text is fit to be a title.

    A shell line, a command without arguments, a greeting and "continue" do not tell sessions apart.
    """
    if title.startswith("!") or _BARE_COMMAND.fullmatch(title):
        return False
    return sum(letter.isalnum() for letter in _FILLER.sub("", title[:200])) > 1
