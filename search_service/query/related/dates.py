"""The time that a question names.

People misremember dates, so it is wide, and only ever moves a session up.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_NUMBERS = {
    **{
        word: at
        for at, word in enumerate(
            ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"], 1
        )
    },
    **{word: at for at, word in enumerate("一二三四五六七八九十", 1)},
    **{
        "a": 1,
        "couple of": 2,
        "a couple of": 2,
        "couple": 2,
        "两": 2,
        "few": 3,
        "a few": 3,
        "几": 3,
        "several": 4,
    },
}
_UNITS = {
    "day": 1,
    "week": 7,
    "month": 30,
    "year": 365,
    "天": 1,
    "周": 7,
    "星期": 7,
    "月": 30,
    "年": 365,
}
# From and to how many days ago.
_NAMED = {
    "today|this morning|今天": (0, 1),
    "yesterday|last night|昨天|昨晚": (0, 2.5),
    "the other day|recently|前天|前几天|最近": (0, 10),
    "this week|这周|本周": (0, 7),
    "last week|上周|上个?星期": (2, 15),
    "this month|这个月|本月": (0, 31),
    "last month|上个?月": (14, 62),
    "last year|去年": (150, 730),
}
_COUNT = "|".join(sorted(_NUMBERS, key=len, reverse=True))


class Period(NamedTuple):
    start: datetime
    end: datetime


def split(text: str, now: datetime) -> tuple[str, Period | None]:
    """The text without the words that name a time, and that time."""

    def ago(least: float, most: float) -> Period:
        return Period(now - timedelta(days=most), now - timedelta(days=least))

    def counted(match: re.Match[str]) -> Period:
        unit = _UNITS[match[2]]
        days = unit * (int(match[1]) if match[1].isdigit() else _NUMBERS[match[1]])
        slack = max(
            unit * 0.75, days * (0.6 if re.search("few|several|couple|几", match[1]) else 0.25), 1
        )
        return ago(days - slack, days + slack)

    def month(number: int, year: str | None) -> Period:
        start = datetime(
            int(year) if year else now.year - (number > now.month), number, 1, tzinfo=UTC
        )
        return Period(start - timedelta(days=3), start + timedelta(days=34))

    def weekday(match: re.Match[str]) -> Period:
        days = (now.weekday() - _DAYS.index(match[1])) % 7 or 7
        return ago(days - 1, days + 1)

    def day(match: re.Match[str]) -> Period:
        start = datetime.fromisoformat(match[1]).replace(tzinfo=UTC)
        return Period(start - timedelta(days=1), start + timedelta(days=2))

    readers: dict[str, Callable[[re.Match[str]], Period]] = {
        rf"(?:about |around )?({_COUNT}"
        rf"|\d{{1,3}}) ?个?({'|'.join(_UNITS)})(?:s? (?:ago|back)|以?前)": counted,
        r"(?:in|last|since|during|around|early|late"
        rf"|from) ({'|'.join(_MONTHS)})(?: (20\d\d))?": lambda match: month(
            _MONTHS.index(match[1]) + 1, match[2]
        ),
        r"(?:(20\d\d)年)?(1[0-2]|[1-9])月份?": lambda match: month(int(match[2]), match[1]),
        rf"(?:on|last) ({'|'.join(_DAYS)})": weekday,
        r"(?:on|around) (20\d\d-\d\d-\d\d)": day,
        **{words: lambda _, span=span: ago(*span) for words, span in _NAMED.items()},
    }
    for pattern, read in readers.items():
        if match := re.search(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", text, re.IGNORECASE):
            try:
                lowered = re.fullmatch(pattern, match[0].lower())
                return text[: match.start()] + " " + text[match.end() :], lowered and read(lowered)
            except (ValueError, OverflowError):
                continue
    return text, None
