"""Ways to damage a data directory."""

import sqlite3
from contextlib import closing


def of_session(native_id):
    return f"(SELECT id FROM sessions WHERE native_id = '{native_id}')"


def flipped(data, at=None):
    at = len(data) // 2 if at is None else at
    return data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]


def flip_in_index(machine, suffix):
    file = max((machine.data / "index").glob(f"*/*{suffix}"), key=lambda file: file.stat().st_size)
    file.write_bytes(flipped(file.read_bytes()))


def flip_in_body(machine, native_id):
    query = (
        "SELECT event, data FROM bodies JOIN events ON id = event WHERE session ="
        f" {of_session(native_id)}"
    )
    event, data = machine.sql(f"{query} ORDER BY seq")[0]
    machine.sql("UPDATE bodies SET data = ? WHERE event = ?", flipped(data, len(data) - 8), event)


def flip_in_original(machine, native_id):
    chunk, data = machine.sql(
        "SELECT chunk, data FROM chunks JOIN pieces ON chunk = chunks.id JOIN files ON"
        " files.id = file"
        f" JOIN session_sources USING (source) WHERE session = {of_session(native_id)}"
    )[0]
    machine.sql("UPDATE chunks SET data = ? WHERE id = ?", flipped(data), chunk)


def change_page(path, table, change):
    with closing(sqlite3.connect(path)) as db:
        size = db.execute("PRAGMA page_size").fetchone()[0]
        page = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()[
            0
        ]
    data, start = path.read_bytes(), (page - 1) * size
    path.write_bytes(data[:start] + change(data[start : start + size]) + data[start + size :])


def wipe_page(path, table):
    change_page(path, table, lambda page: bytes(len(page)))
