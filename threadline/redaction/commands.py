"""Passwords given to programs by a short flag or by position, which only the program's name gives
away.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from threadline.redaction import literals
from threadline.redaction.rules import QUOTE, REACH, Expression, Rule, Span, Text
from threadline.redaction.values import Kind, Place

# Between two arguments, in a shell or in a list of strings.
# The next one's opening quotation mark is left to read.
_THEN = rf"(?:{QUOTE}?,?(?:\s|\\(?=\s)){{1,80}}+|{QUOTE},)"
_USER = r"[^\s:%\"']{0,100}+"
# A command goes on past the end of a line that ends in a backslash, or in a list's comma.
_COMMAND = Expression(r"(?:[^\n ]++| (?!\| |&& )|(?<=[\\,^`])\n|(?<=[\\,^`][\r ])\n)*+")


def _flag(flags: str) -> str:
    return rf"-(?<![\w-]-)(?:{flags})(?:=|{_THEN})"


def _joined(flag: str) -> str:
    return rf"-(?<![\w-]-){flag}(?=[^\s,])(?!{QUOTE}[,\s\]])"


# The programs, and what stands directly before the password among their arguments.
_PROGRAMS = [
    ("sshpass", rf"\A{_THEN}(?:-[ve] )?-p{_THEN}?"),
    (
        "docker podman buildah nerdctl skopeo helm oras az oc cf",
        rf"\A[^\n]{{0,20}}?\blogin\b[\s\S]*?{_flag('p')}",
    ),
    ("redis-cli valkey-cli keydb-cli", _flag("a")),
    ("mysql mysqldump mysqladmin mysqlimport mariadb mariadb-dump 7z 7za rar unrar", _joined("p")),
    (
        "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell twine",
        _flag("p"),
    ),
    ("sqlcmd bcp osql zip unzip mosquitto_pub mosquitto_sub ipmitool", _flag("P")),
    (
        "ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldappasswd add-generic-password",
        _flag("w"),
    ),
    ("ssh-keygen", _flag("N|P")),
    ("openssl", rf"\bpass:|{_flag('k')}"),
    ("curl", rf"(?:{_flag('[a-zA-Z]{0,4}u|U|-user|-proxy-user')}|{_joined('u')}){QUOTE}?{_USER}:"),
    ("smbclient rpcclient", rf"{_flag('U')}{QUOTE}?{_USER}%"),
    ("lftp", rf"{_flag('u')}{QUOTE}?[\w.@-]{{1,100}}+,"),
    (
        "htpasswd",
        r"\A -[a-zA-Z]{0,4}b[a-zA-Z]{0,4} (?:\S{1,200}+ ){1,2}(?=\S{1,200}+(?:\s*\Z| [>#]))",
    ),
    ("rabbitmqctl", r"\A (?:add_user|change_password) \S{1,100}+ "),
    ("net", r"\A user \S{1,100}+ (?!/)"),
    ("mc", r"\A alias set (?:\S{1,200}+ ){3}"),
    ("vault", r"\A login (?=\S{20})"),
    ("http https xh", rf"{_flag('a|-auth')}{QUOTE}?{_USER}:"),
    ("xfreerdp wfreerdp", r" /p:"),
    ("sqlplus", r"\A (?:-\w )?\w{1,60}+/"),
    ("az", rf"\A keyvault secret set\b[\s\S]*?{_flag('-value')}"),
    ("gh", rf"\A secret set\b[\s\S]*?{_flag('b|-body')}"),
    ("ConvertTo-SecureString", rf"\A (?:-String )?(?={QUOTE})"),
]

# Programs that read a password from a pipe.
_PIPE_CUE = r"chpasswd|sudo -S|--password-stdin|--with-token|passwd --stdin|--passphrase-fd"
_PIPED = Expression(
    rf"(?:echo|printf) (?:-n |{QUOTE}%s{QUOTE} )?(?=[^|\n]{{1,200}}+\|[^"
    rf"|\n]{{0,200}}?({_PIPE_CUE}))"
)
_ACCOUNT = Expression(rf"{QUOTE}?{_USER}:")


def _arguments(program: Expression, before_password: Expression, text: Text) -> Iterator[Span]:
    uses = chain(
        (match.span() for match in program.re.finditer(text.spaced)), [(len(text.spaced), 0)]
    )
    # Each use is read only up to the next, so that no text is read twice.
    for (_, start), (following, _) in pairwise(uses):
        command = _COMMAND.re.match(text.spaced, start, min(start + REACH, following))
        for match in before_password.re.finditer(command[0] if command else ""):
            span = _password(text, start + match.end())
            if span:
                yield span


def _password(text: Text, at: int) -> Span | None:
    if text.original.startswith("-", at):
        return None
    return literals.secret_at(text, at, Kind.PASSWORD, Place.SETTING, Place.SETTING)


def _piped(text: Text) -> Iterator[Span]:
    for match in _PIPED.re.finditer(text.spaced):
        at = match.end()
        account = _ACCOUNT.re.match(text.spaced, at)
        if account and match[1] == "chpasswd":
            at = account.end()
        span = _password(text, at)
        if span:
            yield span


def _program_rule(program: str, before_password: Expression) -> Rule:
    name = re.escape(program)
    expression = Expression(rf"{name}(?<![\w.-]{name})(?:\.exe)?(?=[\s\"'\\])")
    return Rule(rf"{name}(?:\.exe)?[\s\"'\\]", partial(_arguments, expression, before_password))


RULES = [
    *(
        _program_rule(name, Expression(before))
        for programs, before in _PROGRAMS
        for name in programs.split()
    ),
    Rule(_PIPE_CUE, _piped),
]
