"""Records that name their parents."""

from collections.abc import Mapping


def path_to(tip: str | None, parents: Mapping[str, str | None]) -> list[str]:
    """The ids from the root to `tip`. It stops at a parent that is missing, and at a cycle."""
    path: dict[str, None] = {}
    while tip is not None and tip in parents and tip not in path:
        path[tip] = None
        tip = parents[tip]
    return list(reversed(path))


def abandoned(tip: str | None, parents: Mapping[str, str | None]) -> set[str]:
    """The records on branches that lead away from `tip`. `parents` is in the order of writing.

    When the chain breaks at a missing parent, nothing shows that what came before was undone, so it
    goes on from the record before the break.
    """
    mended: dict[str, str | None] = {}
    previous = None
    for name, parent in parents.items():
        mended[name] = parent if parent is None or parent in parents else previous
        previous = name
    live = path_to(tip, mended)
    return set(parents) - set(live) if live else set()
