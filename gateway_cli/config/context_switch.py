"""Turns the startup context off and on for a repository, in the settings file."""

from pathlib import Path

from gateway_cli.config import settings_file
from threadline.config.data_dir import DataDir
from threadline.config.exclusion import is_named
from threadline.errors import ThreadlineError, usage
from threadline.system import folder_names, git_repository

_KEY = "no_context"


def turn(data: DataDir, folder: Path, on: bool) -> tuple[str, bool]:
    """Returns the main work tree, or the folder itself outside git, and whether the
    file changed.
    """
    folder = folder.expanduser().resolve()
    # A repository that is gone can still be taken off the list.
    if not (on or folder.is_dir()):
        raise usage(f"{folder} is not a folder.", "Give --repo a folder in the repository.")
    found = git_repository.find(str(folder))
    root = found.root if found else str(folder)
    with settings_file.editing(data) as document:
        listed = settings_file.listed(document, _KEY)
        exact = [item for item in listed if folder_names.tidy(settings_file.expanded(item)) == root]
        wider = [
            item
            for item in listed
            if item not in exact and is_named(root, [settings_file.expanded(item)])
        ]
        if on and wider:
            message = (
                f"{root} is turned off by {wider[0]!r} in `{_KEY}`, which covers other folders too."
            )
            raise ThreadlineError("bad_setting", message, f"Narrow that entry in {data.settings}.")
        if on != bool(exact or wider):
            return root, False
        if on:
            settings_file.remove(document, _KEY, exact)
        else:
            settings_file.add(document, _KEY, root)
    return root, True
