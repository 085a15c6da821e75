"""Recognises and overwrites scrubbed values, without knowing them.

This is the one place that says whether some text is free of them: `Scrubbed.is_in`.

A value is overwritten with as many bytes as it had. Offsets into a file and the lengths inside
msgpack and protobuf therefore stay right, and JSON stays JSON.
"""

import base64
import hmac
import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import shake_256
from itertools import product
from urllib.parse import quote

import msgspec
import zstandard

from threadline.redaction.rules import Span

MARK = "SCRUBBED"
SHORTEST = len(MARK)
_FILLER = re.compile(rf"{MARK}\**")
_CUE_BYTES = 32
_DEEPEST_QUOTING = 3
_KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{60,}")
_LAST_KEY_LINE = re.compile(r"(?<!\\)([A-Za-z0-9+/]{16,59}={0,2})(?:\\+[nrt]|[^A-Za-z]){1,40}END ")
# The first line of an OpenSSH key names its format, and is the same in other keys.
_OPENSSH = "b3BlbnNzaC1rZXktdjE"
# Escapes that JSON allows and does not need, which Go, PHP and .NET write.
_NEEDLESS_ESCAPE = re.compile(rb"(\\\\*+)(?:u00([2-7][0-9a-fA-F])|/)")
_LONGEST_ESCAPE = 9
# How a database's binary column is archived.
_BINARY_COLUMN = re.compile(rb'\{"base64":"([A-Za-z0-9+/]++={0,2})"\}')
_SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18"


class Spelling(msgspec.Struct, frozen=True, array_like=True):
    """What is kept of one way to write a value. Field order is the stored format."""

    size: int
    digest: bytes
    """Keyed."""
    cue: bytes
    """One keyed bit for each of its middle bytes, so that few places need to be hashed."""


def secret_id(key: bytes, value: str) -> str:
    return hmac.digest(key, b"id\0" + value.encode("utf-8", "replace"), "sha256").hex()[:12]


def own_lines(private_key: str) -> list[str]:
    """The full lines that no other key has, however they are numbered, indented or quoted."""
    lines = _KEY_LINE.findall(private_key)
    if len(lines) > 1 and all(line.startswith("+") for line in lines):
        lines = [line[1:] for line in lines]  # A diff added them.
    # A key that has lost its line breaks is one long line.
    return [line for line in lines if not (line.startswith(_OPENSSH) and len(line) <= 70)]


def without_filler(text: str) -> str:
    """A text in the one form that it has whichever spelling of a value was overwritten."""
    return _FILLER.sub(MARK, text) if MARK in text else text


class Scrubbed:
    """Some scrubbed values. It is false when there are none."""

    def __init__(self, key: bytes, spellings: Iterable[Spelling]) -> None:
        self._key = key
        self.spellings = list(spellings)
        self._bits = bytes(byte & 1 for byte in shake_256(key).digest(256))
        self.reach = _LONGEST_ESCAPE * max((one.size for one in self.spellings), default=0)
        """The most bytes that a value can take up."""

    @classmethod
    def of_value(cls, key: bytes, value: str) -> "Scrubbed":
        keyed = cls(key, [])
        return cls(key, map(keyed._describe, _spellings_of(value)))

    @classmethod
    def decode(cls, data: bytes) -> "Scrubbed":
        return cls(*msgspec.msgpack.decode(data, type=tuple[bytes, list[Spelling]]))

    def encode(self) -> bytes:
        return msgspec.msgpack.encode((self._key, self.spellings))

    def __bool__(self) -> bool:
        return bool(self.spellings)

    def is_in(self, content: str | bytes) -> bool:
        if isinstance(content, str):
            return self.clean_text(content) != content
        return self.clean(content) != content

    def clean_text(self, text: str) -> str:
        return self.clean(text.encode("utf-8", "surrogatepass")).decode("utf-8", "surrogatepass")

    def clean(self, data: bytes) -> bytes:
        """The same number of bytes, with every value overwritten."""
        return self._clean(data, is_packed=False)

    def clean_packed(self, data: bytes) -> bytes:
        """As `clean`, for a whole value that may be msgpack or protobuf.

        There the byte before a text is its length, and 92 reads as a backslash.
        """
        return self._clean(data, is_packed=not data.startswith((b"{", b"[")))

    def _clean(self, data: bytes, is_packed: bool) -> bytes:
        if not self.spellings or len(data) < SHORTEST:
            return data
        if b'{"base64":"' in data:
            data = _BINARY_COLUMN.sub(self._clean_column, data)
        spans = sorted([*self._find(data), *self._find_escaped(data)])
        if not spans:
            return data
        cleaned, done = bytearray(data), 0
        for start, end in spans:
            if is_packed and data.startswith(b"\\/", start):
                start += 1
            if start < done:
                cleaned[done:end] = b"*" * (end - done)
            else:
                if not is_packed and _is_escaped(data, start):
                    cleaned[start - 1] = ord("*")
                cleaned[start:end] = MARK.encode().ljust(end - start, b"*")
            done = max(done, end)
        return bytes(cleaned)

    def clean_blocks(self, blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Each block of a file, as it was and cleaned. A value may lie across any of the cuts."""
        waiting: list[bytes] = []
        buffer, seen = bytearray(), 0
        for block in blocks:
            waiting.append(block)
            buffer += block
            # A binary column can be decoded only when its line is whole.
            if not block.endswith(b"\n"):
                continue
            start = max(seen - self.reach, 0)
            buffer[start:] = self.clean(bytes(buffer[start:]))
            while waiting and len(buffer) - len(waiting[0]) >= self.reach:
                size = len(waiting[0])
                yield waiting.pop(0), bytes(buffer[:size])
                del buffer[:size]
            seen = len(buffer)
        start = max(seen - self.reach, 0)
        buffer[start:] = self.clean(bytes(buffer[start:]))
        for block in waiting:
            yield block, bytes(buffer[: len(block)])
            del buffer[: len(block)]

    def is_in_blocks(self, blocks: Iterable[bytes]) -> bool:
        return any(before != after for before, after in self.clean_blocks(blocks))

    def _describe(self, written: bytes) -> Spelling:
        start = _cue_start(len(written))
        cue = written[start : start + _CUE_BYTES].translate(self._bits)
        return Spelling(len(written), self._digest(written), cue)

    def _digest(self, written: bytes) -> bytes:
        return hmac.digest(self._key, b"spelling\0" + written, "sha256")[:16]

    def _find(self, data: bytes) -> Iterator[Span]:
        bits = data.translate(self._bits)
        for spelling in self.spellings:
            lead = _cue_start(spelling.size)
            at = bits.find(spelling.cue, lead)
            while at >= 0:
                start, end = at - lead, at - lead + spelling.size
                if self._digest(data[start:end]) == spelling.digest:
                    yield start, end
                at = bits.find(spelling.cue, at + 1)

    def _find_escaped(self, data: bytes) -> Iterator[Span]:
        """Search a copy without the needless escapes, and give the places in the data itself."""
        if b"\\u00" not in data and b"\\/" not in data:
            return
        plain, copied = bytearray(), 0
        places, shifts = [0], [0]
        for escape in _NEEDLESS_ESCAPE.finditer(data):
            character = bytes.fromhex(escape[2].decode()) if escape[2] else b"/"
            if character in b'"\\':
                character = escape[1] + character
            plain += data[copied : escape.start()] + character
            copied = escape.end()
            places.append(len(plain))
            shifts.append(copied - len(plain))
        if not copied:
            return
        for span in self._find(bytes(plain) + data[copied:]):
            start, end = (at + shifts[bisect_right(places, at) - 1] for at in span)
            yield start, end

    def _clean_column(self, column: re.Match[bytes]) -> bytes:
        try:
            data = base64.b64decode(column[1])
            if data.startswith(zstandard.FRAME_HEADER):
                cleaned = self._clean_frame(data)
            else:
                cleaned = self.clean_packed(data)
        except (ValueError, zstandard.ZstdError):
            return column[0]
        if cleaned == data:
            return column[0]
        return b'{"base64":"%s"}' % base64.b64encode(cleaned)

    def _clean_frame(self, frame: bytes) -> bytes:
        reader = zstandard.ZstdDecompressor().stream_reader(frame, read_across_frames=True)
        plain = reader.readall()
        cleaned = self.clean_packed(plain)
        if cleaned == plain:
            return frame
        # What is left over is filled with a frame that readers skip, of 8 bytes or more.
        for level, has_size, has_checksum in product((3, 1, 9, 19), (True, False), (False, True)):
            packed = zstandard.ZstdCompressor(
                level=level, write_content_size=has_size, write_checksum=has_checksum
            ).compress(cleaned)
            spare = len(frame) - len(packed)
            if spare == 0:
                return packed
            if spare >= 8:
                skipped = _SKIPPABLE_FRAME + (spare - 8).to_bytes(4, "little")
                return packed + skipped.ljust(spare, b"\0")
        # The value must go, even if that costs this copy of the column. Its events stay.
        return bytes(len(frame))


def _spellings_of(value: str) -> list[bytes]:
    # A backslash at its end could belong to the quotation mark that follows.
    value = value.rstrip("\\")
    found = {value}
    if "\\" in value:
        # It may have been found inside quoted JSON.
        with suppress(ValueError):
            found.add(json.loads(f'"{value}"', strict=False))
    for _ in range(_DEEPEST_QUOTING):
        for text in list(found):
            escaped = json.dumps(text)[1:-1]
            capitals = re.sub(r"(?<=\\u)[0-9a-f]{4}", lambda digits: digits[0].upper(), escaped)
            found |= {escaped, capitals, json.dumps(text, ensure_ascii=False)[1:-1]}
    found.add(quote(value, safe="", errors="replace"))
    if "\n" in value or "\\n" in value or value.startswith("-----BEGIN"):
        # A private key is also shown with its lines numbered or indented.
        found.update(own_lines(value))
        # An OpenSSH key ends with its owner's name, as their other keys do.
        if _OPENSSH not in value:
            found.update(line.removeprefix("+") for line in _LAST_KEY_LINE.findall(value))
    written = (text.encode("utf-8", "replace") for text in found)
    return sorted(one for one in written if len(one) >= SHORTEST)


def _cue_start(size: int) -> int:
    """Keys of one kind begin and end alike, so the cue is taken from the middle."""
    return max(size - _CUE_BYTES, 0) // 2


def _is_escaped(data: bytes, at: int) -> bool:
    if data[at] not in b'"\\/bfnrtu':
        return False
    before = data[max(at - 64, 0) : at]
    return (len(before) - len(before.rstrip(b"\\"))) % 2 == 1
