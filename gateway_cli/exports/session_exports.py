"""Writes one session as Markdown, JSON or OpenSession, a page at a time."""

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from markdown_it import MarkdownIt

from gateway_cli.exports import opensession
from gateway_cli.replies import labels
from gateway_cli.replies.plain_json import dump, plain
from threadline import EXPORT_VERSION
from threadline.redaction import EMAIL_MASK, MASK, USER_MASK
from threadline.text import one_line
from threadline.v1 import history_pb2 as history
from threadline.v1 import search_pb2 as pb
from threadline.v1.search_pb2_grpc import SearchServiceStub

_PROSE = (history.KIND_USER, history.KIND_ASSISTANT, history.KIND_THINKING, history.KIND_COMPACTION)
_MASKS = {"secret": MASK, "email": EMAIL_MASK, "home_path": USER_MASK}
_LIVE_MARKUP = ("html_block", "html_inline", "image")
_SCRIPT_LINK = re.compile(r"(javascript|vbscript|data|file):|\]\(.{0,40}&", re.IGNORECASE)


class Export:
    def __init__(
        self, search: SearchServiceStub, session_id: str, raw: bool, home: str = ""
    ) -> None:
        """Read a session's first page.

        With the caller's `home`, personal data is masked too, and `masked` gets the events that
        held any.
        """
        self._search = search
        self.masked: dict[str, list[int]] = {kind: [] for kind in _MASKS} if home else {}
        self._request = pb.ReadRequest(
            session=session_id, full=True, raw=raw, personal_home=home, limit=2000
        )
        self._first = search.Read(self._request)
        self.session, self.notices = self._first.session, self._first.notices
        if home:
            for name in ("host", "host_name", "present_on"):
                self.session.ClearField(name)

    def write_opensession(self, out: BinaryIO) -> None:
        opensession.write(self.session, self._events(), out)

    def write_events(self, out: BinaryIO) -> None:
        self._open_json(out, {})
        out.write(b"}\n")

    def write_json(self, out: BinaryIO, every_generation: bool) -> None:
        labelled = self._search.ReadLabels(pb.ReadLabelsRequest(session=self.session.id, raw=True))
        given = [plain(change) for change in labelled.changes]
        self._open_json(out, {"format": "threadline", "version": EXPORT_VERSION, "labels": given})
        out.write(b', "originals": [')
        parts = self._search.ReadOriginals(
            pb.ReadOriginalsRequest(session=self.session.id, every_generation=every_generation)
        )
        for number, part in enumerate(parts):
            out.write(b",\n"[number == 0 :] + dump(plain(part.file))[:-1] + b', "records": [')
            for line_number, line in enumerate(_lines(parts, part.file.size)):
                out.write(b",\n"[line_number == 0 :] + dump(_record(line)))
            out.write(b"]}")
        out.write(b"\n]}\n")

    def write_markdown(self, out: BinaryIO) -> None:
        session, parser = self.session, MarkdownIt("commonmark")
        facts = {
            "Session": session.id,
            "Labels": labels.given_labels(session),
            "Parent": session.parent_id,
            "Folder": session.cwd,
            "Branch": session.branch,
            "Model": session.model,
            "Time": f"{labels.when(session.started_at)} to {labels.when(session.updated_at)}",
            "Source": ("gone; this is the archive's copy" if session.source_missing else ""),
        }
        listed = "".join(f"- {name}: {escaped(value)}\n" for name, value in facts.items() if value)
        out.write(f"# {escaped(session.title)}\n\n{listed}".encode())
        for event in self._events():
            heading = ", ".join(
                [
                    labels.speaker(event.kind, event.origin, event.tool.name),
                    *labels.event_marks(event),
                ]
            )
            text = labels.event_text(event)
            quoted = "\n".join(f"> {line}".rstrip() for line in text.splitlines())
            is_prose = (
                event.kind in _PROSE
                and event.origin != history.ORIGIN_INJECTED
                and _is_inert(parser, quoted)
            )
            out.write(
                f"\n## {event.seq}. {escaped(heading)}\n\n"
                f"{quoted if is_prose else _fenced(text)}\n".encode()
            )

    def _open_json(self, out: BinaryIO, head: dict[str, object]) -> None:
        about = {
            "session": plain(self.session),
            "notices": [plain(notice) for notice in self.notices],
        }
        out.write(dump({**head, **about})[:-1] + b', "events": [')
        for number, event in enumerate(self._events()):
            out.write(b",\n"[number == 0 :] + dump(plain(event)))
        out.write(b"\n]")

    def _events(self) -> Iterator[history.Event]:
        page = self._first
        while True:
            for event in page.events:
                for kind, events in self.masked.items():
                    if _MASKS[kind].encode() in event.SerializeToString():
                        events.append(event.seq)
                yield event
            if not page.next_cursor:
                return
            self._request.session, self._request.cursor = self.session.id, page.next_cursor
            page = self._search.Read(self._request)


def _lines(parts: Iterable[pb.ReadOriginalsResponse], size: int) -> Iterator[bytes]:
    """The next `size` bytes of the stream, as lines with their endings."""
    if not size:
        return
    held: list[bytes] = []
    for part in parts:
        *lines, rest = part.data.split(b"\n")
        for line in lines:
            yield b"".join([*held, line, b"\n"])
            held = []
        held.append(rest)
        size -= len(part.data)
        if size <= 0:
            break
    if any(held):
        yield b"".join(held)


def _record(line: bytes) -> str | dict[str, str]:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(line).decode()}


def _is_inert(parser: MarkdownIt, markdown: str) -> bool:
    """Whether rendering it runs nothing and loads nothing."""
    tokens = chain.from_iterable(
        [token, *(token.children or [])] for token in parser.parse(markdown)
    )
    return not _SCRIPT_LINK.search(markdown) and not any(
        token.type in _LIVE_MARKUP for token in tokens
    )


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>&]|(?<!\w)_)", r"\\\1", one_line(text))
