"""What hooks remember of a session from one firing to the next, in small files that need no
service.
"""

import time
from contextlib import suppress
from hashlib import sha256

from gateway_cli.hooks.dialects import Call
from threadline.config.data_dir import DataDir

_SAME_EVENT_SECONDS = 10
_KEPT_SECONDS = 30 * 86_400


class Memory:
    def __init__(self, data: DataDir, call: Call) -> None:
        self._folder, self._call = data.run / "hooks", call
        self._folder.mkdir(exist_ok=True)
        self._name = sha256(f"{call.agent}\0{call.session}".encode()).hexdigest()[:24]
        self._served = self._folder / f"{self._name}.served"
        self._owed = self._folder / f"{self._name}.owed"

    def is_repeat(self) -> bool:
        """Whether another agent's settings have just fired this same event."""
        claim = self._folder / f"{self._name}.{sha256(repr(self._call).encode()).hexdigest()[:8]}"
        with suppress(FileNotFoundError):
            if time.time() - claim.stat().st_mtime > _SAME_EVENT_SECONDS:
                claim.unlink()
        try:
            claim.touch(exist_ok=False)
        except FileExistsError:
            return True
        return False

    def owe(self, source: str) -> None:
        """Have the next turn speak, as if the session had just started for this reason."""
        self._owed.write_text(source, "utf-8")
        self._served.unlink(missing_ok=True)

    def take_owed(self) -> str | None:
        """Take the reason for which a turn should speak.

        It is None when the session has been served. Of turns that fire together, one gets it.
        """
        try:
            self._served.touch(exist_ok=False)
        except FileExistsError:
            return None
        return self._owed.read_text("utf-8") if self._owed.exists() else ""

    def drop_old(self) -> None:
        for file in self._folder.iterdir():
            with suppress(OSError):
                if time.time() - file.stat().st_mtime > _KEPT_SECONDS:
                    file.unlink()
