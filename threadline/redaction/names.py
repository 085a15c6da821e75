"""Secrets that a name points to: in an assignment, a pair of fields, a flag, a table or a sentence."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from threadline.redaction import literals, values, vocabulary
from threadline.redaction.rules import QUOTE, REACH, Expression, Rule, Span, Text
from threadline.redaction.values import Kind, Place

_LONGEST_NAME = 80
# Each name holds one of these.
_STEMS = ("pass", "pw", "psk", "secret", "token", "key", "cred", "auth", "salt", "pepper", "mnemonic", "_pat", "_pin")
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "secret", "mnemonic", "requirepass", "masterauth")
_SHORT_PASSWORDS = ("pass", "pw", "pwd", "psk", "storepass", "keypass", "dbpass", "sshpass", "rootpw", "bindpw")
_TOKEN_ENDINGS = ("token", "apikey", "secretkey", "accesskey", "privatekey", "authkey", "credential", "credentials")
# As in "API key".
_SPACED_KEYS = tuple(f"{word} " for word in vocabulary.SECRET_KEYS)
# Before "pass", these mean a round of work.
_ROUNDS = ("first", "second", "third", "last", "next", "single", "multi", "two", "render", "low", "high", "should")


class Name(NamedTuple):
    kind: Kind
    is_sure: bool
    """False when the name may mean something else, so that only the value's own look can decide."""


@lru_cache(maxsize=4096)
def classify(name: str) -> Name | None:
    """What a name such as DB_PASSWORD_ADMIN or apiKey holds, or None if it holds no secret."""
    if name.lower() in vocabulary.FOREIGN_PASSWORDS:
        return Name(Kind.PASSWORD, True)
    if name.lower() in vocabulary.FOREIGN_TOKENS:
        return Name(Kind.TOKEN, False)
    words = values.words_of(name)
    if values.is_file_name(name) or words[:2] == ["public", "key"]:
        return None
    for number in reversed(range(len(words))):
        found = _by_word(words[number], words[number - 1] if number else "")
        if found:
            is_owned = vocabulary.OWNERS.issuperset(word for word in words[number + 1 :] if len(word) > 1)
            if is_owned:
                return found
            # Go's tests and most functions hold such words too, but not in this spelling.
            if found.kind is Kind.PASSWORD and (name.isupper() or name.islower()):
                return Name(Kind.PASSWORD, False)
            return Name(Kind.KEY, False)
        if words[number] in vocabulary.NOT_SECRET_AFTER:
            return None
    return None


def _by_word(word: str, before: str) -> Name | None:
    if word.endswith(_PASSWORD_ENDINGS):
        return Name(Kind.PASSWORD, True)
    if word in _SHORT_PASSWORDS:
        return Name(Kind.PASSWORD, bool(before) and before not in _ROUNDS)
    if word == "pin" and before in ("admin", "user", "card", "key", "token", "sim"):
        return Name(Kind.PASSWORD, True)
    if word in ("salt", "pepper"):
        return Name(Kind.KEY, False)
    if before in vocabulary.NOT_SECRET_BEFORE:
        return None
    if word == "key" and before == "secret":
        return Name(Kind.PASSWORD, True)
    if word.endswith(_TOKEN_ENDINGS) or (word == "key" and before in vocabulary.SECRET_KEYS):
        return Name(Kind.TOKEN, True)
    if word in ("auth", "creds", "secrets") or (word in ("key", "pat") and before):
        return Name(Kind.KEY, False)
    return None


def marks_as_secret(name: str, value: str) -> bool:
    """Whether a JSON key marks its value as a secret."""
    found = classify(name[-_LONGEST_NAME:])
    if not found:
        return False
    place = Place.STRING
    if not found.is_sure:
        place = Place.PROSE
    elif name.isupper():
        place = Place.SETTING
    return values.is_secret(value, found.kind, place)


# What may close a name: quotation marks, a bracket, or Markdown's emphasis.
_CLOSED = rf"(?:{QUOTE}|[\]*]){{0,5}}+"
_GAP = r"[ \t\xa0]{0,80}+"
_BREAK = r"(?:\s|\d{1,6}[\t→]|[+>](?= )){0,120}+"
_TYPE = rf"(?:(?:: ?[&\w'<>?. |\[\]]{{1,24}}?| string|\[\d{{0,4}}\])(?= ?= ?{QUOTE}))?"
_SIGN = r"(?::=|=>|\?=|=(?![=~])|:(?!:)|：|＝)"
_IS = r"(?:is|was|is now|is set to|will be|should be|es|era|é|est|ist|lautet|è|är|er|je|jest|là|adalah|это|[—–→-]|->)"
_FOR = r"(?:for|of|on|to|de|del|da|do|du|para|pour|für|per|di|voor|от|для|к)"

# The ways from a name to its value. Each is tried where the name ends, and ends where the value starts.
_LINKS = {
    "block": rf": [|>][-+]?[ \r]{{0,4}}\n{_BREAK}",
    "sign": rf"{_CLOSED}(?: \([\w ]{{1,20}}\))?{_TYPE}{_GAP}{_SIGN}(?:\*\*|[*_](?= ))?{_GAP}(?:\*\*(?!\*))?",
    "field": (
        rf"{_CLOSED},?{_BREAK}{QUOTE}?(?:parameter)?value{QUOTE}?{_GAP}[:=]{_GAP}"
        rf"|</(?:name|key)>{_BREAK}<(?:value|string)>"
        rf"|{QUOTE} \{{[^{{}}]{{0,300}}?default{_GAP}={_GAP}"
    ),
    "element": rf"{QUOTE}?>(?:<!\[cdata\[)?(?=[^<\n]{{1,{REACH}}}+</)",
    "default": rf"{_CLOSED}\)?{_GAP}(?:\|\||\?\?|\?:|or|\{{|\.unwrap_or\(){_GAP}(?={QUOTE})",
    "argument": rf"{QUOTE}(?:,{_BREAK}(?:default ?= ?)?| )(?={QUOTE})",
    "call": rf"\((?={QUOTE})",
    "cell": rf"{_CLOSED} {{0,40}}+\| {{0,40}}+",
    "sentence": (
        rf"{_CLOSED}(?:(?: {_FOR}(?: [^\s]{{1,40}}+){{1,4}}?)?(?: {_IS}:?|:)| to| as| от \w{{1,20}}+) (?:\*\*)?"
        r"| ?(?:[改设設置]{0,2}[是为為]|は|が|를|는|은) ?[:：、]? ?"
    ),
    "space": rf"{_CLOSED}[ \t]{{1,40}}+",
}
_LINK = Expression("|".join(f"(?P<{link}>{source})" for link, source in _LINKS.items()))
# Matched backwards from a stem, on the reversed text.
_NAME_START = Expression(r"[A-Za-z0-9_.-]*+")
_SETS_A_VARIABLE = Expression(r"(?:\benv|#define|\bsetx?|\bsetenv|\bset -\w+) +\Z")
_STARTS_A_LINE = Expression(r"(?:\A|\n)[\s\d→+>-]*\Z")
_ENDS_A_LINE = Expression(r"[ \t\r]{0,80}(?:\n|\Z|#)")
_CONNECTION_STRING = Expression(r"(?:[;?&]|(?:user|host|dbname)=\S{1,60} |--from-literal=)\Z")


def _named(stem: Expression, text: Text) -> Iterator[Span]:
    done = 0
    for match in stem.re.finditer(text.lowered):
        start, end = match.span()
        if start < done:
            continue
        if match.lastgroup == "rest":
            behind = _NAME_START.re.match(text.spaced[max(start - _LONGEST_NAME, 0) : start][::-1])
            start -= behind.end() if behind else 0
        span = _value_of(text, start, end)
        if span:
            done = span[1]
            yield span


def _value_of(text: Text, start: int, end: int) -> Span | None:
    written = text.spaced[start:end]
    before = text.lowered[max(start - _LONGEST_NAME, 0) : start]
    name = classify(written)
    if written.lower() == "key" and before.endswith(_SPACED_KEYS):
        name = Name(Kind.TOKEN, True)
    if not name:
        return None
    link = _LINK.re.match(text.lowered, end)
    if not link:
        return None
    bare, quoted = _places(link.lastgroup or "", link[0], written, before)
    if not name.is_sure:
        bare = quoted = Place.PROSE
    if link.lastgroup == "space" and written.lower() == "secret":
        # As in `kubectl get secret db-2`, a secret's name is likelier here than its value.
        name = Name(Kind.TOKEN, False)
    at = link.end()
    if link.lastgroup == "element":
        return _element(text, at, name.kind, quoted)
    if before.endswith("${") and link.lastgroup == "sign":
        return literals.secret_at(text, start - 2, name.kind, Place.PROSE, quoted)
    if written == "PASS" and link[0].startswith(":"):
        return None  # A test runner's verdict.
    span = literals.secret_at(text, at, name.kind, bare, quoted)
    if not span and bare is Place.CODE and link[0].strip() == ":" and name.kind is Kind.PASSWORD:
        return _word_in_yaml(text, at, before)
    return span


def _places(link: str, linking: str, name: str, before: str) -> tuple[Place, Place]:
    """Where a bare value stands after this link, and where a quoted one does."""
    is_flag = name.startswith("-")
    if link == "sign":
        if linking == "=" and (name.isupper() or is_flag or "." in name[1:] or _CONNECTION_STRING.re.search(before)):
            # In `self.password=word`, a dot does not make a setting.
            if not name.startswith(("self.", "this.")):
                return Place.SETTING, Place.SETTING
        return Place.CODE, Place.STRING
    if link in ("field", "block"):
        return Place.STRING, Place.STRING
    if link in ("element", "default"):
        return Place.PROSE, Place.STRING
    if link == "argument" and (is_flag or (name.isupper() and before.rstrip("\\\"' ").endswith("("))):
        return Place.PROSE, Place.STRING
    if link == "call" and name.rpartition(".")[2].startswith(("set", "with")):
        return Place.PROSE, Place.STRING
    if link == "space" and _SETS_A_VARIABLE.re.search(before) and name.isupper():
        return Place.STRING, Place.STRING
    if link == "space" and is_flag:
        return Place.CODE, Place.SETTING
    if link == "space" and (name == "PASSWORD" or before.endswith(("with ", "encrypted "))):
        return Place.PROSE, Place.STRING
    if link == "sentence":
        return Place.PROSE, Place.STRING
    return Place.PROSE, Place.PROSE


def _element(text: Text, at: int, kind: Kind, place: Place) -> Span | None:
    content = text.original[at : text.original.find("</", at)].removesuffix("]]>")
    if values.is_secret(content, kind, place):
        return at, at + len(content)
    return None


def _word_in_yaml(text: Text, at: int, before: str) -> Span | None:
    """A plain word is a value when its line holds only the name and it. In code, a comma or a bracket would follow."""
    literal = literals.read(text, at, values.JUDGED)
    if not literal or not _STARTS_A_LINE.re.search(before) or not _ENDS_A_LINE.re.match(text.spaced, literal.span[1]):
        return None
    word = text.original[slice(*literal.span)]
    is_plain = word.islower() and word.replace("-", "").isalpha()
    if is_plain and values.is_secret(word, Kind.PASSWORD, Place.STRING):
        return literal.span
    return None


_TABLE_RULE = Expression(r"\|[ \r]{0,4}\n[ \t]{0,40}\| ?:?--[-:| \r]{0,400}+\n")


def _table_columns(text: Text) -> Iterator[Span]:
    """The cells under a heading such as Password, in a Markdown table."""
    for rule in _TABLE_RULE.re.finditer(text.spaced):
        heading = text.spaced[max(rule.start() - 400, 0) : rule.start()].rpartition("\n")[2]
        columns = [classify(cell.strip(" *`")[:_LONGEST_NAME]) for cell in heading.split("|")]
        if not any(columns):
            continue
        at = rule.end()
        for row in text.spaced[at : at + REACH - 800].split("\n"):
            if "|" not in row or "--" in row[:8]:
                break
            yield from _cells(text, at, row, columns)
            at += len(row) + 1


def _cells(text: Text, at: int, row: str, columns: list[Name | None]) -> Iterator[Span]:
    for cell, name in zip(row.split("|"), columns, strict=False):
        if name:
            span = literals.secret_at(text, at + len(cell) - len(cell.lstrip()), name.kind, Place.PROSE, Place.PROSE)
            if span:
                yield span
        at += len(cell) + 1


def _stem_rule(stem: str) -> Rule:
    # Most uses of these words are in sentences and code that lead to no value. The look ahead drops many at once.
    rest = rf"(?P<rest>[a-z0-9_]{{0,40}}+(?:[.-][a-z][a-z0-9_]{{0,20}}+){{0,3}}+)(?![,;)/.])"
    return Rule(f"(?i){stem}", partial(_named, Expression(stem + rest)))


def _foreign_rule(word: str) -> Rule:
    return Rule(f"(?i){word}", partial(_named, Expression(word)))


RULES = [
    *map(_stem_rule, _STEMS),
    *map(_foreign_rule, (*vocabulary.FOREIGN_PASSWORDS, *vocabulary.FOREIGN_TOKENS)),
    Rule(r"\| ?:?--", _table_columns),
]
