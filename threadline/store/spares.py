"""Keeps a few connections between calls, where making one takes longer than the call."""

from contextlib import suppress
from typing import Generic, Protocol, TypeVar


class _Closes(Protocol):
    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Closes)


class Spares(Generic[Connection]):
    """A few idle connections.

    Each has one user at a time, so that closing a stale one cuts off nobody. A key says what it
    leads to.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._idle: list[tuple[object, Connection]] = []

    def take(self, key: object) -> Connection | None:
        with suppress(IndexError):
            while (spare := self._idle.pop())[0] != key:
                spare[1].close()
            return spare[1]
        return None

    def keep(self, key: object, connection: Connection) -> None:
        if len(self._idle) < self._most:
            self._idle.append((key, connection))
        else:
            connection.close()

    def close(self) -> None:
        self.take(key=object())  # No spare has that key, so all are closed as stale.
