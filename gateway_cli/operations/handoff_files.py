"""Writes the file that an agent is told to read. Hooks use it, so it imports little."""

from pathlib import Path

from threadline.config.data_dir import write_atomically


def write_handoff(path: str, text: str) -> None:
    Path(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(Path(path), text.encode())
