"""Finds a folder again from the way that a request or a reply spells it.

A message holds only clean, masked UTF-8, so its spelling of a path may name nothing on the disk, or
something else.
"""

import os
from contextlib import suppress
from pathlib import Path

from threadline.text import clean


def on_disk(spelled: str) -> str:
    """The one existing path that is spelled so. With none or several, the spelling itself."""
    path = Path(spelled)
    if not path.is_absolute():
        return spelled
    # Several folders may share a spelling. The one that the command runs in is then the one meant.
    with suppress(OSError):
        here = Path.cwd()
        for folder in (here, *here.parents):
            if clean(str(folder)) == spelled:
                return str(folder)
    if os.path.lexists(path):
        return spelled
    found = Path(path.anchor)
    for part in path.parts[1:]:
        names = _names_spelled(found, part)
        if len(names) != 1:
            return spelled
        found /= names[0]
    return str(found)


def unmasked(spelled: str) -> str:
    """The real spelling of a masked folder.

    As `on_disk`, for a path that goes back into a request.
    """
    return clean(on_disk(spelled))


def _names_spelled(folder: Path, part: str) -> list[str]:
    if os.path.lexists(folder / part):
        return [part]
    try:
        names = [entry.name for entry in folder.iterdir()]
    except (OSError, ValueError):
        return []
    from threadline.redaction import redact  # Its rules take a hook 20 ms to load.

    return [name for name in names if part in (clean(name), redact(clean(name)))]
