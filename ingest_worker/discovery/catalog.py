"""Compares what is on disk with what was read, and says which sources need reading."""

import logging
import os
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path, PurePosixPath

from msgspec import Struct, json

from ingest_worker import providers
from ingest_worker.archive import hosts, identities
from ingest_worker.archive.connection import Archive
from ingest_worker.archive.session_summary import refresh_missing
from ingest_worker.archive.source_writer import record_problems
from ingest_worker.provider_kit.admission import find_delegators
from ingest_worker.provider_kit.batch import Problem
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.sources import Alias, Source, describe_error
from threadline import agents
from threadline.config.exclusion import Exclusion, is_named
from threadline.config.settings import Settings
from threadline.model import ProblemKind
from threadline.places import Places
from threadline.store.database import snapshot
from threadline.system.clock import now

log = logging.getLogger(__name__)

_Place = tuple[str, str, str]
_IN_PLACE = "provider = ? AND root = ? AND host = ?"


class Wanted(Struct, gc=False):
    id: int
    provider: str
    root: str
    source: Source
    new_bytes: int
    alias: Alias = Alias()
    host: str = ""
    """Empty for the archive's own machine."""


Listed = tuple[Listing, list[Source]]


def roots_in(environment: Mapping[str, str], settings: Settings) -> set[tuple[str, str]]:
    """Where a client's agents live, by provider."""
    if not settings.default_roots or not Path(environment.get("HOME", "")).is_absolute():
        return set()
    places = Places(environment)
    return {
        (name, os.path.realpath(root))
        for name in providers.names()
        for root in default_roots(name, places)
    }


def remember_roots(
    archive: Archive, environment: Mapping[str, str], settings: Settings
) -> list[str]:
    """Record where a client's agents live. Returns the providers that gained a root."""
    roots = roots_in(environment, settings)
    # A snapshot first, so that a command never waits behind a long write for nothing.
    with snapshot(archive.path) as db:
        roots -= set(
            map(
                tuple,
                db.execute("SELECT provider, path FROM roots WHERE NOT configured AND host = ''"),
            )
        )
    if roots:
        with archive.transaction() as db:
            db.executemany(
                "INSERT INTO roots (provider, path) VALUES (?, ?) ON CONFLICT DO UPDATE SET"
                " configured = 0",
                sorted(roots),
            )
    return sorted({name for name, _ in roots})


def default_roots(provider: str, places: Places) -> list[Path]:
    if agents.is_built_in(provider):
        return agents.roots(provider, places)
    try:
        return list(providers.load(provider).roots(places))
    except Exception:  # Its listing reports why it cannot be loaded.
        log.exception("The provider %s names no roots", provider)
        return []


def known_folders(archive: Archive, host: str = "") -> list[str]:
    with snapshot(archive.path) as db:
        query = "SELECT DISTINCT cwd, repo, worktree FROM sessions WHERE host = ?"
        folders = {
            folder
            for row in db.execute(query, (hosts.whole_id(db, host),))
            for folder in row
            if folder
        }
        query = "SELECT DISTINCT excluded_in FROM sources WHERE excluded_in NOTNULL AND host = ?"
        return sorted(folders.union(row[0] for row in db.execute(query, (host,))))


def known_roots(db: sqlite3.Connection, provider: str) -> list[Path]:
    return [
        Path(row[0])
        for row in db.execute(
            "SELECT path FROM roots WHERE provider = ? AND host = ''", (provider,)
        )
    ]


def list_provider(
    archive: Archive, provider: str, settings: Settings, folders: Callable[[], Sequence[str]]
) -> tuple[list[Wanted], list[Wanted]]:
    """List a provider's roots on this machine. Returns what to read, and all that was found."""
    with archive.transaction() as db:
        query = "DELETE FROM roots WHERE provider = ? AND host = '' AND (configured OR NOT ?)"
        db.execute(query, (provider, settings.default_roots))
        db.executemany(
            "INSERT OR IGNORE INTO roots (provider, path, configured) VALUES (?, ?, 1)",
            [(provider, root) for root in _configured(provider, settings)],
        )
        roots = known_roots(db, provider)
    listed = list_roots(provider, roots, settings, folders)
    with archive.transaction() as db:
        return record_listings(db, provider, listed, settings)


def list_roots(
    provider: str, roots: list[Path], settings: Settings, folders: Callable[[], Sequence[str]]
) -> list[Listed]:
    listings = [Listing(root, folders) for root in roots]
    excluded_folders = cache(Exclusion(settings.exclude).folders)
    for listing in listings:
        listing.excluded_folders = excluded_folders
    listed = [list_root(provider, listing) for listing in listings]
    for listing, sources in listed:
        if settings.exclude and sources:
            find_delegators(listing, sources, providers.load(provider).child_pattern)
        listing.present = os.path.exists(listing.root)  # noqa: PTH110 (pathlib raises when access is denied)
        if not (listing.present or listing.problems) and str(listing.root) in _configured(
            provider, settings
        ):
            listing.failed(
                listing.root, f"is named by `roots.{provider}` in the settings, but is not there"
            )
    return listed


def record_listings(
    db: sqlite3.Connection, provider: str, listed: list[Listed], settings: Settings, host: str = ""
) -> tuple[list[Wanted], list[Wanted]]:
    """Note what one machine has, and mark what has vanished from it."""
    wanted: list[Wanted] = []
    found: list[Wanted] = []
    for listing, sources in listed:
        to_read, seen = register(db, provider, listing, sources, settings, host)
        if len(seen) < _count_present(db, provider, listing, host):
            _mark_vanished(db, provider, listing, sources, host)
        wanted, found = wanted + to_read, found + seen
        db.execute(
            "UPDATE roots SET present = ?, scanned_at = ? WHERE provider = ? AND host ="
            " ? AND path = ?",
            (listing.present, now(), provider, host, str(listing.root)),
        )
    problems = [problem for listing, _ in listed for problem in listing.problems]
    replace_listing_problems(
        db, provider, [*([] if host else _loading_problems(provider)), *problems], host
    )
    return wanted, found


def replace_listing_problems(
    db: sqlite3.Connection, provider: str, problems: list[Problem], host: str = ""
) -> None:
    query = (
        "DELETE FROM problems WHERE provider = ? AND host = ? AND source IS NULL RETURNING"
        " reported, path, reason"
    )
    reported = [
        (host, row[1], row[2]) for row in db.execute(query, (provider, host)).fetchall() if row[0]
    ]
    record_problems(db, provider, None, list(dict.fromkeys(problems)), host)
    query = (
        "UPDATE problems SET reported = 1 WHERE source IS NULL AND host = ? AND path = ?"
        " AND reason = ?"
    )
    db.executemany(query, reported)


def _configured(provider: str, settings: Settings) -> list[str]:
    return [os.path.realpath(root) for name, root in settings.roots if name == provider]


def outdated_sources(db: sqlite3.Connection, provider: str) -> list[Wanted]:
    """The sources to derive again.

    Those that another version of the parser read. No listing finds the ones that are gone, or were
    imported.
    """
    if not db.execute("SELECT 1 FROM sources WHERE provider = ?", (provider,)).fetchone():
        return []  # Its module is then not loaded.
    is_outdated = f"parser_version IS NOT {providers.version_of(provider)}"
    has_failed = "id IN (SELECT source FROM problems WHERE kind = 'failed' AND source NOTNULL)"
    return archived_sources(db, provider, f"{is_outdated} AND NOT {has_failed}")


def archived_sources(db: sqlite3.Connection, provider: str, condition: str = "1") -> list[Wanted]:
    rows = db.execute(
        "SELECT *, (SELECT total(size) FROM files WHERE source = sources.id) AS size"
        f" FROM sources WHERE provider = ? AND read AND {condition}",
        (provider,),
    )
    return [
        Wanted(
            row["id"],
            provider,
            row["root"],
            Source(row["key"], row["native_id"], [], row["store"], row["rank"]),
            int(row["size"]),
            host=row["host"],
        )
        for row in rows
    ]


def list_root(provider: str, listing: Listing) -> Listed:
    sources: list[Source] = []
    try:
        if listing.root.exists():
            sources.extend(providers.load(provider).discover(listing))
    except Exception as error:
        listing.failed(listing.root, f"cannot be listed: {describe_error(error)}")
    return listing, sources


def _loading_problems(provider: str) -> list[Problem]:
    try:
        if not agents.is_built_in(provider):
            providers.load(provider)
    except Exception as error:
        reason = f"the plugin cannot be loaded: {describe_error(error)}"
        return [Problem(providers.plugins()[provider], reason, ProblemKind.FAILED)]
    return []


def register(
    db: sqlite3.Connection,
    provider: str,
    listing: Listing,
    sources: list[Source],
    settings: Settings,
    host: str = "",
) -> tuple[list[Wanted], list[Wanted]]:
    """Record the sources under a root.

    Returns those to read, and all that are neither forgotten nor excluded.
    """
    if not sources:
        return [], []
    alias, version = listing.alias, providers.version_of(provider)
    root = str(listing.root)
    place = (provider, alias.shown(root), host)
    # A delivery names one source, and must not cost a walk over its whole root.
    up_to_date = _up_to_date(db, place, version) if len(sources) > 1 else {}
    forgotten = {
        row[0]
        for row in db.execute("SELECT native_id FROM forgotten WHERE provider = ?", (provider,))
    }
    wanted, found = [], []
    for source in {(source.store, source.key): source for source in sources}.values():
        name = identities.name_of(db, provider, source, host)
        if name.native_id in forgotten:
            continue
        if source_id := up_to_date.get(stamp := source.stamp):
            found.append(Wanted(source_id, provider, root, source, 0, alias, host))
            continue
        row = _record(db, place, source, name, alias.shown(source.files[0].path))
        if row["excluded_cwd"] is not None and is_named(row["excluded_cwd"], settings.exclude):
            continue
        found.append(Wanted(row["id"], provider, root, source, 0, alias, host))
        if (row["stamp"], row["parser_version"], row["excluded_cwd"]) != (stamp, version, None):
            found[-1].new_bytes = abs(source.size - _archived_bytes(db, row["id"]))
            wanted.append(found[-1])
    return wanted, found


def _up_to_date(db: sqlite3.Connection, place: _Place, version: int) -> dict[int, int]:
    """The ids of the sources that need nothing while their stamps stand, by stamp.

    A rescan reads no more of them.
    """
    query = (
        f"SELECT json_group_array(stamp), json_group_array(id) FROM sources WHERE {_IN_PLACE}"
        " AND stamp NOTNULL AND parser_version = ? AND NOT missing AND excluded_cwd IS NULL"
    )
    # As one row, since fetching a row costs more than finding it.
    stamps, ids = map(json.decode, db.execute(query, (*place, version)).fetchone())
    return dict(zip(stamps, ids, strict=True))


def _record(
    db: sqlite3.Connection, place: _Place, source: Source, name: identities.Name, path: str
) -> sqlite3.Row:
    """Note that a source is there, and where. Returns its row."""
    address = (*place, source.store, name.key)
    query = f"SELECT * FROM sources WHERE {_IN_PLACE} AND store = ? AND key = ?"
    row: sqlite3.Row | None = db.execute(query, address).fetchone()
    if row is None:
        return db.execute(  # type: ignore[no-any-return]
            "INSERT INTO sources (provider, root, host, store, key, native_id, rank, path)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
            (*address, name.native_id, source.rank, path),
        ).fetchall()[0]
    if row["missing"] or (row["path"], row["rank"]) != (path, source.rank):
        db.execute(
            "UPDATE sources SET missing = 0, path = ?, rank = ? WHERE id = ?",
            (path, source.rank, row["id"]),
        )
        refresh_missing(db, row["id"])
    return row


def _archived_bytes(db: sqlite3.Connection, source: int) -> int:
    query = (
        "SELECT total(size) FROM files WHERE id IN (SELECT max(id) FROM files WHERE source = ?"
        " GROUP BY name)"
    )
    return int(db.execute(query, (source,)).fetchone()[0])


def _count_present(db: sqlite3.Connection, provider: str, listing: Listing, host: str) -> int:
    query = f"SELECT count(*) FROM sources WHERE {_IN_PLACE} AND NOT missing"
    return int(db.execute(query, (provider, str(listing.root), host)).fetchone()[0])


def _mark_vanished(
    db: sqlite3.Connection, provider: str, listing: Listing, sources: list[Source], host: str
) -> None:
    present = {
        (source.store, identities.name_of(db, provider, source, host).key) for source in sources
    }
    query = f"SELECT id, store, key, path FROM sources WHERE {_IN_PLACE} AND NOT missing"
    for source_id, store, key, path in db.execute(
        query, (provider, str(listing.root), host)
    ).fetchall():
        if (store, key) not in present and not any(
            _is_within(path, part) for part in listing.unlisted
        ):
            db.execute("UPDATE sources SET missing = 1 WHERE id = ?", (source_id,))
            db.execute("DELETE FROM problems WHERE source = ? AND kind != 'skipped'", (source_id,))
            refresh_missing(db, source_id)


def _is_within(path: str, folder: str) -> bool:
    """Whether a path lies in a folder.

    Either may be spelled for another system than this one.
    """
    return PurePosixPath(path.replace("\\", "/")).is_relative_to(folder.replace("\\", "/"))
