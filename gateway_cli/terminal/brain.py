"""A brain, its plan and its decisions."""

from gateway_cli.operations.brain_edits import BrainReply
from gateway_cli.terminal.output import say
from threadline.system import time_zone
from threadline.text import one_line


def print_brain(reply: BrainReply) -> None:
    say(reply.response.markdown.replace("&lt;", "<").rstrip())


def print_next_steps(reply: BrainReply) -> None:
    working = reply.details["working_set"]
    labels = {"current_plan": "To do", "open_questions": "Question", "risks": "Risk"}
    lines = [
        f"{label}: {one_line(item)}" for name, label in labels.items() for item in working[name]
    ]
    lines = lines or ["Nothing is planned."]
    if goal := one_line(working["current_goal"]):
        lines.insert(
            0, f"Recent request: {goal}" if reply.response.goal_is_derived else f"Goal: {goal}"
        )
    say("\n".join(lines))


def print_decisions(reply: BrainReply) -> None:
    zone = time_zone.Zone(time_zone.local())
    lines = []
    for one in reply.details["decisions"]:
        details = [
            ("why", one["rationale"]),
            *(("so", text) for text in one["implications"]),
            ("from", one["source"]),
        ]
        lines += [
            one_line(f"{zone.day_of_stamp(one['when'])} {one['decision']}"),
            *(f"  {name}: {one_line(text)}" for name, text in details if text),
        ]
    say("\n".join(lines) or "No decision mentions that. `threadline search` looks in the sessions.")
