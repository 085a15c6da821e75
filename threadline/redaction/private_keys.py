"""Private keys: whole, cut off at either end, without their armour, or encoded once more."""

from collections.abc import Iterator

from threadline.redaction import values
from threadline.redaction.rules import Expression, Rule, Span, Text

LONGEST_KEY = 16_000
_ARMOUR = Expression(r"-----(?P<edge>BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
# Between two lines of a key there may be a line's number, a quotation mark or a diff's sign.
_BETWEEN = r"[^A-Za-z]{0,24}?"
_HEADERS = r"(?:\s{1,40}+(?:Proc-Type|DEK-Info|Version|Comment): [^\n]{1,100}+){0,4}+"
_LINES = rf"(?:{_BETWEEN}[A-Za-z0-9+/=]{{16,}}+)++"
_AFTER_BEGIN = Expression(_HEADERS + _LINES)
_BEFORE_END_REVERSED = Expression(rf"{_BETWEEN}[A-Za-z0-9+/=]{{4,}}+{_LINES}")
_BASE64_RUN = Expression(r"[A-Za-z0-9+/]{16}")

# PEM has 64 characters to a line, and OpenSSH 70.
_FULL_LINE = r"[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?(?![A-Za-z0-9+/=])"
_LINE_BREAK = r"[ \r]{0,2}\n[ \t]{0,24}+(?:\d{1,6}[\t→:] {0,24}+)?[+-]??"
_BLOCK = Expression(
    rf"(?<![A-Za-z0-9+/]){_FULL_LINE}(?P<more>(?:{_LINE_BREAK}{_FULL_LINE})++)"
    rf"(?:{_LINE_BREAK}[A-Za-z0-9+/]{{2,70}}+={{0,2}}(?=[ \r]{{0,2}}(?:\n|\Z)))?"
)
_PUBLIC_ARMOUR = Expression(r"-----(?:BEGIN|END) (?![A-Z0-9 ]{0,30}PRIVATE)")
# How the DER of an RSA, PKCS #8 or elliptic-curve private key begins in base64, and how OpenSSH's
# format does.
_OPENINGS = (
    r"MII[A-Za-z0-9+/]{3}IBA(?:AK|DAN)|MHcCAQEEI|MIGHAgEAMBMG|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE"
)
_UNARMOURED = Expression(rf"(?:{_OPENINGS})[A-Za-z0-9+/=]{{16,}}+")
# "-----BEGIN " in base64, as in a kubeconfig or a Kubernetes secret.
_ENCODED = Expression(r"LS0tLS1CRUdJTi[A-Za-z0-9+/=]{26,}+")
_PUTTY = Expression(rf"Private-Lines: \d{{1,3}}\s{{1,4}}+({_LINES})")


def may_be_in(text: str, start: int, end: int) -> bool:
    """Whether a part of the text has armour, which decides about base64 far from itself."""
    return text.find("-----BEGIN", start, end) >= 0 or text.find("-----END", start, end) >= 0


def _armoured(text: Text) -> Iterator[Span]:
    spaced = text.spaced
    edges = list(_ARMOUR.re.finditer(text.spaced))
    for number, edge in enumerate(edges):
        previous = edges[number - 1] if number else None
        if edge["edge"] == "BEGIN":
            lines = _AFTER_BEGIN.re.match(spaced, edge.end(), edge.end() + LONGEST_KEY)
            if lines:
                yield edge.start(), lines.end()
            continue
        earliest = max(edge.start() - LONGEST_KEY, previous.end() if previous else 0)
        is_whole = previous and previous["edge"] == "BEGIN" and previous.end() == earliest
        # Code that parses keys has both edges too, with no key between them.
        if previous and is_whole and _holds_key(spaced[earliest : edge.start()]):
            yield previous.start(), edge.end()
            continue
        lines = _BEFORE_END_REVERSED.re.match(spaced[earliest : edge.start()][::-1])
        if lines:
            yield edge.start() - lines.end(), edge.end()


def _holds_key(between: str) -> bool:
    return any(values.is_random(run[0]) for run in _BASE64_RUN.re.finditer(between))


def _blocks(text: Text) -> Iterator[Span]:
    """Lines from the middle of a key.

    Nothing tells them from other base64 of that width but a certificate's armour.
    """
    for block in _BLOCK.re.finditer(text.spaced):
        start, end = block.span()
        first_line = text.spaced[start : start + 64]
        is_hex = first_line.islower() or first_line.isupper() or first_line.isdigit()
        is_public = _PUBLIC_ARMOUR.re.search(text.spaced, max(start - 80, 0), end + 60)
        if not (is_hex or is_public) and values.is_random(first_line):
            yield start, end


def _unarmoured(text: Text) -> Iterator[Span]:
    return (match.span() for match in _UNARMOURED.re.finditer(text.spaced))


def _encoded(text: Text) -> Iterator[Span]:
    from base64 import b64decode

    for match in _ENCODED.re.finditer(text.spaced):
        if b"PRIVATE" in b64decode(match[0][:40].replace("=", "A")):
            yield match.span()


def _putty(text: Text) -> Iterator[Span]:
    return (match.span(1) for match in _PUTTY.re.finditer(text.spaced))


RULES = [
    Rule("PRIVATE KEY", _armoured),
    Rule(r"(?:^|[^A-Za-z0-9+/])[A-Za-z0-9+/]{64,72}(?:\r?\n|\\+[rn])", _blocks),
    Rule(_OPENINGS, _unarmoured),
    Rule("LS0tLS1CRUdJTi", _encoded),
    Rule("Private-Lines: ", _putty),
]
