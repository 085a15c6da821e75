"""The one form in which the index and the store's text are compared.

It is Unicode's compatibility form, without accents, curly quotes or base64. Case is kept, because
identifiers are split at their capitals.
"""

import re
import string
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel signs. The stroke of "≠" stays,
# and so do the marks that other scripts spell with.
_ACCENTS = "\u0300-\u0337\u0339-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670"
# These join the character before them: Hangul's vowels and finals, and the kana's voicing marks.
_JOINING = "\u1161-\u11c2\u3099\u309a\uff9e\uff9f"
# Folding changes none of these, and they are most of what is not ASCII.
_STABLE = "\x00-\x7f\u2500-\u27bf\u3041-\u3096\u30a1-\u30fc\u4e00-\u9fff\uac00-\ud7a3"
# It opens with one class of characters, which lets `re` skip quickly to the next.
_CLUSTER = re.compile(
    f"[^\x00-\x7f](?:(?<![{_STABLE}])[{_JOINING}]*|(?<=[\u3041-\u30fa\uac00-\ud7a3])[{_JOINING}]+)"
)
_JOINS = re.compile(f"[{_JOINING}]")
_ACCENT = re.compile(f"[{_ACCENTS}]")
_WITHOUT_DECOMPOSITION = str.maketrans(
    dict(zip("øØłŁđĐıς’‘“”", "oOlLdDiσ''\"\"", strict=True))
    | {"ß": "ss", "ẞ": "SS", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
)

_BASE64_LINE = 60
# A short last line is left alone, since it may be the first word of what follows.
_BASE64 = re.compile(
    r"(?:[A-Za-z0-9+/]{60,}\r?\n){3,}(?:[A-Za-z0-9+/]{20,}=*$)?|[A-Za-z0-9+/]{200,}=*", re.MULTILINE
)
_CAPITALS = string.ascii_uppercase.encode()
_LEAST_SHARE_OF_CAPITALS = 0.25
_BASE64_CLASSES = bytes(
    ord("x") if re.match(rb"[A-Za-z0-9+/]", bytes([byte])) else ord(" ") for byte in range(256)
)


def fold(text: str) -> str:
    if text.isascii():
        return text
    return _CLUSTER.sub(lambda cluster: _folded(cluster[0]), text)


def is_joining(character: str) -> bool:
    return _JOINS.match(character) is not None


def changes_of_length(text: str) -> Iterator[tuple[int, int, int]]:
    """Each stretch whose length folding changes: its start, its end, and its folded length."""
    for cluster in _CLUSTER.finditer(text):
        length = len(_folded(cluster[0]))
        if length != len(cluster[0]):
            yield cluster.start(), cluster.end(), length


@lru_cache(maxsize=8192)
def _folded(cluster: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", cluster))
    return unicodedata.normalize("NFC", bare).translate(_WITHOUT_DECOMPOSITION)


def without_base64(text: str) -> str:
    """Encoded data would fill the index with words that nobody wrote."""
    if len(text) < 3 * _BASE64_LINE:
        return text
    # The pattern is slow, so it is tried only where a search for a literal finds a long run.
    # Each character becomes one byte, which keeps the places the same in both.
    classes = text.encode("ascii", "replace").translate(_BASE64_CLASSES) + b" "
    pieces = []
    copied = searched = 0
    while (start := classes.find(b"x" * _BASE64_LINE, searched)) >= 0:
        if run := _BASE64.match(text, start):
            pieces += [text[copied:start], _blank_if_encoded(run)]
            copied = searched = run.end()
        else:
            searched = classes.index(b" ", start)
    return "".join([*pieces, text[copied:]])


def _blank_if_encoded(run: re.Match[str]) -> str:
    """Hashes have the same alphabet but only one case, and paths and names have few capitals."""
    text = run[0]
    capitals = len(text) - len(text.encode().translate(None, _CAPITALS))
    return text if text.isupper() or capitals < _LEAST_SHARE_OF_CAPITALS * len(text) else " "
