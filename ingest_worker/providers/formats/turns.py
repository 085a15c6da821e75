"""A conversation's turns as a tree: undoing a turn and going on makes a branch."""

from msgspec import Struct, field

from ingest_worker.provider_kit.session_log import SessionLog


class TurnTree(Struct):
    """A session's turns, and which of them were abandoned.

    Turn 0 is whatever comes before the first prompt.
    """

    parents: list[int] = field(default_factory=lambda: [0])
    live: int = 0

    def open(self, log: SessionLog) -> None:
        """Start a turn after the one that the log is in."""
        self.make_live(log, log.turn)
        self.parents.append(log.turn)
        log.turn = self.live = len(self.parents) - 1

    def open_aside(self, log: SessionLog, parent: int) -> None:
        """Start a turn that the conversation does not go on from."""
        self.parents.append(parent)
        log.turn, log.abandoned = len(self.parents) - 1, True

    def undo(self, log: SessionLog, count: int) -> None:
        """Abandon the latest turns."""
        path = self.path(self.live)
        self.make_live(log, path[min(count, len(path) - 1)])

    def make_live(self, log: SessionLog, turn: int) -> None:
        """Move the log to a turn, and abandon every turn that does not lead to it."""
        if turn != self.live:
            before, after = set(self.path(self.live)), set(self.path(turn))
            log.abandon(before - after)
            log.abandon(after - before, abandoned=False)
        log.turn = self.live = turn

    def path(self, turn: int) -> list[int]:
        """The turns that a turn goes on from. From a turn back to turn 0."""
        turns = [turn]
        while turns[-1]:
            turns.append(self.parents[turns[-1]])
        return turns
