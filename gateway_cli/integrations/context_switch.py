"""Turns the startup context off and on for a repository, in the settings file."""

import os
from pathlib import Path
from typing import Any

import tomlkit

from gateway_cli.integrations import files
from threadline import repository, settings
from threadline.data_dir import DataDir
from threadline.errors import ThreadlineError, usage

_KEY = "no_context"


def turn(data: DataDir, folder: Path, on: bool) -> tuple[str, bool]:
    """Returns the main work tree, or the folder itself outside git, and whether the file changed."""
    folder = folder.expanduser().resolve()
    # A repository that is gone can still be taken off the list.
    if not (on or folder.is_dir()):
        raise usage(f"{folder} is not a folder.", "Give --repo a folder in the repository.")
    found = repository.find(str(folder))
    root = found.root if found else str(folder)
    settings.load(data.settings)
    before = files.read_bytes(data.settings)
    with files.blamed_on(data.settings):
        document: Any = tomlkit.parse(files.decode(before))
    value = document.get(_KEY, [])
    listed = [str(item) for item in ([value] if isinstance(value, str) else value)]
    exact = [item for item in listed if _expanded(item) == root]
    wider = [item for item in listed if item not in exact and settings.is_excluded(root, [_expanded(item)])]
    if on and wider:
        message = f"{root} is turned off by {wider[0]!r} in `{_KEY}`, which covers other folders too."
        raise ThreadlineError("bad_setting", message, f"Narrow that entry in {data.settings}.")
    if on != bool(exact or wider):
        return root, False
    if _KEY not in document or isinstance(value, str):
        document[_KEY] = listed
    for item in exact:
        document[_KEY].remove(item)
    if not on:
        document[_KEY].append(root)
    elif not document[_KEY] and "#" not in document[_KEY].as_string() + document[_KEY].trivia.comment:
        del document[_KEY]
    data.create()
    files.check_writable(data.settings)
    files.write(data.settings, files.encode(tomlkit.dumps(document), before))
    return root, True


def _expanded(item: str) -> str:
    return item if item.startswith("*") else os.path.realpath(Path(item).expanduser())
