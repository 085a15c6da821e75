"""Gets what an agent should know as it starts in a folder.

Hooks, the MCP shim and `context` share it.
"""

from collections.abc import Sequence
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
    written = context(connection, folder, which, pb.WriteContextRequest(budget=budget))
    written.notices.extend(notices)
    if not (written.text or any(notice.kind == "excluded" for notice in written.notices)):
        message = (
            "No thread is active here, and no agent worked here in the last day."
            " `list` and `search` look further."
        )
        written.notices.add(kind="no_context", message=message)
    return CurrentContext(written)


def context(
    connection: Connection, folder: str, which: pb.ChooseContextRequest, how: pb.WriteContextRequest
) -> pb.Context:
    continuity, here = connection.continuity(), git_facts.place(folder)
    brain = brains.carried(connection.data, here)
    which.here.CopyFrom(here)
    which.has_kept_brain = brain["brain_is_kept"]
    choice = continuity.ChooseContext(which)
    if choice.situation == pb.SITUATION_NOTHING:
        return pb.Context(situation=choice.situation, notices=choice.notices)
    exclusion = Exclusion(settings.load(connection.data.settings).exclude)
    places = [(folder, ""), *((one.cwd, one.remote) for one in choice.sessions)]
    if any(exclusion.match(*place) for place in places):
        nothing = pb.Context(situation=pb.SITUATION_NOTHING)
        nothing.notices.add(
            kind="excluded", message="The settings exclude this project, so no agent is told of it."
        )
        return nothing
    last_event = max((one.updated_at.ToMilliseconds() for one in choice.sessions), default=0)
    how.choice.CopyFrom(choice)
    how.tree.CopyFrom(git_facts.work_tree(here.worktree, choice.files, last_event))
    how.MergeFrom(pb.WriteContextRequest(**brain))
    written = continuity.WriteContext(how)
    if written.path:
        write_handoff(written.path, written.handoff)
    return written
