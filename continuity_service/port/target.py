"""What a writer is given, and what it returns."""

import json
import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from continuity_service.port.conversation import Turn
from threadline.v1.history_pb2 import Session
from threadline.v1.porting_pb2 import Importer, PlannedFile

Json = dict[str, Any]


@dataclass
class Draft:
    """The session to write."""

    turns: list[Turn]
    cwd: str
    title: str = ""
    branch: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What `port_facts` in the agent's module in gateway_cli/agents says of the person's machine.

    "last_model" is that of the agent's latest archived session.
    """
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    """Agents delete sessions by their dates, so a copy has today's."""
    _ticks: int = 0

    def tick(self) -> datetime:
        """The time of the next record.

        Each is a millisecond later than the last, and all are in the past.
        """
        self._ticks += 1
        most = 20 * sum(2 + len(turn.calls) for turn in self.turns) if self._ticks == 1 else 0
        self.now += timedelta(milliseconds=1 - most)
        return self.now

    def stamp(self) -> str:
        """A tick, in RFC 3339."""
        return self.tick().isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def milliseconds(self) -> int:
        """A tick, since the epoch."""
        # Rounding would give two ticks one number when they fall on half a millisecond.
        return round(self.tick().timestamp() * 1_000_000) // 1000


@dataclass
class Layout:
    native_id: str
    """As the agent's provider will name the session."""
    files: list[PlannedFile] = field(default_factory=list)
    importer: Importer | None = None
    resume: list[str] = field(default_factory=list)
    """When the agent's usual command with `native_id` will not do."""
    advice: str = ""
    """A step that is left to the person."""


@dataclass(frozen=True)
class FileNames:
    """How an agent names its files, as far as `restore` must know to put them back."""

    imported: Callable[[str], str] = lambda name: ""
    """The path of a file that was imported without its folder, from its name in the archive."""
    restored: Callable[[str, Session], str] = lambda path, session: path
    """Where a file goes that was at this path."""
    reads_uncompressed: bool = False
    """Whether a file that the agent compressed goes back plain, without its `.zst`."""
    id_length: int | None = None
    """How much of a session's id the paths of its files hold, if not all."""
    borrowed_mark: str = ""
    """What the path of a file holds that a fork may borrow from any of its ancestors."""


@dataclass(frozen=True)
class Target:
    """An agent's writer, and what a port to that agent must allow for."""

    write: Callable[[Draft], Layout]
    shell: tuple[str, str] | None = None
    """Its shell tool's name, and the argument that holds the command."""
    budget: str = "100k"
    has_calls: bool = True
    """False when tool calls are written as text."""
    proven: str = ""
    """The version that `make test-live` saw resume a port twice."""
    note: str = ""
    """For the table in the docs."""
    beside_restored: Callable[[Session, Sequence[str]], Layout] | None = None
    """The marker files and advice that a session needs once these files of it are put back."""
    file_names: FileNames = FileNames()


def dashed(path: str) -> str:
    """A path as a folder's name. JavaScript counts a character outside the basic plane as two."""
    return re.sub(r"[^A-Za-z0-9]", lambda match: "-" * (1 + (ord(match[0]) > 0xFFFF)), path)


def json_lines(records: Iterable[Json]) -> bytes:
    return b"".join(document(record) + b"\n" for record in records)


def document(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(
        "utf-8", "backslashreplace"
    )
