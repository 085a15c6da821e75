"""Compares what is on disk with what was read, and says which sources need reading."""

import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ingest_worker.archive import Archive
from ingest_worker.providers import PROVIDERS
from ingest_worker.source_writer import record_problems
from ingest_worker.sources import Listing, Source, describe_error
from ingest_worker.summary import refresh_missing
from threadline import locations
from threadline.settings import Settings, is_excluded
from threadline.store.database import now, snapshot


class Wanted(NamedTuple):
    id: int
    provider: str
    root: str
    source: Source
    new_bytes: int


def remember_roots(archive: Archive, environment: Mapping[str, str], settings: Settings) -> list[str]:
    """Record where a client's agents live. Returns the providers that gained a root."""
    if not settings.default_roots or not Path(environment.get("HOME", "")).is_absolute():
        return []
    places = locations.Places(environment)
    roots = {(name, os.path.realpath(root)) for name in PROVIDERS for root in locations.ROOTS[name](places)}
    # A snapshot first, so that a command never waits behind a long write for nothing.
    with snapshot(archive.path) as db:
        roots -= set(map(tuple, db.execute("SELECT provider, path FROM roots WHERE NOT configured")))
    if roots:
        with archive.transaction() as db:
            db.executemany(
                "INSERT INTO roots (provider, path) VALUES (?, ?) ON CONFLICT DO UPDATE SET configured = 0",
                sorted(roots),
            )
    return sorted({name for name, _ in roots})


def known_roots(db: sqlite3.Connection, provider: str) -> list[Path]:
    return [Path(row[0]) for row in db.execute("SELECT path FROM roots WHERE provider = ?", (provider,))]


def survey(archive: Archive, provider: str, settings: Settings) -> tuple[list[Wanted], list[Wanted]]:
    """List a provider's roots and mark what has vanished. Returns what to read, and all that was found."""
    configured = [os.path.realpath(root) for name, root in settings.roots if name == provider]
    with archive.transaction() as db:
        db.execute("DELETE FROM roots WHERE provider = ? AND (configured OR NOT ?)", (provider, settings.default_roots))
        db.executemany(
            "INSERT OR IGNORE INTO roots (provider, path, configured) VALUES (?, ?, 1)",
            [(provider, root) for root in configured],
        )
        roots = known_roots(db, provider)
    listed = [_list(provider, root) for root in roots]
    wanted: list[Wanted] = []
    found: list[Wanted] = []
    with archive.transaction() as db:
        db.execute("DELETE FROM problems WHERE provider = ? AND source IS NULL", (provider,))
        for listing, sources in listed:
            present = os.path.isdir(listing.root)  # noqa: PTH112 (pathlib raises when access is denied)
            if not present and str(listing.root) in configured and not listing.problems:
                listing.failed(listing.root, f"is named by `roots.{provider}` in the settings, but is no folder")
                listing.unlisted.clear()
            record_problems(db, provider, None, listing.problems)
            _reconcile(db, provider, listing, sources, settings, wanted, found)
            db.execute(
                "UPDATE roots SET present = ?, scanned_at = ? WHERE provider = ? AND path = ?",
                (present, now(), provider, str(listing.root)),
            )
    return wanted, found


def archived_sources(db: sqlite3.Connection, provider: str) -> list[Wanted]:
    rows = db.execute(
        "SELECT *, (SELECT total(size) FROM files WHERE source = sources.id) AS size"
        " FROM sources WHERE provider = ? AND read",
        (provider,),
    )
    return [
        Wanted(row["id"], provider, row["root"], Source(row["key"], row["native_id"]), int(row["size"])) for row in rows
    ]


def _list(provider: str, root: Path) -> tuple[Listing, list[Source]]:
    listing = Listing(root)
    sources: list[Source] = []
    try:
        sources.extend(PROVIDERS[provider].discover(listing))
    except Exception as error:
        listing.failed(root, f"cannot be listed: {describe_error(error)}")
    return listing, sources


def _reconcile(
    db: sqlite3.Connection,
    provider: str,
    listing: Listing,
    sources: list[Source],
    settings: Settings,
    wanted: list[Wanted],
    found: list[Wanted],
) -> None:
    root, version = str(listing.root), PROVIDERS[provider].version
    query = "SELECT * FROM sources WHERE provider = ? AND root = ?"
    known = {row["key"]: row for row in db.execute(query, (provider, root))}
    forgotten = {row[0] for row in db.execute("SELECT native_id FROM forgotten WHERE provider = ?", (provider,))}
    for source in sources:
        row, path = known.pop(source.key, None), source.files[0].path
        if source.native_id in forgotten:
            continue
        if row is None:
            source_id = db.execute(
                "INSERT INTO sources (provider, root, key, native_id, path) VALUES (?, ?, ?, ?, ?)",
                (provider, root, source.key, source.native_id, path),
            ).lastrowid
            assert source_id
            wanted.append(Wanted(source_id, provider, root, source, source.size))
            found.append(wanted[-1])
            continue
        if row["missing"] or row["path"] != path:
            db.execute("UPDATE sources SET missing = 0, path = ? WHERE id = ?", (path, row["id"]))
            refresh_missing(db, row["id"])
        if row["excluded_cwd"] is not None and is_excluded(row["excluded_cwd"], settings.exclude):
            continue
        found.append(Wanted(row["id"], provider, root, source, 0))
        if row["stamp"] != source.stamp or row["parser_version"] != version or row["excluded_cwd"] is not None:
            query = "SELECT total(size) FROM files WHERE source = ?"
            archived = int(db.execute(query, (row["id"],)).fetchone()[0])
            wanted.append(found[-1]._replace(new_bytes=abs(source.size - archived)))
    for row in known.values():
        if not row["missing"] and not any(Path(row["path"]).is_relative_to(part) for part in listing.unlisted):
            db.execute("UPDATE sources SET missing = 1 WHERE id = ?", (row["id"],))
            db.execute("DELETE FROM problems WHERE source = ? AND kind != 'skipped'", (row["id"],))
            refresh_missing(db, row["id"])
