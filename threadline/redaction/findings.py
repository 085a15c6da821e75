"""Says what kind each secret in a text is, and whether it is surely one.

Masking errs towards hiding. A list of keys to rotate must err the other way.
"""

import base64
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from threadline.redaction import names, values, vendors, vocabulary
from threadline.redaction.detector import find_secrets
from threadline.redaction.scrubbed import MARK, own_lines

_LOOK_BACK = 120
_NAME = re.compile(
    r"([A-Za-z_][\w.-]{1,60})[\\\"'`*\]]{0,4} {0,8}(?:[:=]|:=|=>| is) {0,8}[\\\"'`]*\Z"
)
_ADDRESS = re.compile(r"\b([a-z][a-z0-9+]{1,20})://[^\s/:@]*:\Z")
_OWN_MACHINE = re.compile(r"@(?:localhost|127\.|0\.0\.0\.0|[\w-]+(?![\w.-])|[\w.-]*example\b)")
_SCHEME = re.compile(r"(?i)\b(bearer|basic|token) \Z")
_ARMOUR = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY")
_ONE_WORD = re.compile(r"[^\s\"'`(){}\[\]<>;,]+")
_MADE_UP = re.compile(r"(?i)example|test|fake|dummy|sample|mock|placeholder|changeme|secret|passw")
_COLOUR = re.compile(r"(?:\x1b|\\+u001[bB])\[")
_WEBHOOK = re.compile(r"/(?:services|webhooks?|workflows|triggers)/\Z")
# Whom the tokens in jwt.io's and Supabase's documentation are for.
_SAMPLE_CLAIMS = (b'"John Doe"', b'"supabase-demo"')


class Finding(NamedTuple):
    value: str
    kind: str
    preview: str
    """It holds nothing of the value but a prefix that all such keys share."""
    is_sure: bool

    @property
    def identity(self) -> str:
        """What makes it one secret. A private key is the same however its lines are laid out."""
        if self.kind == "private_key":
            return "\n".join(own_lines(self.value)) or self.value
        return self.value


def findings(text: str) -> Iterator[Finding]:
    previous_end = 0
    for start, end in find_secrets(text):
        before = text[max(start - _LOOK_BACK, previous_end) : start]
        previous_end = end
        for value in _values_in(text[start:end]):
            # A scrub of a private key's first lines leaves the rest to be found.
            is_partly_left = _ARMOUR.match(value) and own_lines(value)
            if value and (MARK not in value or is_partly_left):
                yield _judge(value, before, text[end : end + _LOOK_BACK])


def _values_in(masked: str) -> list[str]:
    """Masking takes all that follows a name, which may be several keys or end in a colour code."""
    if _ARMOUR.match(masked):
        return [masked]
    parts = [_COLOUR.split(part)[0] for part in masked.split(",")]
    if all(map(vendors.issuer_of, filter(None, parts))):
        return parts
    return [_COLOUR.split(masked)[0]]


def _judge(value: str, before: str, after: str) -> Finding:
    armour = _ARMOUR.match(value)
    if armour:
        return Finding(value, "private_key", f"{armour[0]}…", bool(own_lines(value)))
    issued = vendors.issuer_of(value)
    if issued:
        kind, prefix = issued
        return Finding(value, kind, f"{prefix}…", _was_issued(kind, value.removeprefix(prefix)))
    if _WEBHOOK.search(before):
        return Finding(value, "webhook", "https://…", _looks_real(value))
    address = _ADDRESS.search(before)
    if address:
        is_sure = _is_chosen(value) and (
            values.is_generated(value) or not _OWN_MACHINE.match(after)
        )
        return Finding(value, "url_password", _lead(f"{address[1]}://…:", value) + "…@", is_sure)
    scheme = _SCHEME.search(before)
    if scheme:
        return Finding(value, "authorization", _lead(scheme[0], value) + "…", _looks_real(value))
    written = _NAME.search(before)
    name = names.classify(written[1]) if written else None
    if not (written and name):
        return Finding(value, "other", "…", _looks_real(value) and values.is_generated(value))
    is_password = name.kind is values.Kind.PASSWORD and "secret" not in written[1].lower()
    # In code, a password that a person chose is mostly a test's. In a variable it is mostly real.
    is_in_use = _is_chosen(value) and (written[1].isupper() or values.is_generated(value))
    is_sure = name.is_sure and (_looks_real(value) or (is_password and is_in_use))
    kind = "password" if is_password else "token"
    if written[1].isupper() and not is_sure:
        is_sure = _is_real_setting(written[1], name, value)
    return Finding(value, kind, _lead(f"{written[1]}=", value) + "…", is_sure)


def _was_issued(kind: str, body: str) -> bool:
    """Whether what follows a vendor's prefix is a real key."""
    if kind == "password_hash" or (kind == "jwt" and _is_sample_token(body)):
        return False
    # These are too short to look random every time.
    if kind in ("aws", "neon"):
        return len(set(body)) >= 8 and not _is_made_up(body)
    return _looks_real(body)


def _is_sample_token(token: str) -> bool:
    try:
        claims = base64.urlsafe_b64decode(token.split(".")[1] + "==")
    except ValueError:
        return False
    return any(claim in claims for claim in _SAMPLE_CLAIMS)


def _is_real_setting(variable: str, name: names.Name, value: str) -> bool:
    """Whether an environment variable holds a secret that is short, has signs or a vague name."""
    if not name.is_sure:
        return variable.endswith("_KEY") and "PUBLIC" not in variable and _looks_real(value)
    if len(value.split()) > 1 or _is_made_up(value):
        return False
    return values.is_generated(value) or (len(value) >= 32 and values.is_random(value[-32:]))


def _lead(words: str, value: str) -> str:
    """What stands before a value, unless that would give it away, as in postgres:postgres."""
    bare = words.rstrip(":/…= ").lower()
    if value.lower() in words.lower() or bare in value.lower():
        return ""
    return words


def _looks_real(value: str) -> bool:
    """Whether a machine made it, and not a person who needed an example."""
    if len(value) < 16 or not _ONE_WORD.fullmatch(value) or _is_made_up(value):
        return False
    return values.is_random(value[: values.JUDGED]) and len(set(value)) >= 10


def _is_chosen(value: str) -> bool:
    """Whether it could be a password that is in use."""
    if len(value) < 8 or not _ONE_WORD.fullmatch(value) or _is_made_up(value):
        return False
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _is_made_up(value: str) -> bool:
    sample = value[:64]
    if _MADE_UP.search(sample) or not vocabulary.STAND_INS.isdisjoint(values.words_of(sample)):
        return True
    steps = "".join("+" if ord(b) - ord(a) == 1 else " " for a, b in pairwise(sample))
    return "+" * 5 in steps  # As in abcdef or 123456.
