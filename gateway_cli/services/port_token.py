"""The token for a TCP port that was given none.

Every local user can reach a port, even on loopback.
"""

import secrets
from pathlib import Path

from filelock import FileLock

from threadline.config.data_dir import DataDir, write_atomically


def path_of(data: DataDir) -> Path:
    return data.run / "token"


def stored(data: DataDir, path: Path | None = None) -> str:
    """The three services share it, and it outlasts them.

    It is made when first needed, in a folder that is private. `path` names another secret to keep
    in the same way.
    """
    path = path or path_of(data)
    with FileLock(data.run / "token.lock"):
        token = path.read_text("ascii", "ignore").strip() if path.exists() else ""
        if not token:
            token = secrets.token_hex(32)
            write_atomically(path, f"{token}\n".encode())
        path.chmod(0o600)
    return token
