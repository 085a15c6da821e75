"""OpenCode"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from gateway_cli.install import files
from gateway_cli.install.declaration import Agent, Capabilities, Setup, shared_skills
from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import NAME, Unexpected
from gateway_cli.install.editors.own_file import MARK, OwnFile
from gateway_cli.install.editors.servers import JsonServer
from gateway_cli.install.program import Call, Program, recognise
from threadline.errors import ThreadlineError
from threadline.locations import Places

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
    """OpenCode merges these. The one with our entry stays the one, even when another appears."""
    present = [
        path for name in ("opencode.jsonc", "opencode.json") if os.path.lexists(path := home / name)
    ]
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
)
