"""Finds and masks secrets. Commit hashes, UUIDs and checksums are not secrets.

Every pattern starts with a literal and repeats within bounds, so the cost is linear in the text.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

MASK, EMAIL_MASK, USER_MASK = "[REDACTED]", "[EMAIL]", "[USER]"
Span = tuple[int, int]

# Opening, and what follows it.
_KEYS = [
    ("sk-", r"(?=[\w-]{0,200}[A-Z0-9])[\w-]{20,}"),
    ("sk_", r"(?:(?:live|test)_[A-Za-z0-9]{16,}|[A-Za-z0-9]{40,})"),
    ("rk_", r"(?:live|test)_[A-Za-z0-9]{16,}"),
    ("whsec_", r"[A-Za-z0-9+/=]{24,}"),
    ("gh", r"[pousr]_[A-Za-z0-9]{20,}"),
    ("github_pat_", r"\w{22,}"),
    ("glpat-", r"[\w.-]{19,}[\w-]"),
    ("xox", r"[abeoprs]-[A-Za-z0-9-]{10,}"),
    ("xapp-", r"\d-[A-Za-z0-9-]{10,}"),
    ("AKIA", r"[A-Z0-9]{16}\b"),
    ("ASIA", r"[A-Z0-9]{16}\b"),
    ("AIza", r"[\w-]{30,}"),
    ("ya29.", r"[\w.-]{20,}"),
    ("GOCSPX-", r"[\w-]{20,}"),
    ("hf_", r"[A-Za-z0-9]{30,}"),
    ("npm_", r"[A-Za-z0-9]{30,}"),
    ("pypi-", r"AgE[\w-]{30,}"),
    ("gsk_", r"[A-Za-z0-9]{30,}"),
    ("xai-", r"[A-Za-z0-9]{30,}"),
    ("pplx-", r"[A-Za-z0-9]{30,}"),
    ("r8_", r"[A-Za-z0-9]{30,}"),
    ("dop_v1_", r"[a-f0-9]{40,}"),
    ("dckr_pat_", r"[\w-]{20,}"),
    ("shpat_", r"[a-f0-9]{32}"),
    ("lin_api_", r"\w{30,}"),
    ("hvs.", r"[\w-]{24,}"),
    ("SG.", r"[\w-]{16,64}\.[\w-]{16,}"),
    ("AGE-SECRET-KEY-", r"[A-Z0-9]{40,}"),
    ("eyJ", r"[\w-]{8,4000}+\.[\w-]{2,}+\.[\w-]*"),
]
# A key may directly follow an escape such as \n or %20 in quoted text.
_KEY_PATTERNS = [
    (
        opening,
        re.compile(
            rf"{(start := re.escape(opening))}(?:(?<![A-Za-z0-9]{start})|(?<=\\[nrt]{start})|(?<=%\w\w{start})){rest}",
            re.ASCII,
        ),
    )
    for opening, rest in _KEYS
]

_KEY_BEGIN = re.compile(r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_END = re.compile(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_LONGEST_KEY = 16_000
# Output that was cut leaves half a key. Its lines may be numbered, quoted or part of a diff.
_KEY_LINES = re.compile(r"(?:[^A-Za-z]{0,16}?(?:\\[nr]){0,2}[A-Za-z0-9+/=]{16,}+)+")
_KEY_LINES_REVERSED = re.compile(r"(?:[^A-Za-z]{0,16}?(?:[nr]\\){0,2}[A-Za-z0-9+/=]{4,}+){1}" + _KEY_LINES.pattern)

# How far before its own line a secret may be named, as in a list of arguments with one to a line.
_NAME_REACH = 64
# The first group is the secret. These run on lower-cased text.
_IN_CONTEXT = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:'\"]{0,100}:(?!\d+/)([^\s/'\"]{1,300})@",
        r"://([\w-]{24,300})@",
        r"authorization\\?['\"]?\]?\s{0,3}[:=]\s{0,3}\\?['\"]?(?:basic|token|bearer) ([\w.~+/=-]{8,})",
        r"bearer (?=[a-z_.~+/=-]{0,200}\d)([\w.~+/=-]{16,})",
        r"hooks\.slack\.com/services/([\w/]{20,})",
        r"discord(?:app)?\.com/api/webhooks/([\w/-]{20,})",
        r"curl [^\n]{0,300}?(?:-u|--user) ['\"]?[^\s:]{1,100}:([^\s'\"$]{3,200})",
        r"mysql\w{0,5} [^\n]{0,200}?(?<= )-p['\"]?(?!\d+\b)([^\s'\"$]{4,200})",
        r"--(?:password|passwd|token|api-key|secret|client-secret)(?: |\\?['\"],\s{0,40}\\?)['\"]?"
        r"(?=[a-z]{0,40}[\d_!@#%])([^\s'\"$<-][^\s'\"]{5,300})",
    )
]

_NAMES = (
    r"password|passwd|passphrase|pass|pwd|secret|token|credentials?|auth"
    r"|(?:api|access|secret|private|account|signing|encryption|master|license)[_-]?key(?:_base)?"
)
# A name may end in the place or the number of the secret. Other endings (_file, _id, _url) make it no secret.
_QUALIFIER = r"(?:_(?:prod(?:uction)?|dev(?:elopment)?|stag(?:e|ing)|test|live|local|old|new|[a-z]?\d{1,3})){0,2}"
_SECRET_NAME = re.compile(rf"(?:{_NAMES})(?={_QUALIFIER}\Z)")
_VARIABLE_KEY = re.compile(r"[A-Z]_KEY[A-Z0-9_]{0,60}\Z")
_ENDINGS = ("pass", "pwd", "secret", "token", "key", "credential", "auth")
_ASSIGNMENTS = [
    re.compile(
        rf"{ending}(?P<rest>[a-z_]{{0,6}}{_QUALIFIER})"
        r"\\?['\"]?\]?(?:: ?[a-z&]{3,9}(?= ?= ?['\"]))?"
        r"(?P<sign>[ \t]{0,80}(?::=|=>|=(?!=)|:(?!:)|：)[ \t]{0,80})"
        r"(?:\"(?P<double>(?:[^\"\\\n]|\\.){1,2000}+)\"|\\\"(?P<escaped>[^\"\n]{1,2000}?)\\\""
        r"|'(?P<single>[^'\n]{1,2000})'|['\"]?(?P<bare>[^\s'\",;&`\\，。]{1,2000}))"
    )
    for ending in _ENDINGS
]
# What follows a value's first punctuation, unless that starts the next assignment or command.
_REST_OF_VALUE = re.compile(r"(?:[,;&](?!&|\w+=)[^\s'\",;&`\\]{1,200}){0,20}")
_RANDOM = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?:base64:)?[A-Za-z0-9+/=_-]{24,}|[0-9a-f]{32,}")
_BASE64_WITH_SLASH = re.compile(r"/(?=(?:.*[A-Z]){8})(?=.*\d)[A-Za-z0-9+/=]{30,}")
_PLACEHOLDER = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Za-z_]+|<.*>|\{.*\}|%\(?\w+\)?s?%?|[*x.…_-]+|\[redacted\]"
    r"|none|null|nil|true|false|undefined|str|string|required|optional",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[].*|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+\)*|[(\[{].*")
_WORD = re.compile(r"[A-Za-z_]+[).:\]}]*")
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def find_secrets(text: str) -> list[Span]:
    """Where the secrets are, in order and without overlaps."""
    lowered = text.lower()
    if len(lowered) != len(text):  # A few letters grow when lowered, which would shift positions.
        lowered = text.translate(_ASCII_LOWER)
    # `in` rules a pattern out several times faster than the pattern does.
    spans = [match.span() for opening, pattern in _KEY_PATTERNS if opening in text for match in pattern.finditer(text)]
    spans += [
        match.span(1)
        for pattern in _IN_CONTEXT
        for match in pattern.finditer(lowered)
        if not _PLACEHOLDER.fullmatch(match[1])
    ]
    spans += [*_private_keys(text), *_assigned(text, lowered)]
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def secrets_around(text: str, part: Span, margin: int) -> list[Span]:
    """Those that could touch a part of the text. Only a private key runs over lines, so nearby lines mostly do."""
    start, end = max(part[0] - margin, 0), part[1] + margin
    if text.find("PRIVATE KEY", start, end) < 0:
        line = text.rfind("\n", start, part[0])
        start = max(text.rfind("\n", start, max(line - _NAME_REACH, 0)), start)
        end = found if (found := text.find("\n", part[1], end)) >= 0 else end
    return [(first + start, last + start) for first, last in find_secrets(text[start:end])]


def redact(text: str) -> str:
    return mask(text, find_secrets(text))


def redact_all(texts: list[str]) -> list[str]:
    """As `redact` on each. One pass over them all costs far less than a pass over each short one."""
    starts = list(accumulate((len(text) + 3 for text in texts), initial=0))
    suspects = {
        number
        for start, end in find_secrets("\n\0\n".join(texts))
        for number in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
    }
    return [redact(text) if number in suspects else text for number, text in enumerate(texts)]


def mask(text: str, spans: list[Span]) -> str:
    starts = [0, *(end for _, end in spans)]
    ends = [*(start for start, _ in spans), len(text)]
    return MASK.join(text[start:end] for start, end in zip(starts, ends, strict=True))


def redact_value(value: Any, name: str = "") -> Any:
    """Mask the strings in a JSON value, and any string whose key names it as a secret."""
    if isinstance(value, dict):
        return {redact(key): redact_value(item, key) for key, item in value.items()}
    if isinstance(value, list):
        # In a list of arguments, a flag names the value after it.
        flags = [item[2:] if isinstance(item, str) and item.startswith("--") else "" for item in value]
        return [redact_value(item, flag) for item, flag in zip(value, ["", *flags], strict=False)]
    if isinstance(value, str):
        return MASK if is_named_secret(name, value) else redact(value)
    return value


def is_named_secret(name: str, value: object) -> bool:
    """Whether a JSON key marks its value as a secret."""
    named = _SECRET_NAME.search(name.lower()) if isinstance(value, str) else None
    return named is not None and _is_secret(name[: named.end()], named.start(), str(value), literal=True)


def _private_keys(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" not in text:
        return
    for begin in _KEY_BEGIN.finditer(text):
        limit = begin.end() + _LONGEST_KEY
        if end := _KEY_END.search(text, begin.end(), limit) or _KEY_LINES.match(text, begin.end(), limit):
            yield begin.start(), end.end()
    for end in _KEY_END.finditer(text):
        before = text[max(end.start() - _LONGEST_KEY, 0) : end.start()]
        if lines := _KEY_LINES_REVERSED.match(before[::-1]):
            yield end.start() - lines.end(), end.end()


def _assigned(text: str, lowered: str) -> Iterator[Span]:
    for ending, pattern in zip(_ENDINGS, _ASSIGNMENTS, strict=True):
        for match in pattern.finditer(lowered) if ending in lowered else ():
            start, end = max(match.start() - 16, 0), match.end("rest")
            name, group = text[start:end], match.lastgroup or "bare"
            span = match.span(group)
            # In NAME=value, as in a shell or a .env file, a bare word is no variable.
            is_variable = match["sign"] == "=" and text[match.start() : end].isupper()
            if is_variable and group == "bare" and (rest := _REST_OF_VALUE.match(text, span[1])):
                span = (span[0], rest.end())
            value = text[slice(*span)]
            if named := _SECRET_NAME.search(lowered, start, end):
                if _is_secret(
                    name[: named.end() - start], named.start() - start, value, is_variable or group != "bare"
                ):
                    yield span
            elif _VARIABLE_KEY.search(name) and "PUBLIC" not in name and _RANDOM.fullmatch(value):
                yield span


def _is_secret(name: str, word_at: int, value: str, literal: bool) -> bool:
    word = name[word_at:].lower()
    is_path = value.startswith(("/", "~/", "./")) and not _BASE64_WITH_SLASH.fullmatch(value)
    if _PLACEHOLDER.fullmatch(value) or is_path or value.startswith(" "):
        return False
    if word in ("pass", "pwd", "auth"):
        # Alone or inside another word, these are test results, directories and modes.
        compound = name[word_at - 1 : word_at] in ("_", "-", ".")
        if not (compound and word != "auth") and (len(value) < 12 or " " in value or not _has_digit(value)):
            return False
    is_password = word.startswith(("pass", "pwd"))
    if literal:
        return len(value) >= (3 if is_password else 8) and (is_password or name.isupper() or " " not in value)
    if _CODE.fullmatch(value):
        return False
    if _WORD.fullmatch(value):
        return _is_literal_word(value, is_password)
    return len(value) >= (4 if is_password else 8)


def _is_literal_word(value: str, is_password: bool) -> bool:
    """An unquoted word is a variable, a type or prose, unless it is long and looks like none."""
    if not value.isalpha() or re.search("pass|pwd|secret|token|key", value, re.IGNORECASE):
        return False
    return len(value) >= (8 if is_password else 20)


def _has_digit(value: str) -> bool:
    return any(character.isdigit() for character in value)
