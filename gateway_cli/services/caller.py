"""Who a command runs for. Hooks import this, so it needs neither typer nor gRPC."""

from typing import TYPE_CHECKING, NamedTuple

from threadline import locations

if TYPE_CHECKING:
    from threading import Event


class Caller(NamedTuple):
    home: str | None
    no_daemon: bool
    raw: bool = True
    """Whether it may ask for unmasked text."""
    confined: bytes = b""
    """A serialized RepoRef. The services then answer as if the archive held only that
    repository.
    """
    session: str = ""
    """The native id of the asking session, where the agent sends it with each call."""
    gone: "Event | None" = None
    """Set once nobody waits for the answer."""

    @property
    def asking(self) -> list[str]:
        return [*filter(None, [self.session]), *locations.asking_sessions()]
