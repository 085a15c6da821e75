"""The machines whose history is in the archive.

Sources, roots and problems of the archive's own have no host.
"""

import socket
import sqlite3

from threadline.config.data_dir import DataDir, write_atomically
from threadline.config.remote import Remote
from threadline.store.database import meta
from threadline.system.clock import now
from threadline.text import one_line


def own_name(chosen: Remote) -> str:
    return chosen.host_name or chosen.host_id or socket.gethostname()


def settle_in(db: sqlite3.Connection, data: DataDir, chosen: Remote) -> None:
    """Record which machine the archive is on.

    An archive that moves to another machine is given a new id there. What it held stays the old
    machine's.
    """
    was = meta(db, "host")
    host = chosen.host_id or was
    if host != was:
        for table in ("sources", "roots", "problems"):
            db.execute(f"UPDATE {table} SET host = ? WHERE host = ''", (was,))
            db.execute(f"UPDATE {table} SET host = '' WHERE host = ?", (host,))
        db.execute("UPDATE meta SET value = ? WHERE name = 'host'", (host,))
    seen(db, host, own_name(chosen))
    if data.host_id() != host:
        write_atomically(data.host, host.encode())


def seen(db: sqlite3.Connection, host: str, name: str) -> None:
    db.execute(
        "INSERT OR REPLACE INTO hosts VALUES (?, ?, ?)", (host, one_line(name, 64) or host, now())
    )


def whole_id(db: sqlite3.Connection, host: str) -> str:
    return host or meta(db, "host")
