"""Judges whether a name, such as a variable's or a field's, says that its value is a secret."""

from functools import lru_cache
from typing import NamedTuple

from threadline.redaction import values, vocabulary
from threadline.redaction.values import Kind, Place

LONGEST_NAME = 80
_PASSWORD_ENDINGS = (
    "password",
    "passwd",
    "passphrase",
    "secret",
    "passcode",
    "mnemonic",
    "requirepass",
    "masterauth",
)
_SHORT_PASSWORDS = (
    "pass",
    "pw",
    "pwd",
    "psk",
    "storepass",
    "keypass",
    "dbpass",
    "sshpass",
    "rootpw",
    "bindpw",
)
_TOKEN_ENDINGS = (
    "token",
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "authkey",
    "credential",
    "credentials",
)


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
            is_owned = vocabulary.OWNERS.issuperset(
                word for word in words[number + 1 :] if len(word) > 1
            )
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
        return Name(Kind.PASSWORD, before not in vocabulary.ABOUT_A_PASSWORD)
    if word in _SHORT_PASSWORDS:
        return Name(Kind.PASSWORD, bool(before) and before not in vocabulary.ABOUT_A_PASSWORD)
    if (word == "pin" and before in ("admin", "user", "card", "sim")) or (before, word) == (
        "access",
        "code",
    ):
        return Name(Kind.PASSWORD, False)
    if word in ("salt", "pepper") or (word == "login" and before):
        return Name(Kind.KEY, False)
    if before in vocabulary.NOT_SECRET_BEFORE:
        return None
    if word == "key" and before == "secret":
        return Name(Kind.PASSWORD, True)
    if word.endswith(_TOKEN_ENDINGS) or (word == "key" and before in vocabulary.SECRET_KEYS):
        return Name(Kind.TOKEN, True)
    if word in ("auth", "creds", "secrets") or (
        word in ("key", "keys", "tokens", "pat") and before
    ):
        return Name(Kind.KEY, False)
    return None


def marks_as_secret(name: str, value: str) -> bool:
    """Whether a JSON key marks its value as a secret."""
    found = classify(name[-LONGEST_NAME:])
    if not found:
        return False
    place = Place.STRING
    if not found.is_sure:
        place = Place.PROSE
    elif name.isupper():
        place = Place.SETTING
    return values.is_secret(value, found.kind, place)
