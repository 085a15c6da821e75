"""Toy: one JSON Lines file for each session, with a line for each message."""

from collections.abc import Iterator
from typing import Any

from ingest_worker.provider_api import Listing, Provider, Reading, Sample, Source, as_time


class Toy(Provider):
    def discover(self, listing: Listing) -> Iterator[Source]:
        for file in listing.files(listing.root / "chats", ".jsonl"):
            native_id = file.name.removeprefix("chats/").removesuffix(".jsonl")
            yield Source(key=file.name, native_id=native_id, files=[file])

    def read(self, reading: Reading) -> None:
        log = reading.session(reading.source.native_id)

        def add(line: dict[str, Any]) -> None:
            log.at = as_time(line["at"])
            log.work_in(line["cwd"])
            if line["toy"] == "asked":
                log.prompt(line["id"], line["text"])
            else:
                log.reply(line["id"], line["text"])

        reading.records(reading.source.key, add)

    def place(self, sample: Sample) -> str | None:
        return f"chats/{sample.name}" if "toy" in sample.first else None


PROVIDER = Toy
