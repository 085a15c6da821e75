"""Sessions that have a folder of their own."""

import os
from collections.abc import Callable
from hashlib import md5

from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import SourceFile


def md5_name(folder: str) -> str:
    """How several agents name the folder that holds a project's sessions."""
    return md5(folder.encode(), usedforsecurity=False).hexdigest()


def files_in(
    listing: Listing, folder: str, wanted: Callable[[str], object]
) -> dict[str, SourceFile]:
    """The files at or below the folder's entries with a wanted name, by their path within it.

    Links are left out, since they could lead anywhere on the machine.
    """
    paths: list[str] = []
    for entry in listing.entries(folder):
        if wanted(entry.name) and not entry.is_symlink():
            paths += listing.walk(entry.path, links=False) if entry.is_dir() else [entry.path]
    files = (listing.file(path, path[len(folder) + 1 :].replace(os.sep, "/")) for path in paths)
    return {file.name: file for file in files if file}
