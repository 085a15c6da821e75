"""Secrets that a name points to: in an assignment, a pair of fields, a flag or a sentence."""

from collections.abc import Iterator
from functools import partial

from threadline.redaction import literals, values, vocabulary
from threadline.redaction.names import LONGEST_NAME, Name, classify
from threadline.redaction.rules import QUOTE, REACH, Expression, Rule, Span, Text
from threadline.redaction.values import Kind, Place

# Each name holds one of these.
_STEMS = (
    *("pass", "pw", "psk", "secret", "token", "key", "cred", "auth", "salt", "pepper", "mnemonic"),
    *("_pat", "_pin", "_login", "access_code"),
)
# As in "API key".
_SPACED_KEYS = tuple(f"{word} " for word in vocabulary.SECRET_KEYS)
_OTHER_KEYS = tuple(f"{word} " for word in vocabulary.NOT_SECRET_BEFORE)

# What may close a name: quotation marks, a bracket, or Markdown's emphasis.
_CLOSED = rf"(?:{QUOTE}|[\]*]|</(?:b|strong|code)>){{0,5}}+"
_GAP = r"[ \t\xa0]{0,80}+"
_BREAK = r"(?:\s|\d{1,6}[\t→]|[+>](?= )){0,120}+"
_TYPE = rf"(?:(?:: ?[&\w'<>?. |\[\]]{{1,24}}?| string|\[\d{{0,4}}\])(?= ?= ?(?:{QUOTE}|field\()))?"
_SIGN = r"(?::=|=>|\?=|=(?![=~])|:(?!:)|：|＝)"
_IS = (
    r"(?:is|was|is now|is set to|will be|should be|es|era|é|est|ist|lautet|è|är|er|je|jest|là"
    r"|adalah|это|[—–→-]|->)"
)
_FOR = r"(?:for|of|on|to|de|del|da|do|du|para|pour|für|per|di|voor|от|для|к)"

# The ways from a name to its value.
# Each is tried where the name ends, and ends where the value starts.
_LINKS = {
    "block": rf": [|>][-+]?[ \r]{{0,4}}\n{_BREAK}",
    "below": rf"{_CLOSED}:[ \r]{{0,4}}\n[ \t]{{1,40}}+(?=[^\s:]{{6,200}}+[ \r]{{0,4}}(?:\n|\Z))",
    "sign": (
        rf"{_CLOSED}(?: \([\w ]{{1,20}}\))?{_TYPE}{_GAP}{_SIGN}(?:</(?:b|strong)>|\*\*"
        rf"|[*_](?= ))?{_GAP}"
        rf"(?:\*\*(?!\*)|field\((?:default=)?(?={QUOTE}))?"
    ),
    "field": (
        rf"{_CLOSED},?{_BREAK}{QUOTE}?(?:parameter)?value{QUOTE}?{_GAP}[:=]{_GAP}"
        rf"|(?:</(?:name|key))?>{_BREAK}<(?:value|string)>"
        rf"|{_CLOSED} (?:--[\w-]{{1,20}}+ \S{{1,80}}+ ){{0,3}}--value[= ]"
        rf"|{QUOTE} \{{[^{{}}]{{0,300}}?default{_GAP}={_GAP}"
    ),
    "element": rf"{QUOTE}?>(?:<!\[cdata\[)?(?=[^<\n]{{1,{REACH}}}+</)",
    "default": rf"{_CLOSED}\)?{_GAP}(?:\|\||\?\?|\?:|or|\{{|\.unwrap_or\(){_GAP}(?={QUOTE})",
    "argument": rf"{QUOTE}?(?:,{_BREAK}(?:default ?= ?)?)(?={QUOTE})",
    "call": rf"\((?={QUOTE})",
    "cell": rf"{_CLOSED} {{0,40}}+\| {{0,40}}+",
    "sentence": (
        rf"{_CLOSED}(?:(?: {_FOR}(?: [^\s]{{1,60}}?){{1,4}}?)?(?: {_IS}:?|:)| to"
        rf"| от \w{{1,20}}+) (?:\*\*)?"
        r"| ?(?:[改设設置]{0,2}[是为為]|は|が|を|를|는|은) ?[:：、]? ?"
    ),
    "space": rf"{_CLOSED}[ \t]{{1,40}}+",
}
_LINK = Expression("|".join(f"(?P<{link}>{source})" for link, source in _LINKS.items()))
# Matched backwards from a stem, on the reversed text.
_NAME_START = Expression(r"[A-Za-z0-9_.-]*+")
_SETS_A_VARIABLE = Expression(r"(?:\benv|#define|\bsetx?|\bsetenv|\bset -\w+) +\Z")
_STARTS_A_LINE = Expression(r"(?:\A|\n)[\s\d→+>-]*\Z")
_ENDS_A_LINE = Expression(r"[ \t\r]{0,80}(?:\n|\Z|#)")
_INI_SECTION = Expression(r"(?m)^\[[\w .:-]{1,60}\]\s")
_VALUE_ABOVE = Expression(r"(?:- |\{\s*\")value\"?: ?(\S+)\s+\"?name\"?: ?\"?\Z")
_AS_THE = Expression(r"(?<!\S)\S++ as (?:the|your|my|an?) (?:\w+ )?\Z")
_NEARBY = Expression(
    r"(?P<between>[^\n]{0,48}?(?::\s{1,8}+(?:```\w{0,10}\s{1,4}+)?)?)(?<=[\s\"'`：])"
    r"(?P<value>[A-Za-z0-9][A-Za-z0-9+/]{19,400}+={0,2})(?![\w(:/+=-]|\.\w)"
)
_NOT_A_SECRET = vocabulary.NOT_SECRET_AFTER - {"user", "username"} | vocabulary.NOT_SECRET_BEFORE
_CONNECTION_STRING = Expression(r"(?:[;?&]|(?:user|host|dbname)=\S{1,60} |--from-literal=)\Z")


def _named(stem: Expression, text: Text) -> Iterator[Span]:
    done = 0
    for match in stem.re.finditer(text.lowered):
        start, end = match.span()
        if start < done:
            continue
        if match.lastgroup == "rest":
            behind = _NAME_START.re.match(text.spaced[max(start - LONGEST_NAME, 0) : start][::-1])
            start -= behind.end() if behind else 0
        span = _value_of(text, start, end)
        if span:
            done = span[1]
            yield span


def _value_of(text: Text, start: int, end: int) -> Span | None:
    written = text.spaced[start:end]
    before = text.lowered[max(start - LONGEST_NAME, 0) : start]
    name = classify(written)
    if written.lower() == "key":
        if before.endswith(_OTHER_KEYS):
            return None
        if not before.endswith(_SPACED_KEYS):
            return _plain_key(text, end)
        name = Name(Kind.TOKEN, True)
    if not name:
        return None
    span = _linked(text, (start, end), name, before)
    if not span and name.is_sure:
        span = _nearby(text, end) or _named_afterwards(text, start, name.kind, before)
    return span


def _linked(text: Text, where: Span, name: Name, before: str) -> Span | None:
    start, end = where
    written = text.spaced[start:end]
    link = _LINK.re.match(text.lowered, end)
    if not link or not link.lastgroup or _is_false_link(link.lastgroup, link[0], written, before):
        return None
    bare, quoted = _places(link.lastgroup, link[0], written, before)
    if not name.is_sure:
        bare = quoted = Place.PROSE
    kind, at = name.kind, link.end()
    if written.lower() == "secret" and link.lastgroup in ("space", "sentence"):
        # As in `kubectl get secret db-2`, a secret's name is likelier here than its value.
        kind, quoted = Kind.TOKEN, Place.PROSE
    if link.lastgroup == "element":
        return _element(text, at, kind, quoted)
    if before.endswith("${") and link.lastgroup == "sign":
        return literals.secret_at(text, start - 2, kind, Place.PROSE, quoted)
    span = literals.secret_at(text, at, kind, bare, quoted)
    if (
        span
        or bare is not Place.CODE
        or kind is not Kind.PASSWORD
        or not _STARTS_A_LINE.re.search(before)
    ):
        return span
    is_yaml = link[0].strip() == ":"
    if is_yaml or _INI_SECTION.re.search(text.spaced, max(start - 300, 0), start):
        return _word_alone(text, at)
    return None


def _is_false_link(link: str, linking: str, name: str, before: str) -> bool:
    if name == "PASS" and linking.startswith(":"):
        return True  # A test runner's verdict.
    if link == "space":
        return name.lower() == "pass"  # The verb.
    if link == "argument":
        # Two neighbours in a list are no name and value.
        return not name.startswith("-") and not before.rstrip("\\\"'#: \n").endswith(("(", "{"))
    if link == "call":
        return classify(name.rpartition(".")[2]) is None
    return link == "cell" and "|" not in before


def _places(link: str, linking: str, name: str, before: str) -> tuple[Place, Place]:
    """Where a bare value stands after this link, and where a quoted one does."""
    is_flag = name.startswith("-")
    if link == "sign":
        if linking == "=" and (name.isupper() or is_flag or _is_setting(name, before)):
            return Place.SETTING, Place.SETTING
        return Place.CODE, Place.STRING
    if link in ("field", "block"):
        return Place.STRING, Place.STRING
    if link in ("element", "default"):
        return Place.PROSE, Place.STRING
    if link == "argument" and (
        is_flag or (name.isupper() and before.rstrip("\\\"' ").endswith("("))
    ):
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


def _is_setting(name: str, before: str) -> bool:
    """Whether a lower-case `name=` is a property or part of a connection string, and
    so not code.
    """
    if "." in name:
        return (
            not name.startswith(("self.", "this.")) and _STARTS_A_LINE.re.search(before) is not None
        )
    return _CONNECTION_STRING.re.search(before) is not None


def _nearby(text: Text, end: int) -> Span | None:
    """A long generated word soon after the name, whatever stands between them."""
    match = _NEARBY.re.match(text.spaced, end)
    if not match or not values.is_generated(match["value"]):
        return None
    if not _NOT_A_SECRET.isdisjoint(values.words_of(match["between"])):
        return None
    return match.span("value")


def _plain_key(text: Text, end: int) -> Span | None:
    """The value of something that is only called a key, if it is a secret.

    Most things called only "key" are ids, so it takes a generated value, or a sentence that gives
    one.
    """
    link = _LINK.re.match(text.lowered, end)
    if not link or link.lastgroup not in ("sign", "sentence"):
        return None
    span = literals.secret_at(text, link.end(), Kind.KEY, Place.PROSE, Place.PROSE)
    if not span:
        return None
    value = text.original[slice(*span)]
    if value.rstrip("=").isalnum() and (link.lastgroup == "sentence" or values.is_generated(value)):
        return span
    return None


def _named_afterwards(text: Text, start: int, kind: Kind, before: str) -> Span | None:
    """A secret whose name follows it.

    As in "use X as the password", or a `value` field above its `name`.
    """
    field = _VALUE_ABOVE.re.search(before) if "value" in before else None
    if field:
        return literals.secret_at(
            text, start - len(before) + field.start(1), kind, Place.STRING, Place.STRING
        )
    match = _AS_THE.re.search(before) if " as " in before else None
    if not match:
        return None
    return literals.secret_at(
        text, start - len(before) + match.start(), kind, Place.PROSE, Place.PROSE
    )


def _element(text: Text, at: int, kind: Kind, place: Place) -> Span | None:
    content = text.original[at : text.original.find("</", at)].removesuffix("]]>")
    if values.is_secret(content, kind, place):
        return at, at + len(content)
    return None


def _word_alone(text: Text, at: int) -> Span | None:
    """A secret that is a plain word.

    A plain word is a value when its line holds only the name and it. In code, a comma or a bracket
    would follow.
    """
    literal = literals.read(text, at, values.JUDGED)
    if not literal or not _ENDS_A_LINE.re.match(text.spaced, literal.span[1]):
        return None
    word = text.original[slice(*literal.span)]
    is_plain = word.islower() and word.replace("-", "").isalpha()
    if is_plain and values.is_secret(word, Kind.PASSWORD, Place.STRING):
        return literal.span
    return None


def _stem_rule(stem: str) -> Rule:
    # Most uses of these words are in sentences and code that lead to no value.
    # The look ahead drops many at once.
    rest = r"(?P<rest>[a-z0-9_]{0,40}+(?:[.-][a-z][a-z0-9_]{0,20}+){0,3}+)(?![;)/]|\.\w)"
    return Rule(f"(?i){stem}", partial(_named, Expression(stem + rest)))


def _foreign_rule(word: str) -> Rule:
    return Rule(f"(?i){word}", partial(_named, Expression(word)))


RULES = [
    *map(_stem_rule, _STEMS),
    *map(_foreign_rule, (*vocabulary.FOREIGN_PASSWORDS, *vocabulary.FOREIGN_TOKENS)),
]
