"""Makes a budget bound a whole reply, and not only the text in it."""

from collections.abc import Callable

from gateway_cli.mcp import drafts, reply_size
from gateway_cli.mcp.drafts import Draft
from gateway_cli.mcp.reply_size import Room
from gateway_cli.replies.plain_json import Json, Reply
from threadline import tokens

# They repeat the request or the text, or matter only to a command that launches the agent.
_DROPPED = ("budget", "estimated_tokens", "sources", "files", "method", "rule", "work_rule")
_TRIALS = 3
# Of the budget. Ids differ from one writing to the next, and a text can fall short of its room.
_MARGIN = 0.02
# In tokens. A rehearsal lacks the id of a new thread, and the notice of it.
_UNREHEARSED = 80

Writer = Callable[[str], Reply]


def within(budget: str, write: Writer, rehearse: Writer | None = None) -> Draft:
    """Have the text written for what the rest of the reply leaves of the budget.

    That takes trials, so a `write` that stores something comes with a `rehearse` that does not.
    """
    whole = for_text = tokens.budget_of(budget)
    target = whole - int(whole * _MARGIN)
    if rehearse:
        target -= _UNREHEARSED
    for _ in range(_TRIALS):
        draft = drafts.of((rehearse or write)(str(for_text)), *_DROPPED)
        cost = _cost(draft.reply)
        if cost <= target or for_text == tokens.SMALLEST_BUDGET:
            break
        fixed = _cost({**draft.reply, "text": ""})
        used = min(for_text, tokens.estimate(draft.reply.get("text", "")))
        # Escapes make a text cost more here than where it was written, and shrink with it.
        smaller = int(used * (target - fixed) / max(cost - fixed, 1) * (1 - _MARGIN))
        for_text = max(smaller, tokens.SMALLEST_BUDGET)
    if rehearse:
        draft = drafts.of(write(str(for_text)), *_DROPPED)
    return Draft(draft.reply, Room(most_tokens=whole))


def _cost(reply: Json) -> int:
    return tokens.estimate(reply_size.as_sent(reply).decode())
