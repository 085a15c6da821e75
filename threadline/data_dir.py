"""The data directory and the files in it."""

import os
import sys
import time
from pathlib import Path


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.history = path / "history.db"
        self.work = path / "work.db"
        self.handoffs = path / "handoffs"
        self.queue = path / "queue.db"
        self.host_queue = path / "host-queue.db"
        self.host_roots = path / "host-roots.json"
        self.host = path / "host"
        self.index = path / "index"
        self.vectors = path / "vectors.db"
        self.models = path / "models"
        self.settings = path / "config.toml"
        self.staging = path / "staging"
        self.drops = path / "drops"
        self.agent_settings = path / "backups"
        self.restoring = path / "restoring"
        self.forgetting = path / "forgetting"
        self.replaced = path / "replaced"
        self.run = path / "run"
        self.logs = path / "logs"

    @classmethod
    def locate(cls, chosen: str | Path | None = None) -> "DataDir":
        chosen = chosen or os.environ.get("THREADLINE_HOME")
        if not chosen:
            from platformdirs import user_data_dir

            chosen = user_data_dir("threadline", appauthor=False)
        return cls(Path(chosen).expanduser().resolve())

    def host_id(self) -> str:
        """How archives know this machine. Empty until a worker has run here."""
        try:
            return self.host.read_text("ascii").strip()
        except (OSError, ValueError):
            return ""

    def create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for folder in (self.path, self.run, self.logs):
            folder.mkdir(mode=0o700, exist_ok=True)
        # The folder may have been made by hand, to hold the settings.
        if (mode := self.path.stat().st_mode) & 0o077:
            self.path.chmod(mode & 0o700)
        # Every writer passes here first, so none of them writes to an archive that is half replaced.
        if self.restoring.exists():
            from threadline import replacing

            replacing.finish(self.path, self.restoring, self.replaced, [self.index, self.vectors])


def write_atomically(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}.new")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        # Windows refuses for as long as a reader has the file open.
        for _ in range(50 if sys.platform == "win32" else 0):
            try:
                draft.replace(path)
                return
            except PermissionError:
                time.sleep(0.02)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
