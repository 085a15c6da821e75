"""OpenCode"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from gateway_cli.install import files
from gateway_cli.install.declaration import Agent, Capabilities, Dialect, Setup, shared_skills
from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import NAME, Unexpected
from gateway_cli.install.editors.own_file import MARK, OwnFile
from gateway_cli.install.editors.servers import JsonServer
from gateway_cli.install.program import Call, Program, recognise
from threadline import locations
from threadline.errors import ThreadlineError
from threadline.places import Places
from threadline.system import agent_settings

_SETTINGS = ("opencode.jsonc", "opencode.json")
_PROGRAM_LINE = re.compile(r"^const PROGRAM = (\[.*\])$", re.MULTILINE)


class _Plugin(OwnFile):
    def __init__(self, path: Path, program: Program) -> None:
        super().__init__(path, "opencode-plugin.js")
        self._program = program

    def content(self) -> str:
        return _PROGRAM_LINE.sub(
            lambda _: f"const PROGRAM = {json.dumps(self._program.words())}", super().content()
        )

    def calls(self, text: str) -> list[Call]:
        found = _PROGRAM_LINE.search(text) if MARK in text else None
        call = recognise(jsonc.load(found[1])) if found else None
        return [call] if call else []


class _LocalServer(JsonServer):
    def _command(self, text: str) -> dict[str, Any]:
        return {"command": self._words(text)}


def _config(home: Path) -> Path:
    """The settings file that takes our entry.

    OpenCode merges these. The one with our entry stays the one, even when another appears.
    """
    present = [path for name in _SETTINGS if os.path.lexists(path := home / name)]
    for path in present:
        with suppress(ThreadlineError, Unexpected):
            if jsonc.get(files.read(path), ("mcp", NAME)):
                return path
    return present[0] if present else home / "opencode.json"


def _setup(places: Places, program: Program) -> Setup:
    home = places.xdg_config / "opencode"
    return Setup(
        skills=home / "skills",
        other_skills=[places.home / ".claude/skills", shared_skills(places)],
        mcp=_LocalServer(_config(home), program, at=("mcp",), type="local"),
        hooks=_Plugin(home / "plugin/threadline.js", program),
    )


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    """The model that a new session would get: the project's, the person's, or else the last that
    they picked.
    """
    places = locations.here()
    homes = [*_up_to_the_repository(Path(cwd)), places.xdg_config / "opencode"]
    models = [agent_settings.read(home / name).get("model") for home in homes for name in _SETTINGS]
    state = Path(os.environ.get("XDG_STATE_HOME") or places.home / ".local/state")
    match agent_settings.read(state / "opencode/model.json").get("recent"):
        case [{"providerID": provider, "modelID": name}, *_]:
            models.append(f"{provider}/{name}")
    # Braces stand for a variable or a file, which only opencode can fill in.
    named = [one for one in models if isinstance(one, str) and re.fullmatch(r"[^/{]+/[^{]+", one)]
    return {"model": named[0]} if named else {}


def _up_to_the_repository(folder: Path) -> list[Path]:
    found = []
    for one in (folder, *folder.parents):
        found += [one / ".opencode", one]
        if os.path.lexists(one / ".git"):
            break
    return found


AGENT = Agent(
    "opencode",
    signs=lambda places: [places.xdg_config / "opencode", places.xdg_data / "opencode"],
    setup=_setup,
    capabilities=Capabilities(
        "In every request's system prompt",
        "Afterwards only",
        "After each turn",
        "A plugin, on an experimental interface",
    ),
    proven="1.19.5",
    dialect=Dialect(str, transient=True),
    rank=110,
)
