"""Who may use the viewer: a token for this launch, and a key with which a browser gets the next.

While the viewer is down, another user's program can listen on its port and read what the browser
keeps for it. So the token dies with the launch, and the key is never sent: static/token.js stores
it where no script can read it out, and signs each launch's challenge with it.
"""

import hmac
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gateway_cli.services import port_token
from threadline.config.data_dir import DataDir, write_atomically


class Access:
    def __init__(self, data: DataDir, port: int) -> None:
        self._data = data
        self.port = port
        self.token = secrets.token_urlsafe(24)
        self.challenge = secrets.token_urlsafe(24)

    def browser_key(self) -> str:
        """Each port has its own, or a program on one could have another's challenge signed."""
        secret = port_token.stored(self._data, _secret_file(self._data))
        return _signed(secret, str(self.port))

    def is_proof(self, offered: str | None) -> bool:
        return is_same(offered, _signed(self.browser_key(), self.challenge))

    @contextmanager
    def published(self) -> Iterator[None]:
        """Keep the token where this user's scripts can find it, for as long as it is good."""
        path = self._data.run / f"viewer-{self.port}.token"
        write_atomically(path, f"{self.token}\n".encode())
        path.chmod(0o600)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def renew(data: DataDir) -> None:
    """Make every browser's key worthless."""
    _secret_file(data).unlink(missing_ok=True)


def is_same(offered: str | None, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest((offered or "").encode(), secret.encode())


def _secret_file(data: DataDir) -> Path:
    return data.run / "viewer-key"


def _signed(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()
