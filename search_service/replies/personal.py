"""Masks what says who a person is: email addresses, and the name in a home folder's path."""

import re
from collections.abc import Callable

from threadline.redaction import EMAIL_MASK, USER_MASK

# Chinese has no spaces, so a letter that runs into an address or a path is one of the Latin
# alphabets' only.
_LETTER = r"0-9A-Za-z\u00c0-\u024f"
_ESCAPE = r"\\[nrt]"
# git@ is a service's address.
_EMAIL = re.compile(
    rf"(?:(?<={_ESCAPE})|(?<![{_LETTER}_.+-])(?!(?<=\\)[nrt]))(?!git@)[{_LETTER}_.+-]{{1,64}}(?:@"
    r"|%40)"
    rf"(?:[{_LETTER}-]{{1,63}}\.){{1,8}}[A-Za-z]{{2,24}}(?![{_LETTER}])"
)
_NOT_AN_ADDRESS = re.compile(r"@\dx\.\w+$")
# A path also starts after an escape, a compiler's flag, or the place where a system mounts the
# homes.
_BEFORE_A_HOME = (
    _ESCAPE,
    r"\s-[A-Za-z]",
    "^-[A-Za-z]",
    "-isystem",
    "/[a-z]",
    "/var",
    "/usr",
    "/export",
    "/Data",
)
_START = "|".join([rf"(?<![{_LETTER}_.])", *(f"(?<={one})" for one in _BEFORE_A_HOME)])
# The last pattern is the form that agents give a folder's name.
_HOMES = (
    re.compile(r"((?i:[a-z]:[\\/]+users)[\\/]+)(?:[^\\/\n\"'`:*?<>|]{1,64}(?=[\\/])|[\w.-]{1,64})"),
    re.compile(rf"((?=[\\/])(?:{_START})\\?/(?:home|Users)\\?/)[\w.-]{{0,63}}\w"),
    re.compile(r"(\\wsl(?:\$|\.localhost)\\+[\w.-]{1,64}\\+home\\+)[\w.-]{0,63}\w"),
    re.compile(r"(%(?:2F|5C)(?:home|Users)%(?:2F|5C))[\w.-]{1,64}"),
    re.compile(r"((?<![\w])-(?:home|Users)-)[A-Za-z0-9]{1,64}"),
)


def masker(home: str) -> Callable[[str], str]:
    """A function that masks addresses and home folders in a text.

    `home` is the caller's, which may lie anywhere.
    """
    as_path = re.escape(home)
    as_name = re.sub(r"[^A-Za-z0-9]", "-", home)
    own = {
        rf"{as_path}(?![\w-]|\.\w)": f"/home/{USER_MASK}",
        rf"(?<!\w){as_name}(?!\w)": f"-home-{USER_MASK}",
    }

    def mask(text: str) -> str:
        if "@" in text or "%40" in text:
            text = _EMAIL.sub(
                lambda found: found[0] if _NOT_AN_ADDRESS.search(found[0]) else EMAIL_MASK, text
            )
        if home.count("/") > 1:
            for form, masked in own.items():
                text = re.sub(form, masked, text)
        for pattern in _HOMES:
            text = pattern.sub(
                lambda found: found[0] if USER_MASK in found[0] else found[1] + USER_MASK, text
            )
        return text

    return mask
