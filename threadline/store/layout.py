"""What the store needs to know of a data directory, which is itself built on the store."""

from pathlib import Path
from typing import Protocol


class Layout(Protocol):
    history: Path
    index: Path
    models: Path
    restoring: Path
