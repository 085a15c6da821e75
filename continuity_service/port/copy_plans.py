"""Plans a new session from spans of others: a port, a splice, a fork or a pruned copy."""

import re

from continuity_service.history import History
from continuity_service.port import context_fit, payloads, pruners, writers
from continuity_service.port.conversation import NO_ANSWER, Turn
from continuity_service.port.preparation import Preparer, mover
from continuity_service.port.target import Draft, Layout
from threadline import agents
from threadline.errors import ThreadlineError, usage
from threadline.redaction import redact
from threadline.text import clean, count
from threadline.tokens import budget_of
from threadline.v1 import history_pb2
from threadline.v1 import porting_pb2 as pb
from threadline.v1.history_pb2 import Session, Span

# No context holds more, so of a longer span only the prompts before these are read.
_EVENTS_READ = 8000
_EARLIER_PROMPTS = 600
LARGEST_BUDGET = "500k"
_RANGE = re.compile(r"(\d{1,9})|(\d{1,9})?\.\.(\d{1,9})?|")


def plan(history: History, request: pb.CopyRequest, raw: bool = False) -> pb.CopyPlan:
    """Plan a port, a splice or a pruned copy.

    With `raw`, or for a pruned copy, nothing is masked: the session stays with its own agent.
    """
    if not request.spans:
        raise usage("No session is named.", "`threadline list` shows the ids.")
    sessions = [history.session(span.session_id) for span in request.spans]
    primary = sessions[0 if request.first_leads else -1]
    prunes = request.HasField("pruning")
    agent = primary.provider if prunes else request.to_agent or primary.provider
    if prunes and not agents.get(agent).has_writer:
        fix = (
            f"`threadline port {primary.short_id} --to AGENT --budget 20k` makes a smaller copy for"
            " another agent."
        )
        raise usage(f"threadline cannot write a session for {agent}, so it cannot prune one.", fix)
    target = writers.target(agent)
    stays = {one.provider for one in sessions} == {agent} and len(sessions) == 1
    planned = pb.CopyPlan(agent=agent, cwd=request.cwd or primary.cwd, proven=target.proven)
    planned.relation = history_pb2.RELATION_FORK if stays else history_pb2.RELATION_PORT
    if prunes and (layout := pruners.natively(history, primary, request, planned)):
        planned.sources.add(session_id=primary.id, range=f"0..{max(primary.event_count - 1, 0)}")
        return completed(history, planned, layout)
    turns, earlier = _prepared(history, request, sessions, planned, raw or prunes)
    if prunes:
        calls = [call for turn in turns for call in turn.calls]
        old = calls[: max(len(calls) - request.pruning.keep_last, 0)]
        planned.bytes_before = _bytes(turns)
        planned.losses.extend(
            pruners.losses(sum(payloads.shorten(call, pruners.KEPT) for call in old))
        )
        planned.bytes_after = _bytes(turns)
    copied = len(turns) - (not turns[-1].answer and bool(request.reply) and not request.prompt)
    added = len(turns) - copied + bool(request.prompt)
    if request.prompt:
        turns[-1].answer = turns[-1].answer or NO_ANSWER
        turns.append(Turn(redact(clean(request.prompt))))
    is_open = not (turns[-1].answer or turns[-1].calls)
    reply = redact(clean(request.reply)).strip()
    turns[-1].answer = "\n\n".join(filter(None, [turns[-1].answer, reply])) or NO_ANSWER
    usual = LARGEST_BUDGET if prunes else target.budget
    planned.losses.extend(context_fit.fit(turns, budget_of(request.budget or usual), earlier))
    planned.estimated_tokens = sum(map(context_fit.size, turns))
    planned.copied_prompts = max(len(turns) - added, 0)
    if request.as_chat:
        return _as_chat(planned, turns, is_open)
    if not target.has_calls and (total := sum(len(turn.calls) for turn in turns)):
        planned.losses.append(
            f"the structure of {count(total, 'tool call')}, which {agent} gets as text"
        )
    facts = {"last_model": history.last_model(agent), **request.facts}
    title = pruners.title_of(primary) if prunes else primary.title
    return completed(
        history, planned, target.write(Draft(turns, planned.cwd, title, primary.branch, facts))
    )


def completed(history: History, planned: pb.CopyPlan, layout: Layout) -> pb.CopyPlan:
    planned.native_id = layout.native_id
    planned.files.extend(layout.files)
    if layout.importer:
        planned.importer.CopyFrom(layout.importer)
    planned.resume.extend(
        layout.resume or agents.resume_command(planned.agent, layout.native_id or "{id}")
    )
    if layout.advice:
        history.notice("advice", layout.advice)
    if not planned.proven:
        message = (
            f"No real {planned.agent} has been seen to resume a session that threadline wrote."
            " Check that it does."
        )
        history.notice("unverified_target", message)
    return planned


def _prepared(
    history: History,
    request: pb.CopyRequest,
    sessions: list[Session],
    planned: pb.CopyPlan,
    raw: bool,
) -> tuple[list[Turn], list[Turn]]:
    preparer = Preparer(writers.target(planned.agent).shell)
    earlier = []
    for span, session in zip(request.spans, sessions, strict=True):
        first, last = _bounds(span, session)
        if last - first >= _EVENTS_READ:
            start = last - _EVENTS_READ + 1
            moments = history.outline(session.id, _EARLIER_PROMPTS, 1, files=False).moments
            asked = [
                one
                for one in moments
                if first <= one.seq < start and one.kind != history_pb2.KIND_TOOL_CALL
            ]
            earlier += [
                Turn(one.text, is_summary=one.kind == history_pb2.KIND_COMPACTION) for one in asked
            ]
            planned.losses.append(
                f"events {first} to {start - 1} of {session.short_id}, but for some prompts"
            )
            first = start
        # An event that was read late may stand after the highest seq.
        end = None if last == session.event_count - 1 else last
        rewrite = mover(*_old_and_new_top(session, request)) if request.moves else str
        preparer.add(session.id, history.events(session.id, first, end, raw), rewrite)
        planned.sources.add(session_id=session.id, range=f"{first}..{last}")
        if subagents := _subagents_within(
            history, session, preparer.calls, is_whole=not first and end is None
        ):
            planned.losses.append(
                f"the transcripts of {count(subagents, 'sub-agent')}, but not the results"
            )
    if not (turns := preparer.turns()):
        fix = "Choose a range with a prompt or a reply in it; `threadline show` numbers the events."
        raise ThreadlineError("empty", "There is no conversation to copy there.", fix)
    planned.losses.extend(preparer.losses())
    return turns, earlier


def _old_and_new_top(session: Session, request: pb.CopyRequest) -> tuple[str, str]:
    """A move to the same subfolder of another work tree is a move of the whole tree."""
    old = session.worktree or session.cwd
    was_below = session.cwd.removeprefix(old).replace("\\", "/")
    is_below = request.cwd.removeprefix(request.worktree).replace("\\", "/")
    return old, request.worktree if request.worktree and was_below == is_below else request.cwd


def _bytes(turns: list[Turn]) -> int:
    return sum(len((turn.prompt + turn.as_text()).encode(errors="replace")) for turn in turns)


def _subagents_within(history: History, session: Session, calls: set[str], is_whole: bool) -> int:
    """The sub-agents that were started within a span.

    One that names no call may have been started anywhere, and so counts.
    """
    if is_whole or not session.subagent_count:
        return session.subagent_count
    return sum(
        not one.parent_call_id or one.parent_call_id in calls
        for one in history.subagents(session.id)
    )


def _bounds(span: Span, session: Session) -> tuple[int, int]:
    if not (match := _RANGE.fullmatch(span.range.strip())):
        raise usage(f"The range {span.range!r} cannot be read.", "Write 10..40, 10.. or ..40.")
    end = session.event_count - 1
    first = int(match[1] or match[2] or 0)
    last = int(match[1] or match[3] or end)
    if not first <= last <= end:
        lacking = f"event {last}" if last > end else f"events in {span.range}"
        raise usage(f"{session.short_id} has no {lacking}.", f"Its events run from 0 to {end}.")
    return first, last


def _as_chat(planned: pb.CopyPlan, turns: list[Turn], is_open: bool) -> pb.CopyPlan:
    if not is_open:
        raise usage(
            "The conversation does not end on a prompt.",
            "Add --prompt, or fork at one of the person's events.",
        )
    for turn in turns:
        planned.chat.add(role="user", text=turn.prompt)
        planned.chat.add(role="assistant", text=turn.as_text())
    del planned.chat[-1]
    return planned
