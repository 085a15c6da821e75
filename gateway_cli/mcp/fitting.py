"""Cuts a draft to its room, and says in the reply how to get the rest."""

from collections.abc import Callable

from gateway_cli.mcp import reply_size
from gateway_cli.mcp.drafts import Draft
from gateway_cli.mcp.lean_json import without
from gateway_cli.mcp.reply_size import MOST_BYTES, Room, at_width, largest
from gateway_cli.replies.plain_json import Json
from threadline import tokens

_PAGED = ("hits", "events", "sessions", "episodes", "touches", "tasks", "notes")
_ESSENTIAL = ("relevant", "path", "text", "thread_id", "notices")
_SHORTEST_USEFUL = 100
_REST_OF_AN_EVENT = "For the rest of a cut text, call `show` with range=SEQ and offset=next_offset."


def whole_page(draft: Draft, ask_for: Callable[[int], Draft]) -> Draft:
    """A page whose items all fit. A smaller page, unlike a cut one, comes with the right cursor."""
    while (count := _items_that_fit(draft)) is not None:
        draft = ask_for(count)._replace(room=draft.room)
        if count == 1:
            break
    return draft


def fitted(draft: Draft, command_line: str) -> Json:
    room = draft.room
    width = largest(1, room.most_bytes, lambda width: room.holds(_shown(draft.reply, width)))
    reply = _shown(draft.reply, width)
    if room.holds(reply):
        return reply
    if "path" in reply and "text" in reply:
        rest = "All of it is in `path`."
    elif room.most_tokens and Room().holds(reply):
        rest = "A larger `budget` gives more."
    else:
        rest = f"The command `threadline {command_line}` gives all of it."
    reply = _with_notice(reply, f"Cut to fit. {rest}")
    if "text" in reply:
        if not room.holds({**reply, "text": reply["text"][:_SHORTEST_USEFUL]}):
            # Whole keys go, since a part of the command in `launch` would be worse than none.
            reply = {key: reply[key] for key in _ESSENTIAL if key in reply}
        reply = _with_the_ends_of_its_text(reply, room)
    return reply_size.forced_to_fit(reply, room)


def _items_that_fit(draft: Draft) -> int | None:
    """How many of the page's items to ask for instead, if it has too many."""
    key = max(_PAGED, key=lambda name: len(draft.reply.get(name, ())))
    items = draft.reply.get(key, [])

    def fits(count: int) -> bool:
        return draft.room.holds(_shown({**draft.reply, key: items[:count]}, draft.least_width))

    if len(items) <= 1 or fits(len(items)):
        return None
    return largest(1, len(items) - 1, fits)


def _shown(reply: Json, width: int) -> Json:
    shown: Json = at_width(reply, width)
    if any("next_offset" in event for event in shown.get("events", ())):
        return _with_notice(shown, _REST_OF_AN_EVENT)
    return shown


def _with_notice(reply: Json, message: str) -> Json:
    notice = {"kind": "truncated", "message": message}
    return {**reply, "notices": [*reply.get("notices", ()), notice]}


def _with_the_ends_of_its_text(reply: Json, room: Room) -> Json:
    """A handoff opens with its rules and ends with where the work stopped, so the middle goes."""

    def keeping(characters: int) -> Json:
        return {**reply, "text": tokens.ends(reply["text"], characters)}

    kept = largest(0, MOST_BYTES, lambda characters: room.holds(keeping(characters)))
    if kept < _SHORTEST_USEFUL:
        return without(reply, "text")
    return keeping(kept)
