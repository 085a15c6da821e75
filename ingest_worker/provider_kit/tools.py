"""Reads tool calls: commands, patches and plans."""

import difflib
import re
import shlex
from typing import Any, Literal

from ingest_worker.provider_kit.json_values import as_count, as_list, as_objects, as_text
from threadline.model import Edit, Todo

# The old text, the new, and the closing line.
# An open block takes the rest, which is then not searched again.
SEARCH_REPLACE = (
    r"^[<-]{5,9} SEARCH\n(?::(?:start|end)_line:[^\n]*\n)*+(?:-{7}\n)?"
    r"(.*?)(?:^={5,9}\n|\Z)(.*?)(^[>+]{5,9} REPLACE|\Z)"
)
# difflib passes over the rest of the text for each change.
# A rewrite past this is shown as one hunk.
_MOST_COMPARISONS = 10_000_000
_SHELL = re.compile(
    r"(?:.*[/\\])?(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd)(?:\.exe)?", re.IGNORECASE
)
_SCRIPT_FLAG = re.compile(r"-[il]*c|-command|/c", re.IGNORECASE)
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: *(.+?)\r?$", re.MULTILINE)
_MOVED_TO = re.compile(r"\A\*\*\* Move to: *(.+?)\r?$\n?", re.MULTILINE)
PATCH_OPENING = "*** Begin Patch"
CHANGES: dict[str, Literal["add", "update", "delete"]] = {
    "add": "add",
    "update": "update",
    "delete": "delete",
}


def shell_script(command: Any) -> str:
    """The script as the agent wrote it, without a `bash -lc` wrapper."""
    if not isinstance(command, list):
        return as_text(command)
    words = [str(word) for word in command]
    if len(words) >= 3 and _SHELL.fullmatch(words[0]) and _SCRIPT_FLAG.fullmatch(words[-2]):
        return words[-1]
    return shlex.join(words)


def patch_edits(text: str) -> list[Edit]:
    """The edits in a `*** Begin Patch` envelope."""
    patch = text.partition(PATCH_OPENING)[2].partition("\n*** End Patch")[0]
    parts = _PATCHED_FILE.split(patch)[1:]
    edits = []
    for change, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        diff = body.strip("\r\n")
        if moved := _MOVED_TO.match(diff):
            edits += [Edit(path, "delete"), Edit(moved[1], "add", diff[moved.end() :])]
        else:
            edits.append(Edit(path, CHANGES[change.lower()], diff))
    return edits


def whole_file_diff(content: str, sign: str = "+") -> str:
    lines = _lines(content)
    extent = f"1,{len(lines)}"
    header = f"@@ -0,0 +{extent} @@" if sign == "+" else f"@@ -{extent} +0,0 @@"
    return "\n".join([header, *(sign + line for line in lines)]) if lines else ""


def todos(items: Any) -> list[Todo]:
    return [
        Todo(text, as_text(item.get("status")) or "pending")
        for item in as_objects(items)
        if (
            text := as_text(
                item.get("content")
                or item.get("step")
                or item.get("text")
                or item.get("description")
                or item.get("title")
            )
        )
    ]


def replacement_diff(old: str, new: str) -> str:
    """Hunks without line numbers, since a replaced piece does not say where in its file it was."""
    before, after = _lines(old), _lines(new)
    if len({*before} - {*after}) * len(after) > _MOST_COMPARISONS:
        return "\n".join(["@@", *(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return "\n".join("@@" if line.startswith("@@") else line for line in lines)


def rewrite(path: str, old: str, new: str) -> Edit:
    """The edit that rewrites a whole file.

    From a file's text before and after. Without any before, the file is new.
    """
    return (
        Edit(path, "update", replacement_diff(old, new))
        if old
        else Edit(path, "add", whole_file_diff(new))
    )


def _lines(text: str) -> list[str]:
    """The lines of a text.

    As git counts them: `splitlines` would also break at form feeds and U+2028.
    """
    return re.split(r"\r?\n", text.removesuffix("\n").removesuffix("\r")) if text else []


def hunks(diff: Any) -> str:
    """One file's unified diff, without the lines that name the file."""
    start = re.search(r"^@@ ", as_text(diff), re.MULTILINE)
    return as_text(diff)[start.start() :].rstrip("\n") if start else ""


def structured_diff(patch: Any) -> str:
    """The hunks of jsdiff's `structuredPatch`."""
    lines = []
    for hunk in as_objects(patch):
        old, new = (
            f"{as_count(hunk.get(f'{s}Start'))},{as_count(hunk.get(f'{s}Lines'))}"
            for s in ("old", "new")
        )
        lines += [f"@@ -{old} +{new} @@", *map(as_text, as_list(hunk.get("lines")))]
    return "\n".join(lines)


def applied_edit(path: Any, diff: str) -> list[Edit]:
    """The edit that a result reports in hunks.

    None without a path or a diff, so that the call's own stands.
    """
    change = CHANGES["add" if diff.startswith(("@@ -0,0 ", "@@ -1,0 ")) else "update"]
    return [Edit(path, change, diff)] if as_text(path) and diff else []
