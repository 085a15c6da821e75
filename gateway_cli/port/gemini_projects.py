"""The folder in which Gemini CLI looks for a project's chats."""

import json
import os
import re
from itertools import count
from pathlib import Path

_TREES = ("tmp", "history")


def facts(folder: Path, cwd: str) -> dict[str, str]:
    """The registered folder, else the one whose marker names the project, else a name that no
    project has.
    """
    project, registered = os.path.normcase(cwd), _registered(folder)
    markers = [
        marker for tree in _TREES for marker in sorted(folder.glob(f"{tree}/*/.project_root"))
    ]
    owners = [(marker.parent.name, _owner(marker)) for marker in markers]
    taken = {name for name, owner in owners if owner != project}
    known = [registered.get(project, ""), *(name for name, _ in owners)]
    if own := next((name for name in known if name and name not in taken), ""):
        return {"project_folder": own}
    taken.update(registered.values())
    slug = "-".join(re.findall(r"[a-z0-9]+", Path(cwd).name.lower())) or "project"
    names = (f"{slug}-{number}" if number else slug for number in count())
    return {"project_folder": next(name for name in names if name not in taken)}


def _registered(folder: Path) -> dict[str, str]:
    try:
        projects = json.loads((folder / "projects.json").read_bytes())["projects"].items()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}
    return {
        path: name
        for path, name in projects
        if isinstance(name, str) and re.fullmatch(r"[a-z0-9-]+", name)
    }


def _owner(marker: Path) -> str:
    try:
        return os.path.normcase(marker.read_text("utf-8", "replace").strip())
    except OSError:
        return ""
