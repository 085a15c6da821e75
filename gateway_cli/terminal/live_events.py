"""Events as they happen, for `observe`, `await-message`, `feed` and `watch`."""

import select
import sys
import time

from gateway_cli.operations.live_events import Awaited
from gateway_cli.replies import labels
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.sessions import print_event
from threadline.text import count, one_line
from threadline.v1.anatomy_pb2 import FeedItem
from threadline.v1.history_pb2 import Session
from threadline.v1.search_pb2 import ObserveResponse


def print_observed(response: ObserveResponse) -> None:
    for event in response.events:
        print_event(event, whole=False)
    output.note((f"\nGo on with --cursor {response.next_cursor}", "dim"))


def print_awaited(reply: Awaited) -> None:
    print_observed(reply.found)


def print_feed_item(item: FeedItem) -> None:
    event = item.event
    at = "--:--:--"
    if event.HasField("at"):
        # An import, a sync and --last bring events of other days.
        at = labels.when(event.at, "%Y-%m-%d %H:%M:%S").removeprefix(time.strftime("%Y-%m-%d "))
    marks = "".join(f" [{mark}]" for mark in labels.event_marks(event))
    blocks.prose(
        (f"{at}  ", "dim"),
        (f"{item.short_id} #{event.seq}  ", "cyan"),
        (f"{labels.folder_name(item.repo)}  ", "dim"),
        (
            f"{labels.speaker(event.kind, event.origin, event.tool.name)}{marks}: ",
            "bold red" if event.tool.outcome == event.tool.OUTCOME_FAILED else "bold",
        ),
        one_line(event.tool.command or labels.event_text(event), 160),
    )
    sys.stdout.flush()


def reader_left(within: float) -> bool:
    """Wait, and return whether the pipe on stdout was closed meanwhile.

    A write would show that too, but the next event may be hours away.
    """
    if sys.platform == "win32":
        time.sleep(within)
        return False
    try:
        poll = select.poll()
        poll.register(sys.stdout, 0)
    except (AttributeError, OSError):
        # Some macOS builds have no poll, and a stream may have no descriptor.
        time.sleep(within)
        return False
    if happened := poll.poll(within * 1000):
        if happened[0][1] & (select.POLLERR | select.POLLHUP):
            return True
        time.sleep(within)  # macOS cannot poll a terminal, and says so at once.
    return False


def print_change(session: Session, new_events: int) -> None:
    what = f"+{count(new_events, 'event')}" if new_events else "changed"
    output.say(
        (time.strftime("%H:%M:%S  "), "dim"),
        (session.short_id, "cyan"),
        f"  {what}  {session.title}",
    )
