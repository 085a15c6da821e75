"""A session's family, from its root: sub-agents, forks, ports and handoffs."""

import sqlite3
from dataclasses import dataclass, field

from search_service.cost import ledger
from search_service.cost.prices import Prices, Spent
from search_service.sessions.session_list import with_id
from search_service.stats import nodes, workflows
from threadline.model import Relation
from threadline.rpc import cursors
from threadline.store.lookup import find_session, full_id
from threadline.v1 import anatomy_pb2 as pb

_OUTLINE = "SELECT id, provider, native_id, parent, relation FROM sessions"


@dataclass
class _Member:
    row: sqlite3.Row
    parent: int | None = None
    depth: int = 0
    children: list[int] = field(default_factory=list)


def tree(db: sqlite3.Connection, prices: Prices, request: pb.TreeRequest) -> pb.TreeResponse:
    named = find_session(db, request.session)
    name = b"tree " + full_id(named).encode()
    limit = cursors.page_size(request.limit, default=50, largest=500)
    start = cursors.decode(name, request.cursor, int) if request.cursor else 0
    line = _ancestry(db, named)
    root = line[-1]
    members = _descendants(db, root)
    runs = workflows.runs_of(db, members)
    run_of = {member: run for run in runs for member in run.members}
    in_runs = {member: position for position, member in enumerate(run_of)}
    for member in members.values():
        # A run's agents stay together, and what carries the work on comes after the helpers.
        member.children.sort(
            key=lambda child: (not _is_subagent(members[child]), in_runs.get(child, -1))
        )
    page = set(_by_importance(members, [row["id"] for row in line], run_of)[start : start + limit])
    described, notices = workflows.describe(
        db, [run for run in runs if page & {run.session["id"], *run.members}]
    )
    response = pb.TreeResponse(
        session_id=full_id(named), root_id=full_id(root), workflows=described, notices=notices
    )
    response.totals.CopyFrom(nodes.totals_of(db, members))
    spent = ledger.of_sessions(db, prices, members)
    total = sum(spent.values(), Spent())
    total.fill(response.totals)
    waiting = [root["id"]]
    while waiting:
        member = members[one := waiting.pop()]
        waiting += reversed(member.children)
        if one in page:
            run = run_of.get(one)
            node = nodes.describe(db, one, member.parent, run.members[one] if run else None)
            spent[one].fill(node)
            node.depth = member.depth
            node.named = one == named["id"]
            node.workflow_id = run.id if run else ""
            node.children_left_out = sum(child not in page for child in member.children)
            response.nodes.append(node)
    if start + limit < len(members):
        response.next_cursor = cursors.encode(name, start + limit)
    if root["parent"] and root["parent"] not in map(full_id, line):
        message = (
            f"The family may be larger: {root['parent']}, which its root came from, is not at hand."
        )
        response.notices.add(kind="parent_missing", message=message)
    return response


def _ancestry(db: sqlite3.Connection, session: sqlite3.Row) -> list[sqlite3.Row]:
    """The session, then each parent. Agents' files can name parents in a circle."""
    line = {session["id"]: session}
    while (parent := with_id(db, session["parent"])) and parent["id"] not in line:
        line[parent["id"]] = session = parent
    return list(line.values())


def _descendants(db: sqlite3.Connection, root: sqlite3.Row) -> dict[int, _Member]:
    """A session and all that came from it. Each comes after its parent."""
    members = {root["id"]: _Member(root)}
    query = f"{_OUTLINE} WHERE parent = ? AND visible ORDER BY started_at, id"
    found = list(members.values())
    for member in found:
        for row in db.execute(query, (full_id(member.row),)):
            if row["id"] not in members:
                members[row["id"]] = _Member(row, member.row["id"], member.depth + 1)
                member.children.append(row["id"])
                found.append(members[row["id"]])
    return members


def _by_importance(
    members: dict[int, _Member], line: list[int], run_of: dict[int, workflows.Run]
) -> list[int]:
    """The members of a family, in the order in which pages show them.

    The named session and its ancestors, then a few of every group, so that one large brood hides no
    other.
    """
    cost = dict.fromkeys(line, 0)
    for one, member in members.items():
        seen: dict[object, int] = {}
        for child in member.children:
            run = run_of.get(child)
            worker = run.members[child] if run else None
            group = (
                (run.id, worker.phase, worker.state)
                if run and worker
                else members[child].row["relation"]
            )
            seen[group] = seen.get(group, 0) + 1
            cost.setdefault(child, cost[one] + seen[group])
    return sorted(cost, key=cost.__getitem__)


def _is_subagent(member: _Member) -> bool:
    return bool(member.row["relation"] == Relation.SUBAGENT)
