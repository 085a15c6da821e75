"""A folder of history as one tree of values, so that a change deep inside leaves the layers around
it valid.
"""

import json
import sqlite3
from contextlib import closing, suppress

import zstandard
from agents.protobuf import varint

from ingest_worker.providers.formats import protobuf


class Layer(list):
    """The values inside an encoding. `pack` encodes them again."""

    def __init__(self, values, pack):
        super().__init__(values)
        self.pack = pack


class Verbatim(str):
    """JSON text that Python's encoder would not write."""


def unpacked(value):
    """The value with every encoding inside it opened."""
    if isinstance(value, dict):
        return {key: unpacked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [unpacked(item) for item in value]
    for unpack in {str: (_json_text, _hex), bytes: (_database, _zstd, _text, _message)}.get(
        type(value), ()
    ):
        with suppress(ValueError, zstandard.ZstdError):
            if layer := unpack(value):
                return layer
    return value


def packed(value):
    if isinstance(value, dict):
        return {key: packed(item) for key, item in value.items()}
    if isinstance(value, list):
        items = [packed(item) for item in value]
        return value.pack(items) if isinstance(value, Layer) else items
    return value


def copied(value):
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    if isinstance(value, list):
        items = [copied(item) for item in value]
        return Layer(items, value.pack) if isinstance(value, Layer) else items
    return value


def slots(value):
    """Each container in the tree, with each of its keys, the outer ones first."""
    found = [(value, key) for key in value]
    for holder, key in found:
        if isinstance(inner := holder[key], dict | list):
            found += [
                (inner, one) for one in (inner if isinstance(inner, dict) else range(len(inner)))
            ]
    return found


def as_bytes(value):
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else _json(value)).encode("utf-8", "surrogatepass")


def _json(value):
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{_json(str(key))}: {_json(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    return (
        value
        if isinstance(value, Verbatim)
        else json.dumps(value, default=lambda data: data.decode("latin-1"))
    )


def _json_text(text):
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        values = [json.loads(text)]
    except ValueError:
        values = [json.loads(line) for line in text.split("\n") if line.strip()]
    end = "\n" * text.endswith("\n")
    return Layer(unpacked(values), lambda values: "\n".join(map(_json, values)) + end)


def _hex(text):
    if text.startswith(b'{"'.hex()):
        return Layer([unpacked(bytes.fromhex(text))], lambda parts: _joined(parts).hex())
    return None


def _text(data):
    text = data.decode()
    if any(character < "\t" or "\r" < character < "\x1b" for character in text):
        return None
    return Layer(
        [layer] if (layer := unpacked(text)) is not text else text.splitlines(keepends=True),
        _joined,
    )


def _zstd(data):
    if not data.startswith(zstandard.FRAME_HEADER):
        return None
    content = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
    return Layer([unpacked(content)], lambda parts: zstandard.compress(_joined(parts)))


def _joined(parts):
    return b"".join(map(as_bytes, parts))


def _message(data):
    fields = [{str(number): value} for number, value in protobuf._fields(data)]
    return Layer(unpacked(fields), _pack_message) if _pack_message(fields) == data else None


def _pack_message(fields):
    data = b""
    for field in fields:
        for number, value in field.items() if isinstance(field, dict) else [("1", field)]:
            tag = 8 * (int(number) if number.isdecimal() and number.isascii() else len(number) + 1)
            if isinstance(value, int):
                data += varint(tag) + varint(value)
            else:
                data += varint(tag + 2) + varint(len(as_bytes(value))) + as_bytes(value)
    return data


def _database(data):
    if not data.startswith(b"SQLite format 3\0"):
        return None
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(
            data[:18] + b"\1\1" + data[20:]
        )  # A database in memory cannot be in WAL mode.
        db.row_factory = sqlite3.Row
        query = (
            "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%' AND name NOT"
            " LIKE 'sqlite%'"
        )
        names = [row[0] for row in db.execute(query).fetchall()]
        tables = {
            name: [dict(row) for row in db.execute(f'SELECT * FROM "{name}"')] for name in names
        }
        for (trigger,) in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            db.execute(f'DROP TRIGGER "{trigger}"')
        db.executescript("".join(f'DELETE FROM "{name}";' for name in names) + "VACUUM;")
        empty = db.serialize()
    return Layer([unpacked(tables)], lambda parts: _pack_database(empty, parts))


def _pack_database(empty, parts):
    """The schema stays the agent's, so a row that it would refuse is left out."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.deserialize(empty)
        for name, rows in (
            table for part in parts if isinstance(part, dict) for table in part.items()
        ):
            for row in (
                (row for row in rows if isinstance(row, dict)) if isinstance(rows, list) else ()
            ):
                columns, marks = (
                    ", ".join(f'"{column}"' for column in row),
                    ", ".join("?" * len(row)),
                )
                values = [
                    _json(value) if isinstance(value, dict | list) else value
                    for value in row.values()
                ]
                with suppress(sqlite3.Error, OverflowError, ValueError):
                    db.execute(f'INSERT INTO "{name}" ({columns}) VALUES ({marks})', values)
        return db.serialize()
