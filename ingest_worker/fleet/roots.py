"""Where a machine that sends to a remote archive keeps its agents' history.

Its parsers share the list.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from ingest_worker.discovery import catalog
from threadline.config.data_dir import DataDir, write_atomically
from threadline.config.settings import Settings


def remember(data: DataDir, environment: Mapping[str, str], chosen: Settings) -> list[str]:
    """Record where a client's agents live.

    Returns the providers that gained a root.
    """
    known = _remembered(data)
    if new := catalog.roots_in(environment, chosen) - known:
        write_atomically(data.host_roots, msgspec.json.encode(sorted(known | new)))
    return sorted({provider for provider, _ in new})


def of(data: DataDir, chosen: Settings) -> list[tuple[str, Path]]:
    roots = {(provider, os.path.realpath(root)) for provider, root in chosen.roots}
    return [
        (name, Path(root))
        for name, root in sorted(roots | (_remembered(data) if chosen.default_roots else set()))
    ]


def _remembered(data: DataDir) -> set[tuple[str, str]]:
    try:
        return msgspec.json.decode(data.host_roots.read_bytes(), type=set[tuple[str, str]])
    except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
        return set()
