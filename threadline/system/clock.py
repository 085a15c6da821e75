"""Times are stored as milliseconds since the epoch, in UTC."""

import time

from google.protobuf.timestamp_pb2 import Timestamp

DAY = 86_400_000


def now() -> int:
    return time.time_ns() // 1_000_000


def timestamp(milliseconds: int | None) -> Timestamp | None:
    if not milliseconds:
        return None
    return Timestamp(seconds=milliseconds // 1000, nanos=milliseconds % 1000 * 1_000_000)
