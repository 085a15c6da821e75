"""Carries out what the continuity service plans: gathers the facts, writes the handoff, and runs
the agent.
"""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from gateway_cli.brain import brains
from gateway_cli.git import facts as git_facts
from gateway_cli.git import session_folders
from gateway_cli.operations.handoff_files import write_handoff
from gateway_cli.replies.plain_json import Json
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import Connection, connect
from gateway_cli.system import folders, launchers, shell_lines
from threadline import agents, locations, markers
from threadline.config import machines
from threadline.errors import FolderGoneError, ThreadlineError
from threadline.rpc import persons_environment
from threadline.v1 import continuity_pb2 as pb
from threadline.v1.history_pb2 import RELATION_SUBAGENT, Session, Span

if TYPE_CHECKING:
    from threadline.v1.continuity_pb2_grpc import ContinuityServiceStub
    from threadline.v1.porting_pb2 import CopyPlan

_RENEW_SECONDS = 60
_GIVE_A_FOLDER = "Give the project's folder with --cwd."


class Wish(NamedTuple):
    """What the person asked for, beside which work."""

    goal: str = ""
    budget: str = ""
    cwd: Path | None = None
    launch: bool = False
    steal: bool = False
    title: str = ""
    preview: bool = False
    choose: "Callable[[ContinuityServiceStub, pb.ChooseRequest], pb.Choice] | None" = None
    """Stands in for the service's own choice, so that a person can be asked."""


class Work(NamedTuple):
    """Which work goes to which agent. What is left empty is chosen from the folder `where`."""

    intent: Literal["continue", "switch", "handoff", "resume", "merge"]
    where: str = "."
    sessions: Sequence[str] = ()
    thread: str = ""
    from_agent: str = ""
    to_agent: str = ""
    transcript: bool = False


def hand_over(connection: Connection, work: Work, wish: Wish) -> pb.Plan:
    """Choose the work, and write what its next agent needs. `launch` then runs that agent."""
    request = pb.ChooseRequest(
        intent=pb.Intent.Value(f"INTENT_{work.intent.upper()}"),
        here=git_facts.place(work.where),
        sessions=work.sessions,
        thread=work.thread,
        from_agent=work.from_agent.lower(),
        to_agent=work.to_agent.lower(),
        transcript=work.transcript,
    )
    try:
        return plan(connection, request, wish)
    except ThreadlineError as error:
        # Printing a command must write nothing, so only a launch puts the files back.
        if error.kind != "source_missing" or not wish.launch:
            raise
    restored = put_back(connection, work.sessions[0], wish)
    # An agent that keeps its sessions in one database gives the restored one a new id.
    request.sessions[:] = [restored["session_id"]]
    planned = plan(connection, request, wish)
    message = f"Its agent no longer had it, so it was put back at {restored['path']}."
    planned.notices.add(kind="restored", message=message)
    return planned


def put_back(connection: Connection, session: str, wish: Wish) -> Json:
    """Restore a session, or port it if its agent can import it only into a folder that exists."""
    from gateway_cli.operations.ports import restore_session
    from gateway_cli.port import copies
    from threadline.v1.porting_pb2 import CopyRequest

    try:
        return restore_session(connection, session, generation=None, dry_run=False)
    except FolderGoneError as error:
        if not wish.cwd:
            raise FolderGoneError(error.kind, error.message, _GIVE_A_FOLDER) from None
    lost = copies.session(connection, session)
    request = CopyRequest(spans=[Span(session_id=lost.id)], to_agent=lost.provider)
    return copies.carry_out(connection, copies.plan_copy(connection, request, wish.cwd), False)


def installed_agents() -> list[str]:
    launchable = agents.launchable().items()
    return [name for name, commands in launchable if launchers.find(commands.program)]


def can_be_reopened(session: Session) -> bool:
    """Whether its agent has a command for it, once its files are there."""
    is_subagent = session.relation == RELATION_SUBAGENT
    return agents.can_resume(session.provider, session.store) and not is_subagent


def reopening_command(connection: Connection, session: Session, cwd: Path | None) -> str:
    """A line to paste: the agent's own command where that is enough, and else threadline's."""
    is_present = connection.host in session.present_on and not session.source_missing
    if is_present and can_be_reopened(session):
        work = Work("resume", sessions=[session.id])
        return command_line(hand_over(connection, work, Wish(cwd=cwd, preview=True)))
    verb = "resume" if can_be_reopened(session) else "continue"
    words = [*connection.command_words, verb, session.short_id]
    if cwd:
        words += ["--cwd", str(cwd.resolve())]
    return shell_lines.line(words, str(Path.cwd()))


def plan(connection: Connection, request: pb.ChooseRequest, wish: Wish) -> pb.Plan:
    choice, wish, cwd = _choose(connection, request, wish)
    tree = pb.WorkTree()
    copy = _plan_port(connection, choice, wish, cwd) if choice.method == pb.METHOD_PORT else None
    if choice.method != pb.METHOD_RESUME:
        tree = git_facts.work_tree(
            cwd, choice.files, max(one.updated_at.ToMilliseconds() for one in choice.sessions)
        )
    planned = connection.continuity().Prepare(
        pb.PrepareRequest(
            choice=choice,
            cwd=cwd,
            tree=tree,
            goal=wish.goal,
            budget=wish.budget,
            folder=str(connection.data.handoffs),
            **brains.carried(connection.data, tree.place),
            launching=wish.launch,
            steal=wish.steal,
            title=wish.title,
            preview=wish.preview,
        )
    )
    try:
        if copy:
            _port(connection, copy, planned)
        elif planned.path and not wish.preview:
            write_handoff(planned.path, planned.text)
    except BaseException:
        _change_lease(connection, planned, pb.CHANGE_ABANDON)
        raise
    return planned


def _choose(
    connection: Connection, request: pb.ChooseRequest, wish: Wish
) -> tuple[pb.Choice, Wish, str]:
    """The work, the wish with the folder that the work moves to if it does, and the folder to work
    in.
    """
    notices = connection.refresh(agents.of_ids(request.sessions))
    request.asking.extend(connection.asking)
    request.here.host = connection.host
    if request.intent == pb.INTENT_CONTINUE:
        request.installed.extend(installed_agents())
    continuity = connection.continuity()
    choice = wish.choose(continuity, request) if wish.choose else continuity.Choose(request)
    chose_a_folder = wish.cwd is not None
    choice.notices.extend(notices)
    if machines.is_elsewhere(last := choice.sessions[-1], connection.host):
        wish = wish._replace(cwd=wish.cwd or git_facts.clone_here(last, request.here))
        message = (
            f"{last.short_id} worked on {last.host_name}."
            " What it did not commit and push is not here."
        )
        choice.notices.add(kind="other_host", message=message)
    if choice.work_reason.rule == "latest_in_clone":
        wish = wish._replace(cwd=wish.cwd or git_facts.clone_here(last, request.here))
    is_thread_here = (
        choice.work_reason.rule == "active_thread" and choice.method != pb.METHOD_RESUME
    )
    if is_thread_here and last.worktree not in ("", request.here.worktree):
        # The thread is here, though its last session worked elsewhere.
        wish = wish._replace(cwd=wish.cwd or Path(request.here.worktree))
    cwd = _folder(choice, wish, request.here)
    is_in_a_clone = (
        last.cwd
        and not chose_a_folder
        and cwd not in map(folders.unmasked, (last.cwd, last.worktree))
    )
    if is_in_a_clone and (request.intent, choice.method) == (pb.INTENT_CONTINUE, pb.METHOD_RESUME):
        request.has_moved, said = True, choice.notices
        choice = continuity.Choose(request)
        choice.notices.extend(notice for notice in said if notice not in choice.notices)
    if choice.method == pb.METHOD_RESUME:
        _warn_of_another_home(connection, choice)
    return choice, wish, cwd


def _warn_of_another_home(connection: Connection, choice: pb.Choice) -> None:
    """Warn of a session that its agent will not find from here, such as a second account's.

    That folder also holds a login and hooks, so using it is the person's choice.
    """
    from threadline.v1.search_pb2 import ReadOriginalsRequest

    last = choice.sessions[-1]
    if not (variable := agents.get(last.provider).home_variable):
        return
    with suppress(ThreadlineError):  # Without the raw scope, the files are not told.
        replies = connection.search().ReadOriginals(
            ReadOriginalsRequest(session=last.id, headers_only=True)
        )
        roots = [Path(one.file.source.root) for one in replies if not one.file.source.imported]
        roots = [root for root in roots if os.path.isdir(root)]  # noqa: PTH112
        usual = {os.path.realpath(root) for root in locations.roots_here(last.provider)}
        if roots and usual.isdisjoint(map(os.path.realpath, roots)):
            message = (
                f"{last.provider} will not find it from this shell."
                f" Set {variable} to {roots[-1]}, or copy it with"
                f" `threadline port {last.short_id} --to {last.provider}`."
            )
            choice.notices.add(kind="other_root", message=message)


def _plan_port(connection: Connection, choice: pb.Choice, wish: Wish, cwd: str) -> "CopyPlan":
    from gateway_cli.port import copies
    from threadline.v1.porting_pb2 import CopyRequest

    request = CopyRequest(
        spans=[Span(session_id=choice.sessions[-1].id)],
        to_agent=choice.to_agent,
        budget=wish.budget,
    )
    # Agents look for a session under the folder that they start in.
    own = folders.unmasked(choice.sessions[-1].cwd)
    has_moved = cwd != own and os.path.isdir(cwd)  # noqa: PTH112
    return copies.plan_copy(connection, request, Path(cwd) if has_moved else wish.cwd)


def _port(connection: Connection, copy: "CopyPlan", planned: pb.Plan) -> None:
    from gateway_cli.port import copies

    outcome = copies.carry_out(connection, copy, dry_run=False)
    planned.ported_id = outcome["session_id"]
    planned.path = outcome["path"]
    planned.estimated_tokens = copy.estimated_tokens
    planned.launch.extend(outcome["resume"])
    planned.losses.extend(copy.losses)
    planned.notices.extend(copy.notices)
    which = pb.GetThreadRequest(thread=planned.thread_id)
    try:
        connection.continuity().UpdateThread(
            pb.UpdateThreadRequest(which=which, attach=[planned.ported_id])
        )
    except ThreadlineError as error:
        message = (
            f"The copy is not in the thread yet: {error} Run `threadline thread attach"
            f" {planned.ported_id}`."
        )
        planned.notices.add(kind="not_linked", message=message)


def launch(chosen: Caller, planned: pb.Plan) -> int:
    """Runs the agent in this terminal, and holds the thread's lease for as long as it runs."""

    def change_lease(change: pb.Change.ValueType) -> None:
        with connect(chosen) as connection:
            _change_lease(connection, planned, change)

    # Ctrl-C is the agent's to handle. A handler, unlike ignoring the signal, is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    ending = pb.CHANGE_ABANDON
    try:
        process = _start(planned)
        ending = pb.CHANGE_RELEASE
        while True:
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_RENEW_SECONDS)
            change_lease(pb.CHANGE_RENEW)
    finally:
        change_lease(ending)
        signal.signal(signal.SIGINT, before)


def _start(planned: pb.Plan) -> subprocess.Popen[bytes]:
    name, *arguments = planned.launch
    program = launchers.find(name)
    why: str | None = "it is not on PATH"
    if program:
        environment = {**persons_environment(), markers.HANDOFF_VARIABLE: planned.handoff_id}
        try:
            return subprocess.Popen(
                launchers.command(program, arguments), cwd=planned.cwd, env=environment
            )
        except OSError as error:
            why = error.strerror
    fix = "Install it, and try again."
    with suppress(ThreadlineError):
        fix = f"Install it, or run this yourself: {command_line(planned)}"
    raise ThreadlineError("launch_failed", f"Cannot run {name}: {why}.", fix)


def command_line(planned: pb.Plan) -> str:
    """The line that runs the agent. It never changes into a folder that is gone."""
    return shell_lines.line(
        planned.launch,
        planned.cwd if os.path.isdir(planned.cwd) else str(Path.cwd()),  # noqa: PTH112
    )


def _folder(choice: pb.Choice, wish: Wish, here: pb.Place) -> str:
    last = choice.sessions[-1]
    if wish.cwd:
        return git_facts.chosen_folder(wish.cwd)
    if not last.cwd:
        return str(Path.cwd())
    if found := session_folders.find(last, here if here.worktree else None):
        choice.notices.extend(found.notices)
        return found.path
    message = f"The folder of {last.short_id}, {last.cwd}, is gone."
    if wish.launch:
        raise FolderGoneError("not_found", message, _GIVE_A_FOLDER)
    choice.notices.add(kind="folder_missing", message=f"{message} {_GIVE_A_FOLDER}")
    return last.cwd


def _change_lease(connection: Connection, planned: pb.Plan, change: pb.Change.ValueType) -> None:
    # The lease may have been taken over, and it expires by itself, so a failure here must not
    # disturb the agent.
    if planned.lease_token:
        which = pb.GetThreadRequest(thread=planned.thread_id)
        with suppress(ThreadlineError):
            connection.continuity().ChangeLease(
                pb.ChangeLeaseRequest(which=which, change=change, token=planned.lease_token)
            )
