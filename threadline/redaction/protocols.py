"""Secrets in a fixed place of an address, a header, a statement or a file of credentials."""

from collections.abc import Iterator
from functools import partial

from threadline.redaction import literals, values
from threadline.redaction.rules import QUOTE, REACH, Expression, Rule, Span, Text
from threadline.redaction.values import Kind, Place

_HEADER = rf"{QUOTE}?\]?[ \t]{{0,3}}(?:=>|[:=,])\s{{0,20}}+{QUOTE}?"
_STRING = rf"{QUOTE}[^\"'\n]{{0,80}}?{QUOTE}"
_WORD_START = r"(?<![^\s\"'`=(→])"

# A cue, an expression for lower-cased text, and what its group holds.
# Without a group, the value follows the match.
_PLACES = [
    # Addresses and data source names.
    ("://", r"://[^\s/:'\"\[]{0,100}+:(?!\d{1,5}[/?#,)\]])([^\s/'\"`]{1,300})@", Kind.PASSWORD),
    ("://", r"://([\w-]{20,300}+)(?::(?:x-oauth-basic)?)?@", Kind.KEY),
    # Only an address on the web has an @ in its path, so elsewhere a password may hold a slash.
    (
        "(?:ql|res|dis|db|srv|qps?)://",
        r"://(?:(?<=ql://)|(?<=res://)|(?<=dis://)|(?<=db://)|(?<=srv://)|(?<=qp://)|(?<=qps://))"
        r"[\w.-]{0,100}+:(?!\d{1,5}[/?#,)\]])([^\s@'\"`]{1,300}+)@",
        Kind.PASSWORD,
    ),
    (
        r"infura\.io/|alchemy\.com/",
        r"(?:infura\.io|alchemy\.com)/(?:ws/)?v\d/([\w-]{20,}+)",
        Kind.KEY,
    ),
    (
        r"@(?:tcp|unix)\(",
        _WORD_START + r"[\w.-]{1,60}+:([^\s'\"]{1,100})@(?:tcp|unix)\(",
        Kind.PASSWORD,
    ),
    ("jdbc:oracle:", r"jdbc:oracle:\w{1,8}:\w{1,60}+/([^\s@]{1,100}+)@", Kind.PASSWORD),
    (r"sig=|signature=", r"sig(?<![a-z_]sig)(?:nature)?=\\?\"?([\w%+/=~.-]{16,}+)", Kind.KEY),
    (
        r"[?&;](?:key|code|ticket|hmac|appid)=",
        r"[?&;](?:key|code|ticket|hmac|appid)=([\w%+/=~.-]{20,}+)",
        Kind.KEY,
    ),
    (
        r"hooks\.slack\.com/",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,}+)",
        Kind.KEY,
    ),
    ("/api/webhooks/", r"discord(?:app)?\.com/api/webhooks/([\w/-]{20,}+)", Kind.KEY),
    (
        r"webhook\.office\.com/",
        r"webhook\.office\.com/webhookb2/[\w@-]{1,80}+/([\w/-]{20,}+)",
        Kind.KEY,
    ),
    (r"/bot/v2/hook/", r"/bot/v2/hook/([\w-]{20,}+)", Kind.KEY),
    # Headers.
    (
        "authorization",
        rf"authorization(?<![a-z]authorization){_HEADER}(?:[a-z][\w-]{{1,20}}+ )?([\w.~+/=:"
        rf"|-]{{8,}}+)(?!{QUOTE}\w)",
        Kind.TOKEN,
    ),
    ("bearer ", r"bearer ([\w.~+/=|-]{16,}+)", Kind.KEY),
    ("digest ", r"digest username=[^\n]{0,400}?response=\\?\"([0-9a-f]{32,}+)", Kind.KEY),
    # A line of a cookie jar, and one of .pgpass.
    (
        r"(?:true|false)(?:\t|\\t)\d",
        r"(?:true|false)\t ?\d{1,12}\t ?\S{1,100}+\t ?(\S{16,}+)",
        Kind.KEY,
    ),
    (
        r":(?:[56]43\d|\*):[\w*-]",
        r":(?<=[\w*]:)(?:[56]43\d|\*):(?:[a-z_][\w-]{0,62}+|\*):(?:[a-z_][\w.@-]{0,62}+"
        r"|\*):([^\s\"']{3,200}+)",
        Kind.PASSWORD,
    ),
    # .netrc
    (
        r"password ",
        r"(?:machine \S{1,100}+|default)\s{1,20}+login \S{1,100}+\s{1,20}+password ",
        Kind.PASSWORD,
    ),
    # SQL.
    (
        "identified ",
        r"(?:create user|alter user|grant) [^;]{1,200}?identified (?:with \w{1,40}+ )?by "
        r"(?:password )?",
        Kind.PASSWORD,
    ),
    (
        "set password ",
        r"set password (?:for \S{1,100}+ )?= ?(?:password\()?(?=['\"])",
        Kind.PASSWORD,
    ),
    # A user's name and password, side by side.
    (
        r"auth ?[=(]|credentials?\(",
        rf"(?:auth ?= ?|basic_?auth|credentials?)\({_STRING}, ?(?={QUOTE})",
        Kind.PASSWORD,
    ),
    # Redis's prompt.
    (r"> auth ", r":\d{4,5}> auth (?:\w{1,40}+ (?=\S))?", Kind.PASSWORD),
    # The private parts of a JSON Web Key.
    (
        r"\"(?:[dpqk]|dp|dq|qi)\\*\": ?\\*\"",
        r"\"(?:d|p|q|dp|dq|qi|k)\\{0,3}\": ?\\{0,3}\"([\w-]{32,}+)",
        Kind.KEY,
    ),
]

# A cue, and what stands before a value that is a password if it looks like one.
_LIKELY_PLACES = [
    (
        r"jwt\.",
        rf"jwt\.(?:sign|verify|encode|decode)\((?:\{{[^{{}}]{{0,200}}+\}}"
        rf"|[\w.]{{1,60}}+), ?(?={QUOTE})",
    ),
    (
        r"(?:login|sign_?in|authenticate|connect|connection|wifi\.begin)\(",
        rf"(?:login|sign_?in|authenticate|connect|connection|wifi\.begin)\("
        rf"(?:[^,()\n]{{1,120}}+, ?){{1,2}}(?={_STRING}\))",
    ),
    (
        r"(?:creds|credentials|login|account)(?:[:*]| are | is | with | as )",
        r"(?:creds|credentials|login|account)(?::|\*\*:|:\*\*| are| is| with"
        r"| as) `?[\w.@-]{2,60}+`? / ",
    ),
]

_COOKIES = Expression(
    rf"(?:cookie{_HEADER}|(?:-b|--cookie) {QUOTE}?)(?=[\w.-]{{1,80}}+=)([^\n\"']{{1,{8 * REACH}}}+)"
)
_COOKIE = Expression(r"(?<![\w.-])(?P<name>[\w.-]{1,80}+)=(?P<value>[^\s;,\\]++)")
_SESSION = Expression("sess|sid|auth|token|login|remember|jwt")


def _in_place(expression: Expression, kind: Kind, text: Text) -> Iterator[Span]:
    place = Place.SETTING if kind is Kind.PASSWORD else Place.CODE
    for match in expression.re.finditer(text.lowered):
        if match.lastindex is None:
            span = literals.secret_at(text, match.end(), kind, place, place)
            if span:
                yield span
        elif values.is_secret(text.original[match.start(1) : match.end(1)], kind, place):
            yield match.span(1)


def _in_likely_place(expression: Expression, text: Text) -> Iterator[Span]:
    for match in expression.re.finditer(text.lowered):
        span = literals.secret_at(text, match.end(), Kind.PASSWORD, Place.PROSE, Place.PROSE)
        if span:
            yield span


def _cookies(text: Text) -> Iterator[Span]:
    for header in _COOKIES.re.finditer(text.lowered):
        for cookie in _COOKIE.re.finditer(text.lowered, *header.span(1)):
            start, end = cookie.span("value")
            kind = Kind.TOKEN if _SESSION.re.search(cookie["name"]) else Kind.KEY
            if values.is_secret(text.original[start:end], kind, Place.CODE):
                yield start, end


RULES = [
    *(
        Rule(f"(?i){cue}", partial(_in_place, Expression(source), kind))
        for cue, source, kind in _PLACES
    ),
    *(
        Rule(f"(?i){cue}", partial(_in_likely_place, Expression(source)))
        for cue, source in _LIKELY_PLACES
    ),
    Rule("(?i:cookie)|-b ", _cookies),
]
