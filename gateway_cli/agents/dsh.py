"""DeepSeek Harness"""

from pathlib import Path
from typing import TYPE_CHECKING

from gateway_cli.install.declaration import Agent, Capabilities, Setup, shared_skills
from threadline.places import Places

if TYPE_CHECKING:
    from gateway_cli.install.program import Program


def _home(places: Places) -> Path:
    return places.moved("DSH_HOME", ".dsh")


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors.patch_list import PatchListServer

    return Setup(
        skills=_home(places) / "skills",
        other_skills=[shared_skills(places)],
        mcp=PatchListServer(_home(places) / "cordis.patch.yml", program),
        hooks=None,
    )


AGENT = Agent(
    "dsh",
    signs=lambda places: [_home(places)],
    setup=_setup,
    capabilities=Capabilities("When the model asks for it", "", "", "No hooks"),
    proven="",
    rank=80,
)
