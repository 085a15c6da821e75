"""The tags and addresses that agents wrap things in."""

import re
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from urllib.parse import unquote, urlsplit

from ingest_worker.provider_kit.json_values import Json, as_text


def inside(text: str, *tags: str) -> tuple[str, str]:
    """What is inside any of these tags, and what is left without them.

    A tag may have attributes.
    """
    found, rest, at = [], [], 0
    for opening in re.finditer(rf"<({'|'.join(map(re.escape, tags))})(?:\s[^<>]{{0,300}})?>", text):
        if opening.start() < at:
            continue
        closing = text.find(f"</{opening[1]}>", opening.end())
        if closing < 0:
            break
        found.append(text[opening.end() : closing].strip())
        rest.append(text[at : opening.start()])
        at = closing + len(opening[1]) + 3
    return "\n".join(found), "".join([*rest, text[at:]]).strip()


def local_path(address: str) -> str:
    """A path from a `file:` or editor URI, in the spelling of the system that wrote it.

    A plain path is kept.
    """
    if not re.match(r"[a-z][a-z0-9+.-]+://", address):
        return address
    try:
        parts = urlsplit(address)
    except ValueError:
        return address
    path = unquote(parts.path)
    if re.match(r"/[A-Za-z]:", path):
        return (path[1].upper() + path[2:]).replace("/", "\\")
    if parts.scheme == "file" and parts.netloc not in ("", "localhost"):
        return f"//{unquote(parts.netloc)}{path}".replace("/", "\\")
    return path


def workspace_folder(workspace: Json) -> str:
    """A workspace's folder. From the workspace.json of VS Code or of a fork of it."""
    if folder := as_text(workspace.get("folder")):
        return local_path(folder)
    # A workspace of several roots is known by its file, which is in a project only if the person
    # saved it.
    file = local_path(as_text(workspace.get("workspace")))
    path: PurePath = PureWindowsPath(file) if "\\" in file else PurePosixPath(file)
    return str(path.parent) if path.suffix == ".code-workspace" else ""
