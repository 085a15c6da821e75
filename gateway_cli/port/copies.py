"""Asks for a plan, writes it, and tells the archive what the new session is a copy of."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gateway_cli.git import facts as git_facts
from gateway_cli.git import session_folders
from gateway_cli.port import destinations, importers, placement, signed_thinking
from gateway_cli.replies.plain_json import plain
from gateway_cli.services.connection import Connection, connect
from gateway_cli.system import folders
from threadline import agents
from threadline.config import machines
from threadline.errors import FolderGoneError, explain
from threadline.system.clock import now, timestamp
from threadline.v1 import porting_pb2 as pb
from threadline.v1.history_pb2 import Notice, Session
from threadline.v1.ingest_pb2 import LinkRequest
from threadline.v1.search_pb2 import OutlineRequest, ReadOriginalsRequest

Outcome = dict[str, Any]


def session(connection: Connection, typed: str) -> Session:
    return connection.search().Outline(OutlineRequest(session=typed)).session


def plan_copy(connection: Connection, request: pb.CopyRequest, cwd: Path | None) -> pb.CopyPlan:
    notices = connection.refresh(agents.of_ids([span.session_id for span in request.spans]))
    primary = session(connection, request.spans[0 if request.first_leads else -1].session_id)
    if cwd is None and machines.is_elsewhere(primary, connection.host):
        cwd = git_facts.clone_here(primary, git_facts.place())
    # A pruned copy keeps the agent's own records, which name the folder.
    if cwd is None and primary.cwd and not request.HasField("pruning"):
        found = session_folders.find(primary)
        if found and found.path != folders.unmasked(primary.cwd):
            cwd, notices = Path(found.path), [*notices, *found.notices]
    request.cwd = (
        git_facts.chosen_folder(cwd) if cwd else folders.unmasked(primary.cwd) or str(Path.cwd())
    )
    request.moves = cwd is not None
    if request.moves:
        request.worktree = git_facts.place(request.cwd).worktree
    if (agent := request.to_agent or primary.provider) in agents.port_targets():
        request.facts.update(
            destinations.facts(agent, destinations.root(agent, connection.data), request.cwd)
        )
    planned = connection.continuity().PlanCopy(request)
    return _checked(planned, notices)


def plan_restore(connection: Connection, typed: str, generation: int) -> pb.CopyPlan:
    notices = connection.refresh()
    lost = session(connection, typed)
    request = pb.RestoreRequest(session=lost.id, generation=generation)
    if agents.get(lost.provider).has_writer:
        request.facts.update(
            destinations.facts(
                lost.provider, destinations.root(lost.provider, connection.data), lost.cwd
            )
        )
    planned = connection.continuity().PlanRestore(request)
    return _checked(planned, notices)


def carry_out(connection: Connection, planned: pb.CopyPlan, dry_run: bool) -> Outcome:
    def content(file: pb.PlannedFile) -> Iterator[bytes]:
        if not file.original:
            yield file.data
            return
        request = ReadOriginalsRequest(session=file.session_id, handle=file.original)
        blocks = (part.data for part in connection.search().ReadOriginals(request) if part.data)
        if planned.agent == "claude" and file.path.endswith(".jsonl"):
            yield from signed_thinking.without_stale(blocks)
        else:
            yield from blocks

    root = destinations.root(planned.agent, connection.data, planned.root)
    files = placement.needed(root, planned.files, content)
    imports = planned.HasField("importer")
    if imports:
        importers.program(planned.agent)
    if not dry_run and (files or imports):
        with placement.placed(root, files, content):
            planned.native_id = importers.run(planned) if imports else planned.native_id
        _tell_the_archive(connection, planned)
    elif not (files or imports):
        planned.notices.add(
            kind="present",
            message=f"{planned.agent} already has all of it, so nothing was written.",
        )
    reported = plain(pb.CopyPlan(sources=planned.sources, notices=planned.notices))
    return {
        "session_id": f"{planned.agent}:{planned.native_id}" if planned.native_id else "",
        "native_id": planned.native_id,
        "path": str(
            placement.path_of(root, planned.files[0]) if planned.files and not imports else root
        ),
        "resume": [
            planned.native_id if word == "{id}" and planned.native_id else word
            for word in planned.resume
        ],
        "losses": list(planned.losses),
        "cwd": planned.cwd,
        "files": [str(placement.path_of(root, file)) for file in files],
        "sources": reported["sources"],
        "estimated_tokens": planned.estimated_tokens or None,
        "bytes_before": planned.bytes_before or None,
        "bytes_after": planned.bytes_after or None,
        "generations": planned.generations or None,
        "proven": planned.proven,
        "dry_run": dry_run,
        "notices": reported["notices"],
    }


def _checked(planned: pb.CopyPlan, notices: list[Notice]) -> pb.CopyPlan:
    planned.notices.extend(notices)
    if not os.path.isdir(planned.cwd):  # noqa: PTH112 (pathlib raises when access is denied)
        message = f"The session's folder, {planned.cwd}, is gone."
        fix = "Make it again, or move the session with `port --cwd DIR`."
        if planned.HasField("importer"):
            raise FolderGoneError("not_found", message, fix)
        planned.notices.add(kind="folder_missing", message=f"{message} {fix}")
    return planned


def _tell_the_archive(connection: Connection, planned: pb.CopyPlan) -> None:
    if planned.relation:
        link = LinkRequest(
            session=f"{planned.agent}:{planned.native_id}",
            relation=planned.relation,
            sources=planned.sources,
            prompts=planned.copied_prompts if planned.HasField("copied_prompts") else None,
            written_at=timestamp(now()),
        )
        try:
            # A connection of its own, so that a worker inside this command lets go of the archive
            # at once.
            with connect(connection.caller) as linking:
                linking.ingest().Link(link)
        except Exception as fault:
            message = (
                "The archive could not note that this is a copy, so its events will count twice:"
                f" {explain(fault)}"
            )
            planned.notices.add(kind="not_linked", message=message)
    planned.notices.extend(connection.refresh([planned.agent]))
