"""Gets what an agent should know as it starts in a folder.

Hooks, the MCP shim and `context` share it.
"""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from gateway_cli.brain import brains
from gateway_cli.git import facts as git_facts
from gateway_cli.operations.handoff_files import write_handoff
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services.connection import Connection
from threadline.config import settings
from threadline.config.exclusion import Exclusion
from threadline.v1 import hooks_pb2 as pb
from threadline.v1.history_pb2 import Notice
from threadline.v1.work_pb2 import WorkTree


class Checkout:
    """A folder that an agent starts in."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.place = git_facts.place(folder)
        self._tree: WorkTree | None = None
        # A daemon, since nobody waits for git when there turns out to be nothing to tell.
        self._asking = threading.Thread(target=self._ask_git, daemon=True)

    def look_ahead(self) -> None:
        """Start asking git, so that it works while the services answer."""
        self._asking.start()

    def work_tree(self, files: Iterable[str], since_ms: int) -> WorkTree:
        if self._asking.is_alive():
            self._asking.join()
        tree = self._tree or git_facts.work_tree(self.place.worktree)
        if tree.exists:
            git_facts.add_changes(tree, self.place.worktree, files, since_ms)
        return tree

    def _ask_git(self) -> None:
        with suppress(Exception):  # `work_tree` then asks again, and meets the fault itself.
            self._tree = git_facts.work_tree(self.place.worktree)


class CurrentContext(NamedTuple):
    written: pb.Context

    @property
    def notices(self) -> Sequence[Notice]:
        return self.written.notices

    def as_json(self) -> Json:
        shown = plain(self.written)
        del shown["path"], shown["handoff"]
        return shown


def current_context(connection: Connection, where: str, thread: str, budget: str) -> CurrentContext:
    """The context for a person or an agent that asks for it."""
    folder = git_facts.existing_place(where).worktree
    which = pb.ChooseContextRequest(thread=thread, asking=connection.asking)
    notices = connection.refresh(patience=5)
    written = context(connection, Checkout(folder), which, pb.WriteContextRequest(budget=budget))
    written.notices.extend(notices)
    if not (written.text or any(notice.kind == "excluded" for notice in written.notices)):
        message = (
            "No thread is active here, and no agent worked here in the last day."
            " `list` and `search` look further."
        )
        written.notices.add(kind="no_context", message=message)
    return CurrentContext(written)


def context(
    connection: Connection,
    checkout: Checkout,
    which: pb.ChooseContextRequest,
    how: pb.WriteContextRequest,
) -> pb.Context:
    continuity = connection.continuity()
    here = checkout.place
    brain = brains.carried(connection.data, here)
    which.here.CopyFrom(here)
    which.has_kept_brain = brain["brain_is_kept"]
    choice = continuity.ChooseContext(which)
    if choice.situation == pb.SITUATION_NOTHING:
        return pb.Context(situation=choice.situation, notices=choice.notices)
    exclusion = Exclusion(settings.load(connection.data.settings).exclude)
    places = [(checkout.folder, ""), *((one.cwd, one.remote) for one in choice.sessions)]
    if any(exclusion.match(*place) for place in places):
        nothing = pb.Context(situation=pb.SITUATION_NOTHING)
        nothing.notices.add(
            kind="excluded", message="The settings exclude this project, so no agent is told of it."
        )
        return nothing
    last_event = max((one.updated_at.ToMilliseconds() for one in choice.sessions), default=0)
    how.choice.CopyFrom(choice)
    how.tree.CopyFrom(checkout.work_tree(choice.files, last_event))
    how.MergeFrom(pb.WriteContextRequest(**brain))
    written = continuity.WriteContext(how)
    if written.path:
        write_handoff(written.path, written.handoff)
    return written
