"""Plans putting a deleted session's own files back."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from continuity_service.history import History
from continuity_service.port import copy_plans, writers
from continuity_service.port.target import FileNames, Layout
from threadline import agents
from threadline.errors import ThreadlineError, usage
from threadline.text import count
from threadline.v1 import porting_pb2 as pb
from threadline.v1.history_pb2 import RELATION_SUBAGENT, Session, Span
from threadline.v1.search_pb2 import OriginalFile

_DEEPEST_FAMILY = 200


def plan(history: History, request: pb.RestoreRequest) -> pb.CopyPlan:
    session = history.session(request.session)
    for _ in range(_DEEPEST_FAMILY):
        if session.relation != RELATION_SUBAGENT or not (
            parents := history.sessions([session.parent_id])
        ):
            break
        history.notice(
            "advice", f"{session.short_id} is a sub-agent, so it comes back with its parent."
        )
        session = parents[0]
    originals = _of_best_source(history.originals(session.id), session)
    transcripts = _transcripts(originals, session)
    if not transcripts:
        return _rewritten(history, request, session)
    if not 0 <= request.generation <= len(transcripts):
        fix = f"It has {count(len(transcripts), 'generation')}, numbered from 1."
        raise usage(f"{session.short_id} has no generation {request.generation}.", fix)
    chosen = transcripts[request.generation - 1]
    before = next((one.reading for one in transcripts if one.generation > chosen.generation), None)
    planned = pb.CopyPlan(
        agent=session.provider,
        cwd=session.cwd,
        root=chosen.source.root,
        generations=len(transcripts),
    )
    own = [
        one
        for one in originals
        if one.name != chosen.name and (before is None or one.reading < before)
    ]
    files = [
        _planned(chosen, session, pb.PLACING_UNSPECIFIED),
        *_family(history, session, own, set()),
    ]
    # The first plan for a path stands: a parent's whole file before the part that a fork borrowed.
    unique = list({file.path: file for file in reversed(files)}.values())
    layout = Layout(
        session.native_id, [files[0], *(file for file in unique if file is not files[0])]
    )
    if files[0].zstd:
        planned.losses.append("the exact compressed bytes; the content is the same")
    return _completed(history, planned, session, layout)


def _completed(
    history: History, planned: pb.CopyPlan, session: Session, layout: Layout
) -> pb.CopyPlan:
    planned.native_id = session.native_id
    for file in layout.files:
        file.path = _file_names(session).restored(file.path, session)
    planned.files.extend(layout.files)
    if agents.can_resume(session.provider, session.store) and not session.resume_id.startswith("-"):
        planned.resume.extend(agents.resume_command(session.provider, session.resume_id))
    target = writers.find(session.provider)
    if target and target.beside_restored:
        more = target.beside_restored(session, [file.path for file in layout.files])
        planned.files.extend(more.files)
        if more.advice:
            history.notice("advice", more.advice)
    return planned


def _rewritten(history: History, request: pb.RestoreRequest, session: Session) -> pb.CopyPlan:
    agent = session.provider
    if not agents.get(agent).has_writer:
        fix = (
            f"Carry the work on with `threadline handoff {session.short_id} --to AGENT`, or `port`"
            " it to another agent."
        )
        raise ThreadlineError(
            "no_writer", f"threadline cannot put a session back into {agent}'s store.", fix
        )
    if not session.source_missing and not any(
        one.source.imported for one in history.originals(session.id)
    ):
        fix = f"Run `threadline resume {session.short_id}`."
        raise ThreadlineError("present", f"{agent} still has {session.short_id}.", fix)
    if request.generation:
        raise usage(
            f"{session.short_id} has no files of its own, and so no generations.",
            "Leave out --generation.",
        )
    message = (
        f"{agent} keeps this session in a shared store, or it was imported, so it comes back"
        " under a new id."
    )
    history.notice("rewritten", message)
    copy = pb.CopyRequest(spans=[Span(session_id=session.id)], to_agent=agent, facts=request.facts)
    copy.budget = copy_plans.LARGEST_BUDGET
    return copy_plans.plan(history, copy, raw=True)


def _family(
    history: History, session: Session, own: Sequence[OriginalFile], seen: set[str]
) -> list[pb.PlannedFile]:
    """Side files, sub-agents, and the sessions whose files this one points into."""
    seen.add(session.id)
    latest = [one for one in {file.name: file for file in own}.values() if _relative(one, session)]
    relatives = history.subagents(session.id)
    if any(one.borrowed for one in latest) and session.parent_id:
        relatives += history.sessions([session.parent_id])
    files = [
        _planned(one, session, pb.PLACING_UNLESS_PRESENT) for one in latest if not one.borrowed
    ]
    for relative in relatives:
        if relative.id not in seen and relative.provider == session.provider:
            files += _family(
                history, relative, _of_best_source(history.originals(relative.id), relative), seen
            )
    return files + [
        _planned(one, session, pb.PLACING_UNLESS_PRESENT) for one in latest if one.borrowed
    ]


def _of_best_source(files: Sequence[OriginalFile], session: Session) -> list[OriginalFile]:
    """The files of the source that the session is restored from.

    A session may have been seen in several places.

    A later one is where its agent last had it.
    """
    own = [
        one
        for one in files
        if one.source.store == session.store and not one.borrowed and _relative(one, session)
    ]
    best = max(
        {(one.source.number, one.name): one for one in own}.values(),
        key=lambda one: one.size,
        default=None,
    )
    return [one for one in files if best and one.source.number == best.source.number]


def _transcripts(files: Sequence[OriginalFile], session: Session) -> list[OriginalFile]:
    """The generations of the session's main file: the one whose name or folder it is, and of those
    the largest.
    """
    own = [one for one in files if not one.borrowed and _relative(one, session)]
    main = min(
        own,
        key=lambda one: (one.name != one.source.key, ".json" not in one.path, -one.size),
        default=None,
    )
    return [one for one in own if main and one.name == main.name]


def _planned(file: OriginalFile, session: Session, placing: pb.Placing.ValueType) -> pb.PlannedFile:
    path = _relative(file, session)
    if _file_names(session).reads_uncompressed:
        path = path.removesuffix(".zst")
    zstd = path.endswith((".zst", ".zstd"))
    return pb.PlannedFile(
        path=path, original=file.handle, session_id=session.id, placing=placing, zstd=zstd
    )


def _relative(file: OriginalFile, session: Session) -> str:
    """A file's place in the agent's folder. Empty for what is no file of the session's own."""
    path, root = (one.replace("\\", "/") for one in (file.path, file.source.root))
    relative = path.removeprefix(f"{root.rstrip('/')}/")
    folders = agents.get(session.provider).session_folders
    naming = _file_names(session)
    if relative.partition("/")[0] not in folders:
        relative = naming.imported(file.name)
    parts = PurePosixPath(relative).parts
    ids = [
        one.rpartition("/")[2].rpartition("@")[2]
        for one in (session.native_id, session.parent_id.partition(":")[2])
    ]
    is_named = any(one and one[: naming.id_length] in relative for one in ids)
    if file.borrowed and naming.borrowed_mark and naming.borrowed_mark in relative:
        is_named = True
    is_inside = len(parts) > 1 and parts[0] in folders and not {"..", "memory"} & set(parts)
    return relative if file.whole and is_inside and is_named else ""


def _file_names(session: Session) -> FileNames:
    target = writers.find(session.provider)
    return target.file_names if target else FileNames()
