"""A time zone as its offsets from UTC, which mean the same on every machine, with or without a zone
database.
"""

import time
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date, datetime, timedelta

from threadline.errors import usage
from threadline.system.clock import DAY, timestamp
from threadline.v1.search_pb2 import UtcOffset

_EPOCH = date(1970, 1, 1)
_WEEK_SECONDS = 7 * 86_400
_LARGEST_OFFSET_SECONDS = 18 * 3600
# 2020. No agent's history is older.
_FIRST_SECOND = 1_577_836_800


def local() -> list[UtcOffset]:
    """This process's zone."""
    offsets = [UtcOffset(seconds=_offset_at(_FIRST_SECOND))]
    for start in range(_FIRST_SECOND, int(time.time()) + 53 * _WEEK_SECONDS, _WEEK_SECONDS):
        before = offsets[-1].seconds
        if _offset_at(start + _WEEK_SECONDS) != before:
            change = _first_change(range(start, start + _WEEK_SECONDS + 1), before)
            offsets.append(UtcOffset(since=timestamp(change * 1000), seconds=_offset_at(change)))
    return offsets


def _offset_at(second: int) -> int:
    return time.localtime(second).tm_gmtoff


def _first_change(seconds: range, before: int) -> int:
    return seconds[bisect_left(seconds, True, key=lambda second: _offset_at(second) != before)]


class Zone:
    def __init__(self, offsets: Sequence[UtcOffset]) -> None:
        """Makes a zone from its offsets. Without offsets, it is this process's."""
        ordered = sorted(
            (one.since.ToMilliseconds(), one.seconds * 1000) for one in offsets or local()
        )
        self._changes = [since for since, _ in ordered[1:]]
        self._offsets = [offset for _, offset in ordered]

    def day_of(self, at: int) -> date:
        return _EPOCH + timedelta(days=(at + self._offsets[bisect_right(self._changes, at)]) // DAY)

    def day_of_stamp(self, stamp: str) -> str:
        """The day of an ISO time. One without a zone, as a person may write it, keeps its day."""
        try:
            moment = datetime.fromisoformat(stamp)
            if moment.tzinfo:
                return self.day_of(int(moment.timestamp() * 1000)).isoformat()
        except (ValueError, OverflowError):
            pass
        return stamp[:10]

    def start_of(self, day: date) -> int:
        midnight = (day - _EPOCH).days * DAY
        number = bisect_right(self._changes, midnight - DAY)
        start = midnight - self._offsets[number]
        while number < len(self._changes) and start >= self._changes[number]:
            # Where the clocks skip midnight, the day begins as they change.
            start = max(self._changes[number], midnight - self._offsets[number + 1])
            number += 1
        return start


def checked_zone(offsets: Sequence[UtcOffset]) -> Zone:
    """The zone that a request gives."""
    for offset in offsets:
        if abs(offset.seconds) > _LARGEST_OFFSET_SECONDS or offset.seconds % 900:
            raise usage(
                "No time zone has such an offset.",
                "Give whole quarters of an hour, up to 18 hours.",
            )
    return Zone(offsets)
