"""An account export: one JSON array of conversations, of which each is a source."""

import mmap
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ingest_worker.provider_kit import json_arrays
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    BadRecord,
    Json,
    as_object,
    as_text,
    as_time,
    as_utf8,
    decode,
    is_utf8,
)
from ingest_worker.provider_kit.listing import Listing
from ingest_worker.provider_kit.provider import Provider
from ingest_worker.provider_kit.sample import Sample
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.provider_kit.sources import Source, SourceFile, excerpt, rows

FILE = "conversation.json"
_ARRAY = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"conversations"\s*:\s*)?\[')


class AccountExport(Provider):
    """Reads a chat app's export of a whole account. Its root is the file itself."""

    messages_key: str
    id_keys: tuple[str, ...]
    title_key: str
    created_key: str
    updated_key: str

    def discover(self, listing: Listing) -> Iterator[Source]:
        if not (whole := listing.file(listing.root)) or not whole.size:
            return
        with ExitStack() as stack:
            file = stack.enter_context(listing.root.open("rb"))
            data: bytes | mmap.mmap = stack.enter_context(
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            )
            if converted := not is_utf8(data[:4]):
                data = as_utf8(data[:])
            try:
                if not (opening := _ARRAY.match(data[:1000])):
                    raise BadRecord("it is not a JSON array of conversations")
                for number, (start, end) in enumerate(
                    json_arrays.objects_in_array(data, opening.end() - 1), 1
                ):
                    content = data[start:end]
                    part = (
                        rows(Path(whole.path), FILE, content)
                        if converted
                        else excerpt(whole, FILE, start, content)
                    )
                    try:
                        yield self._source(part, as_object(decode(content)[0]))
                    except BadRecord as error:
                        listing.failed(whole.path, f"conversation {number}: {error}")
            except BadRecord as error:
                listing.failed(whole.path, f"cannot be read to its end: {error}")

    def read(self, reading: Reading) -> None:
        conversation = reading.whole_document(FILE, dict)
        facts = reading.session(reading.source.native_id).facts
        facts.title = as_text(conversation.get(self.title_key))
        facts.created_at = as_time(conversation.get(self.created_key)) or 0
        self.read_messages(reading, conversation)

    def read_messages(self, reading: Reading, conversation: Json) -> None:
        raise NotImplementedError

    def place(self, sample: Sample) -> str | None:
        opening = _ARRAY.match(sample.head)
        return (
            "."
            if opening and self.messages_key in json_arrays.first_keys(sample.head[opening.end() :])
            else None
        )

    def _source(self, part: SourceFile, conversation: Json) -> Source:
        if self.messages_key not in conversation:
            raise BadRecord(f"it has no `{self.messages_key}`")
        mark = fingerprint(conversation.get(self.title_key), conversation.get(self.created_key))
        made_up = f"{mark % 2**64:016x}"
        native_id = next(
            filter(None, (as_text(conversation.get(key)) for key in self.id_keys)), made_up
        )
        # Every export repeats all history, so the copy that was updated last has the last word.
        return Source(
            native_id, native_id, [part], rank=as_time(conversation.get(self.updated_key)) or 0
        )
