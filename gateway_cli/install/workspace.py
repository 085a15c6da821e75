"""Plans changes to settings files, and makes them or only pretends to."""

import difflib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gateway_cli.install import files
from gateway_cli.install.editors.entry import Entry
from gateway_cli.install.ledger import Ledger, Origin, digest
from threadline.config.data_dir import DataDir
from threadline.errors import ThreadlineError
from threadline.redaction import redact

# In a server's `args`, a flag and its value are two strings.
_SECRET_ARGUMENT = re.compile(
    r"""(["']--?[\w-]{0,40}(?:token|key|secret|password)["']\s*,\s*["'])[^"'\n]+""", re.IGNORECASE
)


class Edit(NamedTuple):
    path: Path
    before: bytes | None
    after: bytes | None
    origin: Origin | None
    """What to remember of the file from now on."""


class Change(NamedTuple):
    path: str
    action: str
    backup: str | None = None
    diff: str = ""


class Workspace:
    """The settings files as one install or removal sees them.

    Each planning method takes the entries of one file.
    """

    def __init__(self, data: DataDir, dry_run: bool) -> None:
        self._ledger, self._dry_run = Ledger(data), dry_run
        self._pretended: dict[Path, bytes | None] = {}

    def read(self, path: Path) -> str:
        with files.blamed_on(path):
            return files.decode(self._bytes(path))

    def adding(self, entries: Sequence[Entry]) -> Edit:
        path = entries[0].path
        before = self._bytes(path)
        origin = self._ledger.origin(files.target(path))
        with files.blamed_on(path):
            text = old = files.decode(before)
            for entry in entries:
                text = entry.added(text)
            if text == old:
                return Edit(path, before, before, origin)
            if all(entry.state(old) == "absent" for entry in entries):
                origin = Origin(before, digest(_without(entries, text, old)))
        return Edit(path, before, files.encode(text, before), origin)

    def removing(self, entries: Sequence[Entry]) -> Edit:
        path = entries[0].path
        before = self._bytes(path)
        origin = self._ledger.origin(files.target(path))
        with files.blamed_on(path):
            old = files.decode(before)
            text = _without(entries, old, files.decode(origin and origin.data))
        if text == old:
            return Edit(path, before, before, origin)
        if origin and origin.rest == digest(text):
            return Edit(path, before, origin.data, None)
        return Edit(path, before, files.encode(text, before) if text else None, None)

    def check(self, edit: Edit) -> None:
        if edit.before != edit.after and not self._dry_run:
            files.check_writable(edit.path, "copy the entry from `--dry-run` into that tool")

    def apply(self, edit: Edit) -> list[Change]:
        if edit.before == edit.after:
            return []
        action = "update"
        if edit.before is None:
            action = "create"
        elif edit.after is None:
            action = "delete"
        if self._dry_run:
            self._pretended[files.target(edit.path)] = edit.after
            return [Change(str(edit.path), action, diff=_diff(edit))]
        self.check(edit)
        with files.blamed_on(edit.path):
            backup = self._write(edit)
        return [Change(str(edit.path), action, str(backup) if backup else None)]

    def _write(self, edit: Edit) -> Path | None:
        path = files.target(edit.path)
        backup = None if edit.before is None else self._ledger.back_up(path, edit.before)
        if edit.origin:
            self._ledger.keep_origin(path, edit.origin)
        # A running agent rewrites its own settings.
        if files.read_bytes(path) != edit.before:
            raise ThreadlineError(
                "busy", f"{edit.path} changed while it was being edited.", "Run the command again."
            )
        if edit.after is None:
            path.unlink()
            self._ledger.remove_folders_of(path)
        else:
            self._ledger.make_folders_for(path)
            files.write(path, edit.after)
        if not edit.origin:
            self._ledger.drop_origin(path)
        return backup

    def _bytes(self, path: Path) -> bytes | None:
        target = files.target(path)
        return self._pretended[target] if target in self._pretended else files.read_bytes(path)


def _without(entries: Sequence[Entry], text: str, original: str) -> str:
    for entry in reversed(entries):
        text = entry.removed(text, original)
    return text


def _diff(edit: Edit) -> str:
    # Masked whole, since a hunk may hold only the middle of a key.
    masked = (redact(files.decode(data)) for data in (edit.before, edit.after))
    before, after = (_SECRET_ARGUMENT.sub(r"\1[REDACTED]", text).splitlines() for text in masked)
    return "\n".join(list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:])
