"""Separates the words in a prompt from what a host application or an editor put around them,
whatever the agent.
"""

import re
from typing import NamedTuple

from threadline import markers

# Programs name their wrappers for where the text came from.
# Tags that people type, such as <task>, do not match.
_WRAPPER_NAME = (
    r"(?:system|task|subagent|agent)[-_](?:reminder|instructions?|notification|notice)"
    r"|[\w-]{1,40}[-_]reminder"
    r"|(?:ide|in-app-browser)[-_][\w-]{1,40}|current_datetime"
    r"|(?:editor|environment|workspace|browser)[-_](?:context|details|info|state|selection)"
)
_OPENING = re.compile(rf"\s*<({_WRAPPER_NAME})(?:\s[^<>]{{0,300}})?>")
_CLOSING = re.compile(rf"</({_WRAPPER_NAME})>\Z")
_DELEGATION = re.compile(
    r"\s*<\w+_delegation>(.*?)<input>(.*)</input>(.*)</\w+_delegation>\s*", re.DOTALL
)


class Spoken(NamedTuple):
    context: str
    words: str
    is_relayed: bool
    """Another agent wrote the words."""


def separate(text: str) -> Spoken:
    if delegation := _DELEGATION.fullmatch(text):
        return Spoken((delegation[1] + delegation[3]).strip(), delegation[2].strip(), True)
    context, words = without_wrappers(text)
    return Spoken("\n".join(context), words, markers.is_from_agent(words))


def without_wrappers(text: str) -> tuple[list[str], str]:
    """Peel whole blocks off both ends.

    One in the middle, or within a line, is something that the person quoted.
    """
    context, start, end = [], 0, len(text.rstrip())
    while opening := _OPENING.match(text, start):
        closing = text.find(f"</{opening[1]}>", opening.end())
        if closing < 0:
            break
        start = closing + len(opening[1]) + len("</>")
        context.append(text[opening.start() : start].strip())
    while closed := _CLOSING.search(text[max(start, end - 100) : end]):
        begins = text.rfind(f"\n<{closed[1]}>", start, end)
        if begins < 0 or text[start:begins].rstrip().endswith(
            ":"
        ):  # After a colon comes what the person shows.
            break
        context.append(text[begins:end].strip())
        end = len(text[:begins].rstrip())
    return context, text[start:end].strip() if context else text
