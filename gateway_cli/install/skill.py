"""Which copy of the skill an agent uses."""

from contextlib import suppress
from pathlib import Path

from gateway_cli.install.declaration import Read, Setup
from gateway_cli.install.editors.entry import NAME
from gateway_cli.install.editors.own_file import OwnFile
from threadline.errors import ThreadlineError


def copy_in(folder: Path) -> OwnFile:
    return OwnFile(folder / NAME / "SKILL.md", "SKILL.md")


def borrowed(setup: Setup, read: Read) -> OwnFile | None:
    """A copy in another agent's folder that this one reads too."""
    own = copy_in(setup.skills).path
    for copy in map(copy_in, setup.other_skills):
        with suppress(ThreadlineError):
            # People link one skills folder to another.
            if copy.state(read(copy.path)) != "absent" and copy.path.resolve() != own.resolve():
                return copy
    return None


def in_use(setup: Setup, read: Read) -> OwnFile:
    return borrowed(setup, read) or copy_in(setup.skills)
