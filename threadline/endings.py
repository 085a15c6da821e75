"""How a session's last events end, for handoffs and for a session's state.

The record shows whether an agent is at work, so no process is looked for.
"""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb

LAST_EVENTS = 80
"""How many of a session's last events are looked at."""

# The vendors' own words.
_LIMIT_NOTICE = re.compile(
    r"(?:usage|rate|session|weekly|\d-hour|spending|message) limit (?:reached|exceeded|hit"
    r"|will reset|resets)"
    r"|(?:hit|reached|exceeded) your (?:\w+ ){0,2}(?:limit|quota)"
    r"|limit reached|out of (?:extra )?(?:usage|credits)|credit balance is too low"
    r"|quota (?:exceeded|exhausted)"
    r"|rate_limit_error|resource.exhausted"
    r"|(?:额度|用量|配额).{0,6}(?:用完|用尽|上限|不足)"
)
_LONGEST_NOTICE = 400
# A notice ends there or says when the limit lifts.
# An agent's own sentence goes on: "… exceeded comes from the loop".
_SENTENCE_GOES_ON = re.compile(
    r"""[`"']| (?!for |to |until |at |on |in |resets?\b|please |try )[a-z]"""
)
# Both are the agents' own fixed notices, and are looked for only in events that the agent's program
# wrote.
_INTERRUPTION = re.compile(
    r"\[Request interrupted|<turn_aborted>|(?:Request|Operation) (?:was )?(?:aborted|cancelled)"
)
_API_ERROR = re.compile(
    r"\W*(?:API ?Error|\w*Error:|[45]\d\d\b|unexpected status|stream (?:error|disconnected)"
    r"|exceeded retry limit"
    r"|Invalid API key|Prompt is too long|Please run /login|Connection error|Request timed out)",
    re.IGNORECASE,
)


class Ending(StrEnum):
    """The values are stored in history.db."""

    NOT_BEGUN = "not_begun"
    LIMIT = "limit"
    API_ERROR = "api_error"
    INTERRUPTED = "interrupted"
    UNANSWERED = "unanswered"
    MID_TURN = "mid_turn"
    IN_A_CALL = "in_a_call"
    REFUSED = "refused"
    TURN_ENDED = "turn_ended"


# A working agent records something this often. After any other ending, it is not at work.
_QUIET_MS = {
    Ending.UNANSWERED: 2 * 60_000,
    Ending.MID_TURN: 2 * 60_000,
    Ending.IN_A_CALL: 10 * 60_000,
}


class End(NamedTuple):
    ending: Ending
    moment: pb.Moment | None
    """The event that shows it."""
    at_limit: bool
    """The agent has done nothing since it said that it may do no more, whatever was typed since."""

    @property
    def quiet_ms(self) -> int:
        """For how long after its last event the session counts as running."""
        if self.moment is None or self.moment.inherited:
            return 0
        return _QUIET_MS.get(self.ending, 0)


def end_of(latest_first: Iterable[pb.Moment]) -> End:
    """It reads no further back than the agent's last message or call."""
    latest: tuple[Ending, pb.Moment] | None = None
    for moment in latest_first:
        if is_limit_notice(moment):
            return End(*(latest or (Ending.LIMIT, moment)), at_limit=True)
        if ending := _of_work(moment):
            return End(*(latest or (ending, moment)), at_limit=False)
        if not latest and (ending := _after_the_work(moment)):
            latest = (ending, moment)
    if latest:
        return End(*latest, at_limit=False)
    return End(Ending.NOT_BEGUN, None, at_limit=False)


def announces_a_step(message: str) -> bool:
    return message.rstrip().endswith((":", "："))


def is_limit_notice(moment: pb.Moment) -> bool:
    if (
        moment.kind not in (history.KIND_SYSTEM, history.KIND_ASSISTANT)
        or len(moment.text) >= _LONGEST_NOTICE
    ):
        return False
    text = moment.text.lower()
    if not (found := _LIMIT_NOTICE.search(text)):
        return False
    if moment.kind == history.KIND_SYSTEM or moment.origin == history.ORIGIN_INJECTED:
        return True
    # An agent that is working on a rate limiter says such things too, but not as its whole opening
    # clause.
    return found.start() < 20 and not _SENTENCE_GOES_ON.match(text, found.end())


def _of_work(moment: pb.Moment) -> Ending | None:
    if moment.kind == history.KIND_ASSISTANT and moment.text.strip():
        return Ending.MID_TURN if announces_a_step(moment.text) else Ending.TURN_ENDED
    if moment.kind != history.KIND_TOOL_CALL:
        return None
    if moment.outcome == pb.OUTCOME_REFUSED:
        return Ending.REFUSED
    return Ending.IN_A_CALL if moment.outcome == pb.OUTCOME_UNANSWERED else Ending.MID_TURN


def _after_the_work(moment: pb.Moment) -> Ending | None:
    if moment.origin != history.ORIGIN_INJECTED:
        return Ending.UNANSWERED if moment.kind == history.KIND_USER else None
    if _API_ERROR.match(moment.text):
        return Ending.API_ERROR
    return Ending.INTERRUPTED if _INTERRUPTION.match(moment.text) else None
