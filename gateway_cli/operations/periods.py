"""Reads the values of --since and --until. Days are the user's own, not UTC's."""

import re
from datetime import date, datetime, time, timedelta

from threadline.errors import usage

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "mo": 30 * 86_400, "y": 365 * 86_400}
# 7d, or as git takes it: "2 weeks ago".
_AGE = r"(\d+) ?(?:(mo|[mhdwy])|(?:(m)inute|(h)our|(d)ay|(w)eek|(mo)nth|(y)ear)s?)(?: ago)?"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def moment(typed: str, flag: str, at_end: bool = False) -> datetime:
    """The start of a day, week, month or year, or with `at_end` the start of the next."""
    typed = " ".join(typed.split())
    try:
        if ago := re.fullmatch(_AGE, typed):
            return datetime.now().astimezone() - timedelta(
                seconds=int(ago[1]) * _UNITS[ago[ago.lastindex or 2]]
            )
        if span := days_named(typed.lower(), date.today()):
            return datetime.combine(span[1] if at_end else span[0], time()).astimezone()
        return datetime.fromisoformat(typed).astimezone()
    except (ValueError, OverflowError, OSError):
        fix = (
            'Write an age such as 12h, 7d or 3mo, or a period such as monday, "last week", 2026-03'
            " or 2026-03-01."
        )
        raise usage(f"{flag} cannot read {typed!r} as a time.", fix) from None


def days_named(words: str, today: date) -> tuple[date, date] | None:
    """A period's first day, and the day after its last."""
    match words.split():
        case ["today"]:
            return _days(today, 1)
        case ["yesterday"]:
            return _days(today - timedelta(days=1), 1)
        case [name] if name in _WEEKDAYS:
            return _days(today - timedelta(days=(today.weekday() - _WEEKDAYS.index(name)) % 7), 1)
        case ["last", name] if name in _WEEKDAYS:
            return days_named(name, today - timedelta(days=1))
        case ["this", "week"]:
            return _days(today - timedelta(days=today.weekday()), 7)
        case ["this", "month"]:
            return _month(today.replace(day=1))
        case ["this", "year"]:
            return date(today.year, 1, 1), date(today.year + 1, 1, 1)
        case ["last", unit] if current := days_named(f"this {unit}", today):
            return days_named(f"this {unit}", current[0] - timedelta(days=1))
    if re.fullmatch(r"\d{4}-\d\d", words):
        return _month(date.fromisoformat(f"{words}-01"))
    if re.fullmatch(r"\d{4}-?\d\d-?\d\d", words):
        return _days(date.fromisoformat(words), 1)
    return None


def _days(first: date, count: int) -> tuple[date, date]:
    return first, first + timedelta(days=count)


def _month(first: date) -> tuple[date, date]:
    return first, (first + timedelta(days=31)).replace(day=1)
