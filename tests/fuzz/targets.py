"""What one input goes through. Whatever these raise is a finding."""

import re
import shutil
import sqlite3
import sys
import threading
import zlib
from contextlib import closing, suppress

import msgspec
from agents import writers
from systems import home_variables

from fuzz import mutation, trees
from gateway_cli.replies.plain_json import dump, plain
from ingest_worker import providers
from ingest_worker.archive.connection import Archive
from ingest_worker.archive.source_writer import SourceWriter
from ingest_worker.discovery import catalog
from ingest_worker.index.writer import Indexer
from ingest_worker.provider_kit import calls, tools
from ingest_worker.provider_kit.json_values import BadRecord
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.source_reader import Reading, ReadJob
from ingest_worker.provider_kit.sources import Alias
from ingest_worker.provider_kit.stored import Progress
from search_service.servicer import SearchServicer
from threadline import agents
from threadline.config.data_dir import DataDir
from threadline.config.settings import Settings
from threadline.errors import ThreadlineError
from threadline.places import Places
from threadline.rpc.channels import LocalChannel
from threadline.store.bodies import unpack_body
from threadline.v1 import anatomy_pb2, provenance_pb2
from threadline.v1 import search_pb2 as pb
from threadline.v1.search_pb2_grpc import SearchServiceStub

_NO_DATABASE = "unknown generation|not a database|malformed$|file name too long"
_KNOW_FORMATS = (f"{providers.__name__}.", calls.__name__, tools.__name__)
_LARGEST_SEED = 400_000
# Building an index costs as much as several inputs. Without one, a search reads the store.
_INDEX_EVERY = 4


class ProviderTarget:
    """Lists, parses and stores a changed home as a scan does, without the queue, and then reads it
    back.
    """

    def __init__(self, name, folder, homes=()):
        self._name, self._provider = name, providers.load(name)
        self._home, self._data, self._empty = (
            folder / "home",
            DataDir(folder / "data"),
            folder / "empty.db",
        )
        Archive(self._empty).close()
        self.seeds = [self._written(writer) for writer in writers() if writer.provider == name]
        self.seeds += filter(None, map(_files_in, homes))
        self._traits = set()
        self._words = mutation.words_in(
            _modules_behind(sys.modules[type(self._provider).__module__], set())
        )

    def __call__(self, script):
        """The sessions that were stored.

        Storing is slow, so it is left out when the batches hold nothing new.
        """
        self.lay_out(script)
        listed = [self._listed(root) for root in self._roots()]
        parsed = {
            id(source): self._parsed(listing, source)
            for listing, sources in listed
            for source in sources
        }
        traits = set(_traits([[sources for _, sources in listed], [*parsed.values()]]))
        if traits <= self._traits:
            return []
        self._traits |= traits
        shutil.rmtree(self._data.path, ignore_errors=True)
        self._data.create()
        shutil.copyfile(self._empty, self._data.history)
        with closing(Archive(self._data.history)) as archive:
            for listing, sources in listed:
                self._store(archive, listing, sources, parsed)
            if zlib.crc32(script) % _INDEX_EVERY == 0:
                with closing(Indexer(self._data, archive, threading.Event())) as indexer:
                    indexer.catch_up()
            return self._read_back()

    def lay_out(self, script):
        seed = self.seeds[script[0] % len(self.seeds) if script else 0]
        shutil.rmtree(self._home, ignore_errors=True)
        for name, content in trees.packed(mutation.edited(seed, script, self._words)).items():
            (self._home / name).parent.mkdir(parents=True, exist_ok=True)
            (self._home / name).write_bytes(trees.as_bytes(content))
        return self._home

    def _written(self, writer):
        shutil.rmtree(self._home, ignore_errors=True)
        session = (
            writer(self._home).inject("House rule.").prompt("Why do pears drop?").think("Soil.")
        )
        session.shell("make", "no probe", 4).edit("soil.py", "DRY = 3", "DRY = 30").say("Too dry.")
        if writer.has("compaction"):
            session.compact("Pears were dry.").turn("And plums?")
        child = writer.has("subagent") and session.subagent("Count them.").say("Eleven.")
        session.save()
        if child:
            child.save()
        return _files_in(self._home)

    def _roots(self):
        if agents.is_import_only(self._name):
            return sorted(self._home.rglob("*.json"))
        return catalog.default_roots(self._name, Places(home_variables(self._home)))

    def _listed(self, root):
        listing, sources = Listing(root, lambda: ["/work/orchard"]), []
        with suppress(BadRecord):  # A provider's own refusal of a file, with its reason.
            sources += self._provider.discover(listing) if root.exists() else []
        for problem in listing.problems:
            # The databases here are sound, so one that cannot be listed has lost every session to
            # one odd row.
            is_database = problem.kind == "failed" and re.search(
                r"\.(db|sqlite3?|vscdb)$", problem.path
            )
            assert not is_database or re.search(_NO_DATABASE, problem.reason), problem
        return listing, sources

    def _parsed(self, listing, source):
        job, batches = _piped(ReadJob(self._name, str(listing.root), 0, source, "")), []
        try:
            reading = Reading(
                job, _NothingStored(), lambda batch: batches.append(_piped(batch)), resume=False
            )
            self._provider.read(reading)
            reading.finish()
        except (BadRecord, OSError, sqlite3.DatabaseError) as refusal:
            assert not isinstance(refusal, sqlite3.Error) or re.search(
                _NO_DATABASE, str(refusal)
            ), refusal
        return batches

    def _store(self, archive, listing, sources, parsed):
        with archive.transaction() as db:
            wanted, _ = catalog.register(db, self._name, listing, sources, Settings())
        for one in wanted:
            job = ReadJob(self._name, one.root, one.id, one.source, str(archive.path))
            writer = SourceWriter(
                archive, job, self._provider.version, Alias(), "", lambda *_: None
            )
            for batch in parsed[id(one.source)]:
                writer.commit(batch)

    def _read_back(self):
        search = SearchServiceStub(LocalChannel(SearchServicer(self._data)))
        listed = search.ListSessions(pb.ListSessionsRequest(subagents=True))
        replies = [
            listed,
            search.Search(pb.SearchRequest(query="dry")),
            search.Stats(pb.StatsRequest()),
        ]
        for session in listed.sessions[:3]:
            try:
                replies.append(search.Read(pb.ReadRequest(session=session.id)))
            except ThreadlineError as error:
                raise AssertionError("a listed session cannot be shown") from error
            replies += [
                search.Outline(pb.OutlineRequest(session=session.id)),
                search.Diff(provenance_pb2.DiffRequest(session=session.id)),
                search.Tree(anatomy_pb2.TreeRequest(session=session.id)),
            ]
        for reply in replies:
            dump(plain(reply))
        return listed.sessions


class _NothingStored:
    def progress(self, source, replay):
        return Progress({}, None)

    def is_forgotten(self, provider, native_id):
        return False


def _piped(message):
    """As it arrives from, or at, a parser process."""
    return msgspec.msgpack.decode(msgspec.msgpack.encode(message), type=type(message))


def _traits(value, name=""):
    """Each field's kinds of value: its type, its rough size, and whether it holds odd
    characters.
    """
    if isinstance(value, msgspec.Struct):
        for field in {*value.__struct_fields__} - {
            "key",
            "digest",
            "stamp",
            "landmark",
            "call_key",
            "reply",
        }:
            item = getattr(value, field)
            yield from _traits(
                unpack_body(item) if field == "body" else item, f"{type(value).__name__}.{field}"
            )
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _traits(item, f"{name}/" if len(name) < 40 else name)
    elif isinstance(value, str):
        yield name, len(value) > 4000, bool(value.strip()), value.isprintable(), value.isascii()
    else:
        yield name, type(value), isinstance(value, int) and (value < 0, value.bit_length() // 16)


def _files_in(home):
    paths = [
        path for path in sorted(home.rglob("*")) if path.is_file() and path.name != "expected.json"
    ]
    paths = [path for path in paths if path.stat().st_size < _LARGEST_SEED]
    return {str(path.relative_to(home)): trees.unpacked(path.read_bytes()) for path in paths}


def _modules_behind(module, found):
    """The module, and the modules that it uses of those which know agents' formats."""
    if module and module not in found and module.__name__.startswith(_KNOW_FORMATS):
        found.add(module)
        for value in vars(module).values():
            is_module = isinstance(value, type(sys))
            _modules_behind(
                value if is_module else sys.modules.get(getattr(value, "__module__", "")), found
            )
    return found
