"""A brain's decisions: recording each one once, and finding them."""

import re
import unicodedata

from continuity_service.brain.shape import Brain
from threadline.v1 import continuity_pb2 as pb
from threadline.wording import terms

_FINAL_PUNCTUATION = ".!?,;:。、 "
# Only a space between two words tells texts apart.
# Chinese is written with and without one around a Latin word.
_IDLE_SPACE = re.compile(r"(?<![a-z0-9]) | (?![a-z0-9])")


def find(brain: Brain, text: str) -> Brain | None:
    """The latest decision that says the same."""
    wanted = _plain(text)
    return next(
        (one for one in reversed(brain["decisions"]) if _plain(one["decision"]) == wanted), None
    )


def record(brain: Brain, decision: Brain) -> None:
    """A decision that is already there gains what is new in this one."""
    listed = brain["decisions"]
    known = find(brain, decision["decision"])
    if known is None:
        listed.append(decision)
        return
    known["rationale"] = joined(known["rationale"], decision["rationale"])
    for implication in decision["implications"]:
        if _plain(implication) not in map(_plain, known["implications"]):
            known["implications"].append(implication)
    if "source" not in decision:
        # It is now someone's own entry, which must outlast the session that it was first derived
        # from.
        known.pop("source", None)
        known.pop("by", None)
    if known is not listed[-1] and decision["when"] >= known["when"]:
        # Going back to an earlier decision overrides those made since, so it has to read as the
        # latest.
        listed.remove(known)
        listed.append(known)
        known["when"] = decision["when"]


def joined(text: str, more: str) -> str:
    """Both texts, with a semicolon between, and without the parts of `more` that `text` already
    has.
    """
    if not text:
        return more
    known = {"", *map(_plain, text.split("; "))}
    fresh = [part for part in more.split("; ") if _plain(part) not in known]
    if not fresh:
        return text
    return "; ".join([text.removesuffix("."), *fresh])


def matching(brain: Brain, keyword: str) -> list[pb.Decision]:
    """Those that hold every word.

    Failing that, as for a question, those that hold half of the telling ones.
    """
    words = keyword.casefold().split()
    telling = terms(keyword)
    texts = [
        (one, " ".join([one["decision"], one["rationale"], *one["implications"]]))
        for one in brain["decisions"]
    ]
    found = [one for one, text in texts if all(word in text.casefold() for word in words)]
    found = found or [
        one for one, text in texts if 2 * len(telling & terms(text)) >= max(len(telling), 1)
    ]
    return [
        pb.Decision(**{name: one.get(name) for name in pb.Decision.DESCRIPTOR.fields_by_name})
        for one in found[::-1]
    ]


def _plain(text: str) -> str:
    """The form in which decisions are compared.

    Equal for texts that differ only in case, spacing and final punctuation.
    """
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return _IDLE_SPACE.sub("", spaced.rstrip(_FINAL_PUNCTUATION))
