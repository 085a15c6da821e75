"""Judges whether a value is a secret, or is code, prose or a stand-in for one."""

from enum import Enum, auto
from functools import lru_cache

from threadline.redaction import vocabulary
from threadline.redaction.rules import Expression

# A value is judged by its start, so that the cost of one does not grow with its length.
JUDGED = 200
_SAMPLE = 64


class Kind(Enum):
    """What the name beside a value says that it is."""

    PASSWORD = auto()
    """Chosen by a person, so it may be any word."""
    TOKEN = auto()
    """Mostly issued by a machine."""
    KEY = auto()
    """Perhaps no secret at all, so only a long random value counts."""


class Place(Enum):
    """How sure it is that the text here is a value, from least to most."""

    PROSE = auto()
    CODE = auto()
    """Unquoted after a sign, where a variable or a type could stand."""
    STRING = auto()
    """Quoted, where a label or a message could stand."""
    SETTING = auto()
    """An environment variable, a program's argument or part of an address."""


_PIECE = Expression(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRONOUNCEABLE = Expression(
    r"(?!.*[^aeiouy]{5})(?!.*(?:q[^ul]|[jvxz][^aeiouyptc]))(?=.*[aeiouy]).{3,}"
)
_DIGIT_EDGE = Expression(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])")
_HUMP = Expression(r"[a-z][A-Z]|[A-Z]{2}[a-z]")
# The names of ciphers' classes are full of digits and capitals.
_TYPE_ENDINGS = ("PrivateKey", "PublicKey", "Token", "Secret", "Password")
_DIGIT = Expression(r"[0-9]")
_SIGN_INSIDE = Expression(r"\w[!@#$%^&*+]+\w")
_SLUG = Expression(r"(?:(?:[A-Za-z][a-z]{0,13}+\d{0,5}+|[A-Z]{2,14}+|\d{1,8}+)(?:[-_.]++|\Z))++")
_BLANKED = Expression(r"(?i)\.\.\.|…|\*\*\*|•••|xxxx|\Axxx\Z|0{12}|\[redacted\]")
_TEMPLATE = Expression(
    r"\$\{|\$\([a-z(]|\{\{|[#%]\{\w|<%|\\\(\w+\)|\{[a-z_][\w.\[\]'\"!:()]*\}|\{\d?\}"
    r"|\A(?:\\x\w\w|\\0)\Z"
    r"|\A(?:<.*>|<[a-zA-Z][a-z_-]*|\{.*\}|\[.*\][+*]?|%\(?\w+\)?[s%]|(?:%[-+#]?\w\W?)+"
    r"|\$\d\d?|\$\w+:\w+)\Z"
)
_VARIABLE = Expression(r"\\*[$:@][A-Za-z_]\w*|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_LOCATION = Expression(
    r"(?:~|\.\.?|\$\w+)?/[\w.@/{}:-]*\Z|[A-Za-z]:\\|[a-z][a-z0-9+]{1,12}://|arn:|(?:env"
    r"|file|vault|ssm):"
    r"|\d?>"
)
_FILE_NAME = Expression(
    r"[\w./@-]+\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|php|cs|sh|md|txt|json|ya?ml|toml|pem|html|css"
    r"|vue|sql)(?::\d+)*"
)
_NUMERIC = Expression(
    r"[\^~<>=v]{0,2}\d+(?:\.[\dx]+)+(?:[-+][\w.]+)?|\d{4}-\d\d-\d\d[\dT:.Z+-]*|#[0-9a-fA-F]{3,8}"
    r"|0x[0-9a-fA-F]{1,8}"
    r"|\d+(?:[-,_/:]\d+)+|\d{1,4}\+?-?[a-z]{1,10}"
)
_RULES_OF_A_FORM = Expression(r"[a-z_]+(?::[\w,.]+)?(?:\|[a-z_]+(?::[\w,.]+)?)+")
# A name that is called, indexed or reached into, or a value that opens with a bracket or an
# operator.
_EXPRESSION = Expression(
    r"[!&*@$:+-]{0,2}[A-Za-z_]\w*+(?:[(\[{]|<[\w&'(\[]|[?!]{0,2}\.[A-Za-z_(\[$]|::|->|![(\[]"
    r"|\)?[,;)]\w*[.(=])"
    r"|![01]\b"
    r"|[(\[{]|<-|/[\^(\[\\]|\?|=|-[-a-zA-Z]\Z|--"
)
# Code even where a setting could stand, as in Python's f(PASSWORD=settings.PASSWORD).
_LOOKUP = Expression(r"(?:os|process|settings|config|self|this|env|args)\.[A-Za-z_]")
_CAMEL_CASE = Expression(r"[a-z]++\d[a-z]*+(?:[A-Z][a-z]{2,}+)++")
_IDENTIFIER = Expression(r"[!&*@$:]{0,2}[A-Za-z_]+\d?[?!]?|[a-z\d]++(?:_[a-z\d]++){2,}+")
_KEY_CHARACTERS = Expression(r"(?:base64:)?[A-Za-z0-9+/=_.,~%-]{20,}")
# Google and others issue passwords for applications in groups of four characters.
APP_PASSWORD = Expression(r"[a-z0-9]{4}(?: [a-z0-9]{4}){3,}")


def is_secret(value: str, kind: Kind, place: Place) -> bool:
    return _is_secret(value[:JUDGED], kind, place)


# The same few values follow a name again and again.
@lru_cache(maxsize=4096)
def _is_secret(value: str, kind: Kind, place: Place) -> bool:
    if len(value) < 3 or _stands_in(value):
        return False
    if kind is Kind.KEY:
        return (
            _KEY_CHARACTERS.re.fullmatch(value) is not None
            and is_random(value)
            and not _is_code(value)
        )
    if " " in value:
        return _is_passphrase(value, kind, place)
    if _LOOKUP.re.match(value):
        return False
    if place in (Place.PROSE, Place.CODE) and _is_code(value):
        return False
    if kind is Kind.TOKEN:
        return _is_token(value, place)
    return _is_password(value, place)


def is_key_body(body: str) -> bool:
    """Whether what follows a vendor's prefix is a key, and not a branch's name or a row of x's."""
    body = body[:JUDGED]
    if len(set(body[-16:])) <= 2:
        return False
    is_slug = _SLUG.re.fullmatch(body) is not None and not (body.isalnum() and not body.islower())
    return not is_slug and (is_random(body) or _has_digit(body) or body.isupper())


def is_random(value: str) -> bool:
    """Whether it is not made of words.

    Digits scattered among letters, or too few syllables, give that away.
    """
    if value.rstrip("(").endswith(_TYPE_ENDINGS):
        return False
    value = value[:_SAMPLE]
    if len(_DIGIT_EDGE.re.findall(value)) >= 4 and not _SLUG.re.fullmatch(value):
        return True
    pieces = words_of(value)
    letters = sum(map(len, pieces))
    if (
        len(_HUMP.re.findall(value)) >= 3
        and letters < 3.5 * len(pieces)
        and value.count("_") + value.count(".") < 3
    ):
        return True
    in_words = sum(len(piece) for piece in pieces if _PRONOUNCEABLE.re.match(piece))
    return letters >= 5 and in_words < 0.5 * letters


def is_file_name(text: str) -> bool:
    return _FILE_NAME.re.fullmatch(text) is not None


def words_of(text: str) -> list[str]:
    """The words of snake_case or camelCase, in lower case."""
    return [piece.lower() for piece in _PIECE.re.findall(text)]


def _stands_in(value: str) -> bool:
    if value.lower() in vocabulary.ORDINARY or value[0] in " ,)" or _NUMERIC.re.fullmatch(value):
        return True
    if _BLANKED.re.search(value) or _RULES_OF_A_FORM.re.fullmatch(value):
        return True
    if is_file_name(value):
        return True
    if _TEMPLATE.re.search(value):
        # A generated password may hold braces by chance.
        return "${" in value or "{{" in value or value[0] in "<{[%$" or not is_generated(value)
    if _LOCATION.re.match(value):
        # Base64 may begin with a slash.
        is_base64 = len(value) >= 24 and value.replace("/", "").isalnum() and is_random(value)
        return not is_base64
    if _VARIABLE.re.fullmatch(value):
        return value.isupper() or not (_has_digit(value[:-1]) or is_random(value))
    return not vocabulary.STAND_INS.isdisjoint(words_of(value[:_SAMPLE])) and not is_random(value)


def _is_code(value: str) -> bool:
    match = _EXPRESSION.re.match(value)
    if not match:
        return False
    # A generated password can look like a call or a member, but its parts are no words.
    if sum(map(value.count, "().;{}")) > 2 or not is_random(value):
        return True
    return len(_DIGIT_EDGE.re.findall(value)) < 4 and not is_generated(value)


def is_generated(value: str) -> bool:
    """Whether it is random in both cases and digits, as no hash, UUID or name is."""
    value = value[:JUDGED]
    has_both_cases = value != value.lower() and value != value.upper()
    return (
        len(value) >= 10
        and has_both_cases
        and len(_DIGIT_EDGE.re.findall(value)) >= 3
        and is_random(value)
    )


def _is_passphrase(value: str, kind: Kind, place: Place) -> bool:
    if (
        is_generated(max(value.split(), key=len))
        and len(value.split()) <= 4
        and kind is Kind.PASSWORD
    ):
        return True
    if kind is Kind.PASSWORD and APP_PASSWORD.re.fullmatch(value) and is_random(value):
        return True
    if kind is not Kind.PASSWORD or place is Place.PROSE:
        return False
    if place is Place.SETTING:
        return True
    is_sentence = value[-1] in ".?:… " or (value[0].isupper() and not _has_digit(value))
    is_plain = value.isascii() and value.replace(" ", "").rstrip("!").isalnum()
    return is_plain and not is_sentence and vocabulary.MESSAGE.isdisjoint(value.lower().split())


def _is_token(value: str, place: Place) -> bool:
    if len(value) < (16 if place is Place.PROSE else 8) or not value.isascii():
        return False
    if is_random(value) and (len(value) >= 16 or _has_digit(value) or place is Place.SETTING):
        return True
    words = words_of(value)
    if place is Place.PROSE or _describes(words) or _is_technical(words):
        return False
    if value.isdigit():
        return len(value) >= 12
    if place is Place.CODE and _IDENTIFIER.re.fullmatch(value):
        return False
    if place is Place.SETTING:
        return _has_digit(value) or len(value) >= 16
    # More words than two make the name of something, such as a design token.
    return _has_digit(value) and len(words) <= 2 and "." not in value and not value.startswith("-")


def _is_password(value: str, place: Place) -> bool:
    words = words_of(value[:_SAMPLE])
    if place is Place.SETTING:
        return value.lower() not in vocabulary.NAMING
    if not value.isascii() and not (_has_digit(value) and words):
        return False
    if value.isdigit():
        return len(value) >= (4 if place is Place.STRING else 6)
    if place is not Place.STRING and _CAMEL_CASE.re.fullmatch(value):
        return False
    if len(value) >= 8 and is_random(value) and (_has_digit(value) or not _describes(words)):
        return True
    if not words or _is_technical(words):
        return False
    if place is Place.STRING:
        is_label = value.rstrip(":").istitle() and value.rstrip(":").isalpha()
        return _has_digit(value) or not (
            is_label or _describes(words) or value.lower() in vocabulary.FOREIGN_PASSWORDS
        )
    if _IDENTIFIER.re.fullmatch(value) and ("_" in value or (_describes(words) and len(words) > 1)):
        return False
    return len(value) >= 6 and (_has_digit(value) or _SIGN_INSIDE.re.search(value) is not None)


def _describes(words: list[str]) -> bool:
    return not vocabulary.NAMING.isdisjoint(words)


def _is_technical(words: list[str]) -> bool:
    return not vocabulary.TECHNICAL.isdisjoint([*words, "".join(words)])


def _has_digit(value: str) -> bool:
    return _DIGIT.re.search(value) is not None
