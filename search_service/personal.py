"""Masks what says who a person is: email addresses, and the name in a home folder's path."""

import re
from collections.abc import Callable

from threadline.redaction import EMAIL_MASK, USER_MASK

# git@ is a service's address. The last pattern is the form that agents give a folder's name.
_EMAIL = re.compile(r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b", re.ASCII)
_NOT_AN_ADDRESS = re.compile(r"@\dx\.\w+$")
_HOMES = (
    re.compile(r"((?i:\b[a-z]:[\\/]+users)[\\/]+)(?:[^\\/\n\"'`:*?<>|]{1,64}(?=[\\/])|[\w.-]{1,64})"),
    re.compile(r"((?:(?<![\w.])|(?<=/mnt/\w))/(?:home|Users)/)[\w.-]{0,63}\w"),
    re.compile(r"(%2F(?:home|Users)%2F)[\w.-]{1,64}"),
    re.compile(r"((?<![\w])-(?:home|Users)-)[A-Za-z0-9]{1,64}"),
)


def masker(home: str) -> Callable[[str], str]:
    """`home` is the caller's, which may lie anywhere."""
    own = re.compile(rf"{re.escape(home)}(?![\w-])") if home.count("/") > 1 else None

    def mask(text: str) -> str:
        if "@" in text:
            text = _EMAIL.sub(lambda found: found[0] if _NOT_AN_ADDRESS.search(found[0]) else EMAIL_MASK, text)
        text = own.sub(f"/home/{USER_MASK}", text) if own else text
        for pattern in _HOMES:
            text = pattern.sub(lambda found: found[0] if USER_MASK in found[0] else found[1] + USER_MASK, text)
        return text

    return mask
