"""A compaction retires every row, and writes those that it keeps again around its summary."""

from ingest_worker.provider_kit.json_values import Json, as_objects, as_text, embedded_json

_SUMMARY_OPENINGS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")


def is_summary(row: Json) -> bool:
    return bool(row.get("_compressed_summary")) or as_text(row.get("content")).startswith(
        _SUMMARY_OPENINGS
    )


def without_copies(rows: list[Json]) -> list[tuple[Json, bool]]:
    """Each message once, where it was first written, and whether it was undone.

    A row that was copied is flagged like one that was undone, so its latest copy decides.
    """
    originals: dict[int, int] = {}
    if summaries := [at for at, row in enumerate(rows) if is_summary(row)]:
        marks = list(map(_mark, rows))
        for summary in summaries:
            head = _head(rows, marks, summary)
            originals |= head | _tail(rows, marks, summary - len(head), summary)
    undone = [row.get("active") == 0 and not row.get("compacted") for row in rows]
    for copy in sorted(originals):
        first = originals[copy] = originals.get(originals[copy], originals[copy])
        undone[first] = undone[copy]
    return [(row, undone[at]) for at, row in enumerate(rows) if at not in originals]


def _mark(row: Json) -> object:
    """What a copy keeps. Tool output and arguments may be cut short in it."""
    called = [call.get("id") for call in as_objects(embedded_json(row.get("tool_calls")))]
    return (
        row.get("role"),
        row.get("tool_call_id") or repr(called),
        row.get("role") != "tool" and row.get("content"),
    )


def _head(rows: list[Json], marks: list[object], summary: int) -> dict[int, int]:
    """The rows just before the summary that repeat the session's first ones."""
    for size in range(summary // 2, 0, -1):
        start = summary - size
        if (
            marks[start] == marks[0]
            and rows[0].get("active") == 0
            and marks[start:summary] == marks[:size]
        ):
            return {start + at: at for at in range(size)}
    return {}


def _tail(rows: list[Json], marks: list[object], end: int, summary: int) -> dict[int, int]:
    """The rows just after the summary that repeat, in order, rows retired before `end`."""
    retired = [at for at in range(end) if rows[at].get("active") == 0]
    known, stop = {marks[at] for at in retired}, summary + 1
    while stop < len(rows) and marks[stop] in known:
        stop += 1
    for last in range(stop - 1, summary, -1):
        found, earlier = {}, reversed(retired)
        for copy in range(last, summary, -1):
            if (original := next((at for at in earlier if marks[at] == marks[copy]), None)) is None:
                break
            found[copy] = original
        else:
            return found
    return {}
