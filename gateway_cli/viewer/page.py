"""What every view is given, and what it returns."""

from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import QueryParams

from gateway_cli.operations.filters import session_filter
from gateway_cli.replies.plain_json import plain
from gateway_cli.services.connection import Connection
from gateway_cli.viewer.written import Written
from threadline.errors import usage
from threadline.v1.search_pb2 import RepoRef, SessionFilter

Json = dict[str, Any]


@dataclass
class Visit:
    connection: Connection
    given: QueryParams
    """The query, or a posted form."""
    session: str = ""
    is_post: bool = False
    is_dropped: bool = False
    """It looks into a dropped file, not the archive."""
    written: Written = field(default_factory=Written)
    notices: dict[str, Json] = field(default_factory=dict)

    def text(self, name: str, default: str = "") -> str:
        return self.given.get(name, "").strip() or default

    def number(self, name: str) -> int | None:
        if (typed := self.text(name)) and not (
            typed.isascii() and typed.isdigit() and len(typed) < 10
        ):
            raise usage(f"`{name}` must be a number.", "Correct the address.")
        return int(typed) if typed else None

    def wanted(self) -> SessionFilter:
        """The filters in the address. `repo` is a name in the archive, and is never opened."""
        wanted = session_filter(
            self.given.getlist("provider") if self.text("provider") else None,
            None,
            self.text("since") or None,
            self.text("until") or None,
        )
        if repo := self.text("repo"):
            wanted.repo.CopyFrom(
                RepoRef(path=repo) if any(mark in repo for mark in "/\\") else RepoRef(name=repo)
            )
        return wanted

    def refuse_dropped(self) -> None:
        if self.is_dropped:
            raise usage(
                "This session is only in the dropped file.", "Add that file to the archive first."
            )

    def took(self, reply: Any) -> Json:
        """A service's reply as JSON. Its notices go to the top of the page."""
        shown = plain(reply)
        self.notices |= {one["message"]: one for one in shown.get("notices", [])}
        return shown
