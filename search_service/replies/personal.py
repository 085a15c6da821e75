"""Masks what says who a person is: email addresses, and a user's name in paths and listings."""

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


_NAME = r"[\w.$\\+-]{1,64}"
_MODE = r"[-bcdlps](?:[-r][-w][-xsStT]){3}[@+.]?"
_GAP = r"(?:[ \t]|\\t){1,40}"
# Where programs print an account's name: ls -l, tar -tv, id, stat and env.
_ACCOUNTS = (
    re.compile(rf"{_MODE}{_GAP}\d+{_GAP}({_NAME})(?:{_GAP}({_NAME}))?(?={_GAP}\d)"),
    re.compile(rf"{_MODE}{_GAP}({_NAME})[/: ]({_NAME})(?={_GAP}\d)"),
    re.compile(rf"(?:\b[ug]id|\bgroups)=\d+\(({_NAME})\)"),
    re.compile(rf"\b[UG]id: \( *\d+/ *({_NAME})\)"),
    re.compile(r"\b(?:SUDO_USER|USER|LOGNAME|USERNAME)=([\w.-]{1,64})"),
)
_NOBODY_IN_PARTICULAR = {"root", "wheel", "staff", "admin", "users", "nobody", "nogroup", "daemon"}
_LINE_START = r"(?:^|(?<=\\n))"


def masker(home: str, folder: str = "") -> Callable[[str], str]:
    """A function that masks addresses, home folders and users' names in a text.

    `home` is the caller's, which may lie anywhere. `folder` is the session's, which may lie in
    another person's.
    """
    known = _known_users(home, folder)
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
        for pattern in _ACCOUNTS:
            text = pattern.sub(_without_accounts, text)
        return known.sub(USER_MASK, text) if known else text

    return mask


def _without_accounts(found: re.Match[str]) -> str:
    text = found[0]
    for group in range(found.re.groups, 0, -1):
        name = found[group]
        if name and not name.isdigit() and name not in _NOBODY_IN_PARTICULAR:
            start, end = found.start(group) - found.start(), found.end(group) - found.start()
            text = text[:start] + USER_MASK + text[end:]
    return text


def _known_users(home: str, folder: str) -> re.Pattern[str] | None:
    """Finds the owners of these folders in a shell's prompt, and in whoami, ps and lsof.

    A name is often a word too, so it is not masked just anywhere.
    """
    names = set(re.findall(r"[\\/](?:home|Users)[\\/]([^\\/]+)", folder))
    names.add(re.split(r"[\\/]", home)[-1])
    names -= {"", *_NOBODY_IN_PARTICULAR}
    if not names:
        return None
    name = f"(?:{'|'.join(map(re.escape, sorted(names)))})"
    places = (
        rf"{_LINE_START}{name}(?=\r?$|\\n| +\d+ +\d)",
        rf"(?<![\w./@-]){name}(?=@[A-Za-z])",
        rf"(?<=\d ){name}(?= +(?:\d+[rwu]?|cwd|txt|mem) )",
    )
    return re.compile("|".join(places), re.MULTILINE)
