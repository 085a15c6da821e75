"""Reads the index's files against their checksums, and lists what it holds."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from zlib import crc32

import tantivy

from threadline.store import index_schema
from threadline.store.index_schema import SCHEMA

_BLOCK = 1 << 20
_LONGEST_FOOTER = 1000


def damaged_files(folder: Path, since_ns: int = 0) -> list[str]:
    """The index's files whose checksum is wrong.

    tantivy writes a checksum into each file, and never reads it. `since_ns` leaves out the older
    files.
    """
    try:
        segments = json.loads((folder / "meta.json").read_bytes())["segments"]
        names = {segment["segment_id"].replace("-", "") for segment in segments}
    except (ValueError, KeyError, TypeError):
        return ["meta.json"]
    return [
        file.name
        for file in sorted(folder.iterdir())
        if file.name.partition(".")[0] in names and not _is_sound(file, since_ns)
    ]


def segment_counts(folder: Path) -> tuple[int, int]:
    """The documents that the files hold, and how many of those are deleted."""
    segments = json.loads((folder / "meta.json").read_bytes())["segments"]
    deleted = sum(
        segment["deletes"]["num_deleted_docs"] for segment in segments if segment["deletes"]
    )
    return sum(segment["max_doc"] for segment in segments), deleted


@contextmanager
def opened(folder: Path) -> Iterator[tantivy.Searcher]:
    index, links = index_schema.open_to_read(folder)
    with links or nullcontext():
        yield index.searcher()


def documents(searcher: tantivy.Searcher, first: int, last: int) -> list[int]:
    """Their ids, twice for one that is there twice."""
    query = tantivy.Query.range_query(SCHEMA, "id", tantivy.FieldType.Integer, first, last)
    total = searcher.search(query, limit=1).count  # type: ignore[attr-defined]
    hits = searcher.search(query, limit=total, count=False).hits if total else []
    return [
        int(number or 0)
        for number in searcher.fast_field_values("id", [address for _, address in hits])
    ]


def _is_sound(path: Path, since_ns: int) -> bool:
    """A file ends with a JSON footer, the footer's length, and four bytes of magic."""
    try:
        with path.open("rb") as file:
            if (info := path.stat()).st_mtime_ns < since_ns:
                return True
            file.seek(max(info.st_size - _LONGEST_FOOTER, 0))
            tail = file.read()
            footer = 8 + int.from_bytes(tail[-8:-4], "little")
            expected = json.loads(tail[-footer:-8])["crc"]
            left = info.st_size - footer
            checksum = 0
            file.seek(0)
            while block := file.read(min(left, _BLOCK)):
                left = left - len(block)
                checksum = crc32(block, checksum)
            return bool(checksum == expected)
    except FileNotFoundError:  # A merge has replaced it. If not, the index does not open.
        return True
    except (ValueError, KeyError, TypeError):
        return False
