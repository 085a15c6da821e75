"""Follows `parentUuid` far enough to tell a rewound branch from the live one.

Branches are tracked between turns only. Within a turn the chain also forks, for parallel tool
calls, and names records that were never written; none of that undoes anything.
"""

from msgspec import Struct, field

from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats.turns import TurnTree

_TAIL_KEPT = 16


class Chain(Struct):
    turns: TurnTree = field(default_factory=TurnTree)
    ends: dict[str, int] = field(default_factory=dict)
    """The last records of each earlier turn: the only ones that a later prompt can follow."""
    tail: list[str] = field(default_factory=list)
    linked: bool = False

    def visit(self, log: SessionLog, uuid: str, parent: str | None, role: str) -> None:
        """Place a record in the tree of turns.

        `parent` is None for a new root. `role` is "prompt", "reply" or "other".
        """
        if self.tail and parent == self.tail[-1]:
            self.linked = True
        else:
            root_turn = 0 if self.linked else None
            turn = root_turn if parent is None else self.ends.get(parent)
            if turn is not None and turn != log.turn:
                self._leave(log)
                log.turn = turn
        if role == "prompt":
            self._leave(log)
            self.turns.open(log)
        elif role == "reply":
            self.turns.make_live(log, log.turn)
            self.tail.clear()
        self.tail = [*self.tail[-_TAIL_KEPT:], uuid]

    def _leave(self, log: SessionLog) -> None:
        self.ends.update(dict.fromkeys(self.tail, log.turn))
        self.tail = []
