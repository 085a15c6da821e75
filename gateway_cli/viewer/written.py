"""Remembers the sessions that the viewer has written, so that asking twice writes one."""

import threading
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from pathlib import Path

from gateway_cli.replies.plain_json import Json


class Written:
    def __init__(self) -> None:
        self._outcomes: dict[Hashable, Json] = {}
        self._lock = threading.Lock()

    def get(self, request: Hashable) -> Json | None:
        """What was written for this request, unless it has been deleted since."""
        outcome = self._outcomes.get(request)
        if outcome and Path(outcome["path"]).exists():
            return outcome
        return None

    def once(self, request: Hashable, write: Callable[[], Json], after: str) -> Json:
        """Write a session. To get another for the same request, give this one's id as `after`."""
        with self._lock:
            earlier = self.get(request)
            if earlier is None or earlier["session_id"] == after:
                self._outcomes[request] = {**write(), "at": datetime.now(UTC).isoformat()}
            return self._outcomes[request]
