"""What the writers for OpenCode, Hermes, OpenClaw and Cline must know of how the person has set
those agents up.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from gateway_cli.install import files
from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import Unexpected
from threadline import locations
from threadline.errors import ThreadlineError

_OPENCODE_SETTINGS = ("opencode.jsonc", "opencode.json")


def opencode(folder: Path, cwd: str) -> dict[str, str]:
    """The model that a new session would get: the project's, the person's, or else the last that
    they picked.
    """
    places = locations.here()
    homes = [*_up_to_the_repository(Path(cwd)), places.xdg_config / "opencode"]
    models = [_setting(home / name, "model") for home in homes for name in _OPENCODE_SETTINGS]
    state = Path(os.environ.get("XDG_STATE_HOME") or places.home / ".local/state")
    match _setting(state / "opencode/model.json", "recent"):
        case [{"providerID": provider, "modelID": name}, *_]:
            models.append(f"{provider}/{name}")
    # Braces stand for a variable or a file, which only opencode can fill in.
    named = [one for one in models if isinstance(one, str) and re.fullmatch(r"[^/{]+/[^{]+", one)]
    return {"model": named[0]} if named else {}


def hermes(folder: Path, cwd: str) -> dict[str, str]:
    """Each profile has a database of its own."""
    with suppress(OSError, ValueError):
        profile = (folder / "active_profile").read_text("utf-8").strip()
        if profile != "default" and re.fullmatch(r"[\w-]+", profile):
            return {"profile": profile}
    return {}


def openclaw(folder: Path, cwd: str) -> dict[str, str]:
    """Which of its agents takes the session, and any file of another session that its importer
    would take too.
    """
    names = sorted(one.parent.name for one in folder.glob("agents/*/agent"))
    agent = "main" if "main" in names or not names else names[0]
    sessions = folder / "agents" / agent / "sessions"
    leftovers = [*sessions.glob("sessions.json"), *sessions.glob("*.jsonl")]
    return {"agent": agent, "leftover": str(leftovers[0]) if leftovers else ""}


def cline(folder: Path, cwd: str) -> dict[str, str]:
    """A manifest names its messages by their whole path."""
    return {"folder": str(folder)}


def _up_to_the_repository(folder: Path) -> list[Path]:
    found = []
    for one in (folder, *folder.parents):
        found += [one / ".opencode", one]
        if os.path.lexists(one / ".git"):
            break
    return found


def _setting(file: Path, key: str) -> object:
    with suppress(ThreadlineError, Unexpected, OSError):
        return jsonc.get(files.read(file), (key,))
    return None
