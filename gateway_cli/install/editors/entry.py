"""What every editor offers."""

from abc import ABC, abstractmethod
from pathlib import Path

from gateway_cli.install.program import Call

NAME = "threadline"


class Unexpected(ValueError):
    """Why a file is left alone, as the rest of a sentence that starts with its path."""


class Entry(ABC):
    """Something of ours in one file.

    A missing file is the empty text, and an empty result deletes the file.
    """

    path: Path

    @abstractmethod
    def state(self, text: str) -> str:
        """How the entry stands in this text: installed, outdated or absent."""

    @abstractmethod
    def added(self, text: str) -> str: ...

    @abstractmethod
    def removed(self, text: str, original: str) -> str:
        """The text without the entry.

        `original` is the file as it was before the entry was added, when that is known.
        """

    def calls(self, text: str) -> list[Call]:
        """The threadline commands that the entry runs now."""
        return []
