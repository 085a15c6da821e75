"""Cuts typed text into the pieces that a handoff keeps or drops."""

import re

from continuity_service.handoff.cues import COMMON_WORDS

_FENCED = re.compile(r"^```.*?(?:^```|\Z)", re.MULTILINE | re.DOTALL)
_PASTED_LINE = re.compile(
    r"\s{4,}[^\s*-]|\s*(?:at \S+[(:]|File \"|Traceback|[$>+@|{}\[<]|\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|(?:INFO|WARN"
    r"|DEBUG|ERROR|FAIL\w*|PASS\w*|E )\b)"
    r"|.*[;{}]\s*$"
)
# These look pasted, and are typed: a mention of a file, a note of an attachment, or words that end in a semicolon.
_TYPED_LINE = re.compile(
    r"(?:@[\w./~\"-]+|\[(?:Image|Pasted)[^]]*\]|\[ \])[,:]? *(?:[a-zA-Z']+ [a-zA-Z']+|[\u4e00-\u9fff]{2})"
    r"|(?:[a-zA-Z',]+ ){4}[^=(){}]*;$"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])")
_CLAUSE_END = re.compile(r"(?<=[,;，；])\s*|\s+(?=(?:oh and|and also|also|but|anyway|btw|plus)\b)")
_TERM = re.compile(r"[a-z0-9][a-z0-9_]{2,}|\d\d|(?=([\u4e00-\u9fff]{2}))")
_LONGEST_BYTES = 260


def sentences(text: str) -> list[str]:
    """The prose in a text, without pasted code and logs. A run-on sentence is cut at its clauses."""
    lines = _FENCED.sub("", text).split("\n")
    lines = [line.strip() for line in lines if not _PASTED_LINE.match(line) or _TYPED_LINE.match(line)]
    return [piece for line in lines for sentence in _SENTENCE_END.split(line) for piece in _clauses(sentence.strip())]


def prose_of(text: str) -> str:
    """Its sentences as one line, or all of it when it has none."""
    return " ".join(sentences(text)) or text


def terms(text: str) -> set[str]:
    """The stems of words, and pairs of Chinese characters."""
    found = {match[1] or match[0] for match in _TERM.finditer(text.lower())} - COMMON_WORDS
    return {term.removesuffix("s")[:6] for term in found}


def _clauses(sentence: str) -> list[str]:
    if len(sentence.encode()) <= _LONGEST_BYTES:
        return [sentence] if sentence else []
    pieces, start, last = [], 0, 0
    for end in [*(match.end() for match in _CLAUSE_END.finditer(sentence)), len(sentence)]:
        if len(sentence[start:end].encode()) > _LONGEST_BYTES and last > start:
            pieces.append(sentence[start:last].strip())
            start = last
        last = end
    return [*pieces, sentence[start:].strip()]
