"""Picks out the sentences that a person typed, from among what they pasted."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from threadline import directives, wording
from threadline.directives import Directive, Force
from threadline.redaction import redact
from threadline.store.blobs import load_body

# A longer message is a plan, a log or a skill's text.
_LONGEST_MESSAGE = 3000
_LONGEST_SENTENCE = 240
_TEMPLATE_SENTENCES, _TEMPLATE_BYTES = 3, 150
_HOLDERS_COMPARED = 20
_DOCUMENT = re.compile(r"\A---\n\w+:|^#{1,6} \S(?s:.*)^#{1,6} \S", re.MULTILINE)
_ENCLOSED = re.compile(r"(```|~~~).*?(?:\1|\Z)|<([\w-]+)[^<>\n]*>.*?</\2>", re.DOTALL)
_PASTED_LINE = re.compile(
    r"\s{4}|\t|\s*(?:[>$+|{}#⏺⎿│]|//|\[(?!Image)|\d\d[:\d-]{4}|\S+:\d+"
    r"|(?i:\w*error|warn(?:ing)?|hint|fatal|info|debug|npm \w+)[:!])|.*[{}]\s*$"
)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)]|\[Image[^]]*\])\s+")


@dataclass(slots=True, eq=False)
class Saying:
    event: sqlite3.Row
    text: str
    """A sentence or a clause, masked."""
    directive: Directive
    refused: str
    """The call that the person refused with these words."""
    is_whole: bool
    """It is most of its message, so the message's vector stands for it."""


class _Message(NamedTuple):
    event: sqlite3.Row
    sentences: list[str]
    refused: str


def sayings_of(db: sqlite3.Connection, prompts: Sequence[sqlite3.Row]) -> list[Saying]:
    messages = list(_messages(db, prompts))
    templates = _template_sentences(messages)
    found = []
    for event, sentences, refused in messages:
        length = sum(map(len, sentences))
        for sentence in sentences:
            is_pasted = (event["id"], sentence) in templates or len(sentence) > _LONGEST_SENTENCE
            if is_pasted or directives.is_question(sentence):
                continue
            for text, directive in _parts(sentence):
                if directive.terms:
                    found.append(Saying(event, text, directive, refused, 3 * len(text) > 2 * length))
    return found


def _messages(db: sqlite3.Connection, prompts: Sequence[sqlite3.Row]) -> Iterator[_Message]:
    for event in prompts:
        body = load_body(db, event["id"])
        refused = body.reply_to.refused if body.reply_to else ""
        # The answer to an agent's question is mostly a choice that the agent worded.
        if body.echo or (body.reply_to and body.reply_to.question):
            continue
        if len(body.text) > _LONGEST_MESSAGE or _DOCUMENT.search(body.text):
            continue
        if not wording.is_small_talk(body.text):
            yield _Message(event, _sentences(redact(body.text)), redact(refused))


def _sentences(text: str) -> list[str]:
    found = []
    for line in _ENCLOSED.sub("\n", text).split("\n"):
        if not _PASTED_LINE.match(line):
            found += [one.strip() for one in wording.SENTENCE_END.split(_BULLET.sub("", line))]
    return list(dict.fromkeys(filter(None, found)))


def _template_sentences(messages: list[_Message]) -> set[tuple[int, str]]:
    """Nobody types several sentences twice, letter for letter. Each comes with its event's id."""
    holders: dict[str, list[int]] = defaultdict(list)
    for number, message in enumerate(messages):
        for sentence in message.sentences:
            holders[sentence].append(number)
    found = set()
    for number, message in enumerate(messages):
        if len(message.sentences) < _TEMPLATE_SENTENCES:
            continue
        shared: dict[int, list[str]] = defaultdict(list)
        for sentence in message.sentences:
            for other in holders[sentence][:_HOLDERS_COMPARED]:
                if other != number:
                    shared[other].append(sentence)
        for same in shared.values():
            if len(same) >= _TEMPLATE_SENTENCES and len("".join(same).encode()) >= _TEMPLATE_BYTES:
                found.update((message.event["id"], sentence) for sentence in same)
    return found


def _parts(sentence: str) -> Iterator[tuple[str, Directive]]:
    """The sentence, and a rule that ends it: "fix the login, and never commit to main"."""
    if not directives.has_cue(sentence):
        yield sentence, Directive(Force.NONE, directives.terms_of(sentence), *[frozenset()] * 2)
        return
    whole = directives.read(sentence)
    yield sentence, whole
    if whole.force != Force.RULE:
        return
    for comma in directives.CLAUSE_END.finditer(sentence):
        rest = sentence[comma.end() :].removeprefix("and ")
        directive = directives.read(rest)
        if directive.force == Force.RULE and len(whole.terms - directive.terms) > 2:
            yield rest, directive
