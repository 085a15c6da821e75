"""Sources and batches as protobuf messages, and back.

What arrives is checked before the archive takes it.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import msgspec
import zstandard
from google.protobuf.message import DecodeError, Message
from msgspec.structs import asdict

from ingest_worker.provider_kit import batch as parts
from ingest_worker.provider_kit.batch import Batch, Change, Facts, Problem, SessionBatch
from ingest_worker.provider_kit.sources import Source, SourceFile
from threadline.errors import usage
from threadline.model import ProblemKind
from threadline.store import blobs, bodies, workflows
from threadline.v1 import fleet_pb2 as pb

SLICE_BYTES = 1 << 20
# A batch covers about 2 MB of a source, but a session that is one JSON document, of up to 512 MB,
# is one batch.
_LARGEST_BATCH = 1 << 30
# Once decompressed. The body of an edit holds its text several times.
_LARGEST_BODIES = 2 << 30
_CHANGES: dict[str, type[Change]] = {
    kind.__name__.lower(): kind
    for kind in (
        parts.Added,
        parts.Amended,
        parts.Used,
        parts.Abandoned,
        parts.Delegated,
        parts.Orchestrated,
    )
}


class SourceElsewhere(Source):
    """A source whose files are not at hand as they were listed: they are on another machine, or
    were saved earlier.
    """

    listed_stamp: int = 0

    @property
    def stamp(self) -> int:
        return self.listed_stamp


def listed(source: Source) -> pb.ListedSource:
    names = ("key", "native_id", "store", "rank", "stamp", "size", "modified", "born_at", "marks")
    return pb.ListedSource(
        path=source.files[0].path, **{name: getattr(source, name) for name in names}
    )


def source_of(one: pb.ListedSource) -> Source:
    files = [SourceFile("", one.path, one.size, one.modified, one.stamp)]
    source = SourceElsewhere(
        one.key, one.native_id, files, one.store, one.rank, listed_stamp=one.stamp
    )
    source.born_at, source.marks = one.born_at, tuple(one.marks)
    return source


def problem_of(one: pb.ReadProblem) -> Problem:
    return Problem(one.path, one.reason, ProblemKind(one.kind))


def slices(batch: Batch) -> Iterator[pb.DeliverRequest]:
    values: dict[str, Any] = _as_values(msgspec.structs.replace(batch, sessions=[], captions=[]))
    del values["postponed"]  # Such a batch is not sent.
    del values["keeps_events"]  # Only a replay heeds it, and the archive runs those itself.
    values["captions"] = [
        {"folder": folder, "key": key, "text": text} for folder, key, text in batch.captions
    ]
    message = pb.Batch(**values)
    for part in batch.sessions:
        session = message.sessions.add(
            native_id=part.native_id, facts=msgspec.msgpack.encode(part.facts)
        )
        for change in part.changes:
            fields = _as_values(change)
            if isinstance(change, parts.Added):
                fields["body"] = blobs.compress(change.body)
            session.changes.add(**{type(change).__name__.lower(): fields})
    data = message.SerializeToString()
    for start in range(0, max(len(data), 1), SLICE_BYTES):
        end = start + SLICE_BYTES
        yield pb.DeliverRequest(slice=pb.Slice(data=data[start:end], ends_batch=end >= len(data)))


def batches(requests: Iterator[pb.DeliverRequest]) -> Iterator[Batch]:
    """Join slices into checked batches.

    A batch that breaks off is never given.
    """
    data = bytearray()
    for request in requests:
        data += request.slice.data
        if len(request.slice.data) > SLICE_BYTES or len(data) > _LARGEST_BATCH:
            raise usage("A slice is over 1 MB, or a batch over 1 GB.", "Send less at a time.")
        if request.slice.ends_batch:
            try:
                batch = _checked(_batch_of(pb.Batch.FromString(bytes(data))))
            except (DecodeError, msgspec.MsgspecError, zstandard.ZstdError, ValueError) as error:
                message = f"A batch is malformed ({type(error).__name__}), and was not stored."
                raise usage(
                    message, "Run the same release of threadline on both machines."
                ) from None
            data.clear()
            yield batch


def _as_values(value: Any) -> Any:
    if isinstance(value, workflows.Workflow):
        return workflows.pack(value)
    if isinstance(value, msgspec.Struct):
        return {name: _as_values(one) for name, one in asdict(value).items()}
    return [_as_values(one) for one in value] if isinstance(value, list) else value


def _batch_of(message: pb.Batch) -> Batch:
    return Batch(
        sessions=[
            SessionBatch(
                one.native_id,
                msgspec.msgpack.decode(one.facts, type=Facts),
                [*map(_change_of, one.changes)],
            )
            for one in message.sessions
        ],
        files=[
            parts.FileBatch(
                **{
                    **_values(file),
                    "chunks": [parts.Chunk(one.digest, one.size, one.data) for one in file.chunks],
                }
            )
            for file in message.files
        ],
        captions=[(one.folder, one.key, one.text) for one in message.captions],
        problems=[*map(problem_of, message.problems)],
        failure=problem_of(message.failure) if message.HasField("failure") else None,
        unknown=dict(message.unknown),
        checkpoint=message.checkpoint if message.HasField("checkpoint") else None,
        excluded_cwd=message.excluded_cwd if message.HasField("excluded_cwd") else None,
        worked_in=message.worked_in,
        from_start=message.from_start,
        source_bytes=message.source_bytes,
        last=message.last,
    )


def _change_of(message: pb.Batch.Change) -> Change:
    if not (name := message.WhichOneof("change")):
        raise ValueError
    if name == "orchestrated":
        return parts.Orchestrated(
            message.orchestrated.run, workflows.unpack(message.orchestrated.news)
        )
    kind, values = _CHANGES[name], _values(getattr(message, name))
    return msgspec.convert(
        [kind.__name__, *(values[field] for field in kind.__struct_fields__)], kind
    )


def _values(message: Message) -> dict[str, Any]:
    """A message's fields as plain values.

    By field name, with None for an optional one that is not set.
    """
    values: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.is_repeated:
            value = [*map(_values, value)] if field.message_type else list(value)
        elif field.message_type:
            value = _values(value)
        elif field.has_presence and not message.HasField(field.name):
            value = None
        values[field.name] = value
    return values


def _checked(batch: Batch) -> Batch:
    """Return a batch, with its bodies decompressed, once they and its chunks are seen to be sound.

    A body that cannot be read would stop the indexer for good, and a chunk is shared by its digest.
    """
    room = _LARGEST_BODIES
    for part in batch.sessions:
        for change in part.changes:
            if isinstance(change, parts.Added):
                room -= zstandard.frame_content_size(change.body)
                if room < 0:
                    raise ValueError
                change.body = blobs.decompress(change.body)
                bodies.unpack_body(change.body)
    for chunk in (chunk for file in batch.files for chunk in file.chunks):
        size = zstandard.frame_content_size(chunk.data)
        if size != chunk.size or size > blobs.LARGEST_CHUNK:
            raise ValueError
        if sha256(blobs.decompress(chunk.data)).digest() != chunk.digest:
            raise ValueError
    return batch
