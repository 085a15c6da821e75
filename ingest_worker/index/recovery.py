"""Clears away what would stop the indexer: a damaged index, and the leftovers of a commit that was
cut short.
"""

import json
import logging
import time
from contextlib import suppress

from threadline.config.data_dir import DataDir
from threadline.store import index_schema
from threadline.store.checks import index

log = logging.getLogger(__name__)

# File times can be this coarse.
_SLACK_NS = 2_000_000_000


def discard(data: DataDir) -> None:
    """Give up the current index.

    The indexer then starts a new one.
    """
    index_schema.state_file(data.index).unlink(missing_ok=True)


def discard_if_damaged(data: DataDir, whole: bool = False) -> bool:
    """Give up the index if a file of it is damaged, and say whether one was.

    Unless `whole`, only the files that were written since the last look are read.
    """
    if not (state := index_schema.read_state(data.index)):
        return False
    stamp, began, since = data.index / "verified", time.time_ns(), 0
    with suppress(OSError, ValueError):
        since = 0 if whole else int(stamp.read_text("ascii"))
    try:
        damaged = index.damaged_files(data.index / state.generation, since)
    except OSError:  # A rebuild has replaced it, or the indexer will find that it does not open.
        return False
    if damaged:
        log.warning("The index is damaged and will be rebuilt: %s", ", ".join(damaged))
        discard(data)
    else:
        with suppress(OSError):
            stamp.write_text(str(began - _SLACK_NS), "ascii")
    return bool(damaged)


def remove_unfinished_commit(data: DataDir) -> bool:
    """Delete the files of a commit that was cut short.

    tantivy names a file of deletions by a counter, which the next try repeats, and refuses to
    replace the file. Call it while no writer is open.
    """
    if not (state := index_schema.read_state(data.index)):
        return False
    folder, removed = data.index / state.generation, False
    with suppress(OSError, ValueError, KeyError, TypeError):  # The index is then discarded whole.
        committed = {
            segment["segment_id"].replace("-", ""): segment["deletes"]["opstamp"]
            if segment["deletes"]
            else -1
            for segment in json.loads((folder / "meta.json").read_bytes())["segments"]
        }
        for file in list(folder.glob("*.*.del")):
            segment, counter, _ = file.name.split(".")
            if int(counter) > committed.get(segment, -1):
                file.unlink()
                removed = True
    return removed
