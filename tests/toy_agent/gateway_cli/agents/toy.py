"""Toy"""

from pathlib import Path

from gateway_cli.install.declaration import Agent, Capabilities, Dialect, Setup
from gateway_cli.install.editors.hooks import JsonHooks, grouped
from gateway_cli.install.editors.servers import JsonServer
from gateway_cli.install.program import Program
from threadline.places import Places
from threadline.system import agent_settings


def _home(places: Places) -> Path:
    return places.moved("TOY_HOME", ".toy")


def _setup(places: Places, program: Program) -> Setup:
    settings = _home(places) / "settings.json"
    return Setup(
        skills=_home(places) / "skills",
        mcp=JsonServer(settings, program),
        hooks=JsonHooks(settings, grouped(program, "toy", {"Wake": "start"}, timeout=5)),
    )


def port_facts(folder: Path, cwd: str) -> dict[str, str]:
    return {"model": agent_settings.text(agent_settings.read(folder / "settings.json"), "model")}


AGENT = Agent(
    "toy",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities("At session start", "", "", ""),
    proven="",
    dialect=Dialect(lambda text: {"whisper": text}),
)
