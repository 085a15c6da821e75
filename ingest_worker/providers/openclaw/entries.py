"""What OpenClaw adds to pi's entries: channels, schedules and other agents all speak
as the user.
"""

import re

import zstandard

from ingest_worker.provider_kit.json_values import BadRecord, Json, as_object, as_text, decode
from ingest_worker.provider_kit.source_reader import LONGEST_DOCUMENT, Reading
from ingest_worker.providers.formats import content
from ingest_worker.providers.formats.pi_entries import Entries
from threadline.model import Origin, Relation

ABOUT = "about.json"
_AUTOMATIC = (
    *("[Queued announce messages", "[cron:", "[OpenClaw heartbeat poll]", "Read HEARTBEAT.md"),
    *("A new session was started via", "Pre-compaction memory flush"),
)
_ENVELOPE = re.compile(
    r"(?:\s*(?:System(?: \(untrusted\))?:[^\n]*"
    r"|[^\n]{1,80}\(untrusted[^\n)]*\):\n```json\n.*?\n```"
    r"|\[[^\n\]]{0,200}\d{4}-\d\d-\d\d[ T]\d\d:\d\d[^\n\]]{0,40}\]))*+",
    re.DOTALL,
)
# These stand where a model's name would, on text that OpenClaw itself passed on.
_NOT_MODELS = ("acp-runtime", "delivery-mirror", "gateway-injected")


def unpacked(data: bytes, most: int = LONGEST_DOCUMENT) -> bytes:
    pieces: list[bytes] = []
    try:
        stream = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
        while most > 0 and (piece := stream.read(min(most, 1 << 17))):
            pieces.append(piece)
            most -= len(piece)
    except zstandard.ZstdError as error:
        raise BadRecord(f"damaged zstd data ({error})") from None
    return b"".join(pieces)


class OpenClawEntries(Entries):
    flags_failure = False

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading)
        about, facts = as_object(reading.document(ABOUT)), self.log.facts
        facts.title = as_text(about.get("label") or about.get("display_name"))
        facts.resume_id = as_text(about.get("key"))
        if about.get("parent") or ":subagent:" in as_text(about.get("key")):
            facts.parent, facts.relation = as_text(about.get("parent")), Relation.SUBAGENT

    def add_line(self, record: Json) -> None:
        """A line of a transcript or of a cold archive, which wraps the rows of several tables."""
        if "type" in record or "kind" not in record:
            self.add(record)
        elif record["kind"] == "event":
            self.add(
                as_object(
                    decode(as_text(as_object(record.get("row")).get("event_json")).encode())[0]
                )
            )

    def user(self, key: str, message: Json) -> None:
        log, body = self.log, message.get("content")
        text, attachments = content.text_of(body), content.attachments(body)
        envelope = found[0] if (found := _ENVELOPE.match(text)) else ""
        typed = text[len(envelope) :].strip()
        sender = as_object(message.get("provenance")).get("kind")
        is_task = sender == "inter_session" and log.facts.relation == Relation.SUBAGENT
        self.state.prompt = ""
        if typed.startswith(_AUTOMATIC) or (
            sender in ("inter_session", "internal_system") and not is_task
        ):
            log.injected(key, text, attachments)
        else:
            log.injected(key, envelope.strip())
            log.prompt(key, typed, attachments)
            self.state.prompt = key

    def assistant(self, key: str, message: Json) -> None:
        super().assistant(
            key, message | {"model": None} if message.get("model") in _NOT_MODELS else message
        )
        # A heartbeat's prompt can be any text that the settings give, so only the answer shows what
        # it was.
        if self.state.prompt and content.text_of(message.get("content")).strip() == "HEARTBEAT_OK":
            self.log.amend(self.state.prompt, origin=Origin.INJECTED)
