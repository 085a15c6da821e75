"""aider: one Markdown file in each repository, to which every launch appends a session."""

import codecs
import errno
import re
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from ingest_worker.provider_kit import tools
from ingest_worker.provider_kit.json_values import BadRecord, as_utf8, is_utf8
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile, entry, excerpt
from threadline.agents.aider import HISTORY
from threadline.model import Action, Edit, Tokens

_CHAT, _ABOUT = "chat.md", "launch.json"
_LAUNCH = re.compile(
    rb"^(?:\xef\xbb\xbf)?# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)", re.MULTILINE
)
_PROMPT_LINE = re.compile(rb"^#### ", re.MULTILINE)
# The places up to which a chat never changes again: the end of a prompt's line, and the count after
# a reply.
_MILESTONE = re.compile(rb"^(?:#### [^\n]*+|> Tokens: )", re.MULTILINE)
_MOST_MARKS = 40
_MODEL = re.compile(r"(?:Main model|Model): (\S+)")
_SPENT = re.compile(r"(\d{1,12}(?:\.\d{1,3})?)([kM]?) (sent|cache hit|cache write|received)")
_COST = re.compile(r"Cost: \$(\d{1,9}\.\d{1,12}) message")
# A reply that was interrupted may end inside its thinking.
_THINKING = re.compile(
    r"<(thinking-content-\w+)>(.*?)(?:</\1>|\Z)"
    r"|-{0,20}+\s{0,4}+► \*\*THINKING\*\*(.*?)(?:-{0,20}+\s{0,4}+► \*\*ANSWER\*\*|\Z)",
    re.DOTALL,
)
_REPLACEMENT = re.compile(
    rf"^([^\n]++)\n(?:```[^\n]*+\n)?{tools.SEARCH_REPLACE}", re.MULTILINE | re.DOTALL
)
# These ask the model something, or run something; other slash commands only operate the program.
_ASKING_COMMANDS = ("/ask ", "/code ", "/architect ", "/context ", "/run ", "/test", "/web ")
_SLASH_COMMAND = re.compile(r"/[a-z-]+(?: |$)")


class Aider(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        root = listing.root
        paths = (
            [root]
            if root.is_file()
            else [Path(one, HISTORY) for one in (str(root), *listing.known_folders())]
        )
        for path in dict.fromkeys(paths):
            # A link in a cloned repository could lead to any file on the machine.
            if _may_exist(path) and listing.file(path, "") and not path.is_symlink():
                for launch in listing.derived(path, _launches) or []:
                    yield _source(listing, path.parent, launch)

    def watched(self, root: Path) -> list[Path]:
        return [root if root.is_file() else root / HISTORY]

    def read(self, reading: Reading) -> None:
        log, about = reading.session(reading.source.native_id), reading.document(_ABOUT)
        log.work_in(about["cwd"])
        log.facts.created_at = log.facts.updated_at = about["started_at"]
        chat = _Chat(log)
        reading.each(_CHAT, _passages(reading.whole_text(_CHAT)), chat.add)

    def place(self, sample: Sample) -> str | None:
        return "." if _LAUNCH.match(sample.head) else None


def _may_exist(path: Path) -> bool:
    """Whether a history file might be at this path.

    Another agent's record may name a folder that no system could hold, which is no fault of
    aider's.
    """
    try:
        return path.is_absolute() and bool(path.lstat())
    except OSError as error:
        return error.errno not in (errno.ENOENT, errno.ENAMETOOLONG)


def marks_of(chat: bytes) -> tuple[str, ...]:
    """What recognises a launch wherever its file lies.

    Editors and git may change the spaces and line ends.
    """
    chat = chat.removeprefix(codecs.BOM_UTF8)
    marks, so_far, start = [], sha256(), 0
    for milestone in islice(_MILESTONE.finditer(chat), _MOST_MARKS):
        so_far.update(b"".join(chat[start : milestone.end()].split()))
        marks.append(so_far.hexdigest()[:24])
        start = milestone.end()
    return tuple(marks)


class _Launch(NamedTuple):
    time: str
    number: int
    """Among the launches of that second."""
    part: SourceFile
    marks: tuple[str, ...]


def _launches(file: SourceFile, data: bytes) -> list[_Launch]:
    """The launches in a history file that have a prompt."""
    if not is_utf8(data) and _LAUNCH.search(as_utf8(data)):
        # It is archived in one piece, and the read names it.
        return [_Launch("", 1, excerpt(file, _CHAT, 0, data), ())]
    starts, seen, launches = list(_LAUNCH.finditer(data)), Counter[str](), []
    if data.strip() and not starts:
        raise BadRecord("it holds no line that starts a chat")
    for start, end in zip(starts, [*(one.start() for one in starts[1:]), len(data)], strict=False):
        chat, time = data[start.start() : end], start[1].decode()
        seen[time] += 1
        if _PROMPT_LINE.search(chat):
            part = excerpt(file, _CHAT, start.start(), chat)
            launches.append(_Launch(time, seen[time], part, marks_of(chat)))
    return launches


def _source(listing: Listing, place: Path, launch: _Launch) -> Source:
    folder = listing.alias.shown(str(place))
    native_id = sha256(f"{folder}\0{launch.time}\0{launch.number}".encode()).hexdigest()[:16]
    started_at = _local_time(launch.time)
    about = entry(launch.part.path, _ABOUT, {"cwd": folder, "started_at": started_at})
    # Two launches in one file are never copies of each other.
    marks = (
        launch.marks
        if launch.number == 1
        else tuple(f"{mark}-{launch.number}" for mark in launch.marks)
    )
    return Source(native_id, native_id, [launch.part, about], born_at=started_at, marks=marks)


def _local_time(written: str) -> int:
    try:
        return int(datetime.fromisoformat(written).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        return 0


def _passages(text: str) -> Iterator[tuple[str, str]]:
    """Runs of lines by speaker. Nothing is escaped, but aider ends its own marker lines with two
    spaces.
    """
    lines = text.split("\n")[1:]
    is_padded = any(line.startswith("#### ") and line.endswith("  ") for line in lines)
    spoken, fence, speaker = [], "", "model"
    for line in lines:
        is_marker = line.endswith("  ") if is_padded else not fence
        if is_marker and line.startswith("#### "):
            speaker, line = "person", line[5:].rstrip()
        elif is_marker and line.startswith(">"):
            speaker, line = "aider", line[1:].strip()
        elif line.strip() or speaker == "person":
            speaker = "model"
            if mark := re.match(r"`{3,}", line):
                fence = "" if fence and line.strip() == fence else fence or mark[0]
        spoken.append((speaker, line))
    for speaker, run in groupby(spoken, key=lambda pair: pair[0]):
        if passage := "\n".join(line for _, line in run).strip():
            yield speaker, passage


class _Chat:
    def __init__(self, log: SessionLog) -> None:
        self._log = log
        self._reply = ""
        self._requests = self._edits = 0

    def add(self, passage: tuple[str, str]) -> None:
        log, (speaker, text) = self._log, passage
        if speaker == "aider":
            lines = text.split("\n")
            log.notice("", "\n".join(line for line in lines if not line.startswith("Tokens: ")))
            for line in lines:
                self._report(line)
        elif speaker == "model":
            for thought in _THINKING.finditer(text):
                log.thinking("", (thought[2] or thought[3] or "").strip())
            self._reply = _THINKING.sub("", text).strip()
            log.reply("", self._reply)
        elif _SLASH_COMMAND.match(text) and not text.startswith(_ASKING_COMMANDS):
            log.injected("", text)
        elif text != "<blank>":
            log.prompt("", text)

    def _report(self, line: str) -> None:
        log = self._log
        if model := _MODEL.match(line):
            log.facts.model = model[1]
        elif line.startswith("Tokens: "):
            units = {"": 1, "k": 1000, "M": 1_000_000}
            spent = Counter(
                {
                    what: round(float(number) * units[unit])
                    for number, unit, what in _SPENT.findall(line)
                }
            )
            uncached = max(spent["sent"] - spent["cache hit"] - spent["cache write"], 0)
            self._requests += 1
            tokens = Tokens(uncached, spent["cache hit"], spent["cache write"], spent["received"])
            cost = _COST.search(line)
            log.usage(str(self._requests), tokens, float(cost[1]) if cost else None)
        elif line.startswith("Applied edit to "):
            # aider has no tool calls; this one lets `--file` and the like see the edit.
            path = line.removeprefix("Applied edit to ")
            blocks = [
                block
                for block in _REPLACEMENT.findall(self._reply)
                if path in block[0] and block[3]
            ]
            diff = "\n".join(tools.replacement_diff(old, new) for _, old, new, _ in blocks)
            self._edits += 1
            log.call(f"edit-{self._edits}", "edit", Action.EDIT, {"path": path}, paths=[path])
            log.result(f"edit-{self._edits}", "", edits=[Edit(path, "update", diff)])


PROVIDER = Aider
