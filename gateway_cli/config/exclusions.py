"""Edits the list of projects that are kept out of the archive."""

import glob
import os
from pathlib import Path

from gateway_cli.config import settings_file
from threadline.config import settings
from threadline.config.data_dir import DataDir
from threadline.config.exclusion import Exclusion, is_named, origin_entry
from threadline.errors import ThreadlineError, usage
from threadline.system import folder_names

_KEY = "exclude"


def current(data: DataDir) -> list[str]:
    """The entries as they are written."""
    with settings_file.editing(data) as document:
        return settings_file.listed(document, _KEY)


def needed_for(data: DataDir, folders: list[str], remotes: list[str]) -> list[str]:
    """The fewest of these folders and remotes that would keep them all out, beside what is excluded
    already.
    """
    patterns = settings.load(data.settings).exclude
    needed: list[str] = []
    for folder in folders:
        if folder_names.is_absolute(folder) and not Exclusion([*patterns, *needed]).match(folder):
            needed.append(folder)
    for remote in filter(None, remotes):
        if not Exclusion([*patterns, *needed]).match("", remote):
            needed.append(origin_entry(remote))
    return needed


def entry_for(typed: str) -> str:
    if not typed.strip():
        raise usage("The folder's name is empty.", "For example: threadline exclude ~/clients/acme")
    if typed.startswith(folder_names.ORIGIN):
        remote = typed.removeprefix(folder_names.ORIGIN)
        if "/" not in origin_entry(remote) or glob.has_magic(remote):
            raise usage(
                f"{typed} names no remote.",
                "For example: threadline exclude origin:github.com/acme/shop",
            )
        return origin_entry(remote)
    return settings_file.expanded(typed)


def is_glob(entry: str) -> bool:
    return glob.has_magic(entry) and not os.path.exists(entry)  # noqa: PTH110 (it never raises)


def add(data: DataDir, entries: list[str]) -> list[str]:
    """Returns those that were not listed yet."""
    added = []
    with settings_file.editing(data) as document:
        for entry in entries:
            if entry not in map(settings_file.expanded, settings_file.listed(document, _KEY)):
                settings_file.add(document, _KEY, entry)
                added.append(entry)
    return added


def remove(data: DataDir, entries: list[str]) -> list[str]:
    with settings_file.editing(data) as document:
        for entry in dict.fromkeys(entries):
            listed = settings_file.listed(document, _KEY)
            if exact := [item for item in listed if settings_file.expanded(item) == entry]:
                settings_file.remove(document, _KEY, exact)
            else:
                raise _not_listed(entry, listed)
    return entries


def _not_listed(entry: str, listed: list[str]) -> ThreadlineError:
    for item in listed:
        pattern = settings_file.expanded(item)
        if is_named(entry, [pattern]) or (
            Path(entry).is_absolute() and Exclusion([pattern]).match(entry)
        ):
            message = f"{entry} is excluded by the entry {item!r}, which covers other folders too."
            return ThreadlineError(
                "not_found", message, "Remove that entry, and exclude the others by name.", [item]
            )
    return ThreadlineError(
        "not_found", f"{entry} is not excluded.", "`threadline exclude` lists what is.", listed
    )
