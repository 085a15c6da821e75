"""Cuts a message into the sentences and list items that a handoff keeps or drops."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from continuity_service.handoff.quotes import inert
from threadline.tokens import estimate
from threadline.wording import SENTENCE_END

_PASTED_LINE = re.compile(
    r"\s{4,}[^\s*\d-]|\s*(?:at \S+[(:]|File \"|Traceback|[$+@{}\[<]|\d{4}-\d\d-\d\d"
    r"|\d\d:\d\d:\d\d|(?:INFO|WARN"
    r"|DEBUG|ERROR|FAIL\w*|PASS\w*|E )\b)"
    r"|.*[;{}]\s*$"
)
# These look pasted, and are typed: a mention of a file, a note of an attachment, words that end in
# a semicolon, or an indented sentence.
_TYPED_LINE = re.compile(
    r"(?:@[\w./~\"-]+|\[(?:Image|Pasted)[^]]*\]|\[[ x]\])[,:]? *(?:[a-zA-Z']+ [a-zA-Z']+"
    r"|[\u4e00-\u9fff]{2})"
    r"|(?:[-*] |[a-zA-Z',]+ )(?:[a-zA-Z',]+ ){3}[^=(){}]*;$"
    r"|\s+[A-Z][a-z']+(?: [a-zA-Z',-]+){3,}[.!]?$"
)
_FENCE = re.compile(r"\s*(?:```|~~~)[\w+-]*\s*$")
# The outline puts this where it left out the middle of a long text.
_GAP = "[…]"
_SPEAKER = re.compile(r"(?:^|(?<=[.!?] ))(Person|Agent):")
_NO_WORDS = re.compile(r"[\W_]*$")
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\(<?([^)\n]{1,500}?)>?\)")
_HEADING = re.compile(r"\s*#{1,6} +(.*?):?\s*$")
_EMPHASIS = re.compile(r"(?<![\w*/])\*\*(?=[^\s*/])([^\n]{1,300}?)(?<=[^\s/])\*\*(?![*/])")
_CLAUSE_END = re.compile(r"(?<=[,;:])\s+|(?<=[，；、])")
_SHORTEST_BYTES, _LONGEST_BYTES = 44, 240


@dataclass(slots=True, eq=False)
class Piece:
    text: str
    place: int
    """Among the pieces of its passage, as they are read."""
    is_pasted: bool = False
    level: float = 0
    """The lower it is, the sooner the piece gets room."""
    is_kept: bool = False

    @property
    def tokens(self) -> int:
        return estimate(self.text)


def pieces_of(text: str) -> list[Piece]:
    pieces: list[Piece] = []
    is_fenced = False
    for line in text.split("\n"):
        if _FENCE.match(line):
            is_fenced = not is_fenced
        elif line == _GAP and pieces:
            # A fence may have closed in the gap, and what follows must not be taken for pasted
            # text.
            is_fenced = False
            pieces[-1].text += " …"
        elif not _NO_WORDS.match(line):
            line = line if is_fenced else _undecorated(line)
            is_pasted = is_fenced or bool(_PASTED_LINE.match(line) and not _TYPED_LINE.match(line))
            sentences = [line] if is_pasted else SENTENCE_END.split(line)
            for sentence in sentences:
                for part in _short_parts(_without_speakers(inert(sentence))):
                    if pieces and _leans_on_the_next(pieces[-1]):
                        pieces[-1].text += f" {part}"
                    else:
                        pieces.append(Piece(part, len(pieces), is_pasted))
    if not pieces and text.strip():
        return [Piece(inert(text)[:_LONGEST_BYTES], 0)]
    return pieces


def prose_of(text: str) -> str:
    """Its sentences as one line, without what was pasted, unless that is all there is."""
    pieces = pieces_of(text)
    return " ".join(
        [one.text for one in pieces if not one.is_pasted] or [one.text for one in pieces]
    )


def _without_speakers(sentence: str) -> str:
    """The sentence, without anything that looks like a speaker's label.

    Recorded text must not seem to give the word to someone else.
    """
    return _SPEAKER.sub(r'"\1":', sentence)


def _leans_on_the_next(piece: Piece) -> bool:
    """Whether a piece is too short to stand alone. "Done." and "The cause:" say nothing alone."""
    longest = 2 * _SHORTEST_BYTES if piece.text.endswith((":", "：")) else _SHORTEST_BYTES
    return not piece.is_pasted and len(piece.text.encode()) < longest


def _undecorated(line: str) -> str:
    if heading := _HEADING.match(line):
        line = f"{heading[1]}:"
    if line.startswith("|"):
        line = line.strip("| ") + "."
    if "](" in line:
        line = _LINK.sub(_link_text, line)
    return _EMPHASIS.sub(r"\1", line) if "**" in line else line


def _link_text(link: re.Match[str]) -> str:
    """A Markdown link as plain text.

    A link to a file is usually labelled with the file's name, so one of the two is enough.
    """
    label, target = link[1], link[2]
    return target if label.strip("`#").partition(":")[0] in target else f"{label} ({target})"


def _short_parts(sentence: str) -> Iterator[str]:
    """A sentence, in parts that are short enough to keep or drop.

    A run-on sentence is cut at its clauses, and a clause that is still too long between its words.
    """
    if len(sentence.encode()) <= _LONGEST_BYTES:
        yield from filter(None, [sentence])
        return
    part = ""
    for clause in _CLAUSE_END.split(sentence):
        width = (
            _LONGEST_BYTES
            if clause.isascii()
            else _LONGEST_BYTES * len(clause) // len(clause.encode())
        )
        for run in re.findall(rf"\S.{{0,{width}}}(?!\S)|\S{{1,{width}}}", clause):
            if part and len(f"{part}{run}".encode()) > _LONGEST_BYTES:
                yield part
                part = ""
            if part and part[-1] not in "，；、":
                part += " "
            part += run
    yield from filter(None, [part])
