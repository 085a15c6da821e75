"""What a handoff, a resume or a port did, and how to go on."""

import sys

from gateway_cli.replies import labels
from gateway_cli.replies.plain_json import Json
from gateway_cli.system import shell_lines
from gateway_cli.terminal import blocks, layout, output
from gateway_cli.terminal.layout import size
from gateway_cli.terminal.output import note
from gateway_cli.terminal.threads import describe_running
from threadline.v1.continuity_pb2 import Plan


def print_plan_details(planned: Plan) -> None:
    """Say on stderr why this work was chosen, and what was written."""
    for line in layout.wrapped([planned.reason], layout.columns(sys.stderr), 2):
        output.note(*line)
    at_work = {one.session.id for one in planned.running}
    for rival in [one for one in planned.rivals if one.id not in at_work]:
        label = "also active: "
        about = f"{rival.short_id}  {labels.when(rival.updated_at)}  "
        output.note((label, "yellow"), about, blocks.title_beside(rival.title, label + about))
    for one in planned.running:
        output.note(("still running: ", "yellow"), describe_running(one))
    output.notices(planned.notices)
    if planned.path:
        output.note(
            f"Wrote about {planned.estimated_tokens:,} tokens to {labels.tilde(planned.path)}"
        )
    for loss in planned.losses:
        output.note(("lost: ", "yellow"), loss)
    if planned.paste:
        output.note(f"{planned.to_agent} cannot be started with a prompt. Paste that file into it.")


def print_port(outcome: Json, as_json: bool) -> None:
    if as_json:
        output.print_json(outcome)
    else:
        _print_written(outcome)
    output.remarks(notice["message"] for notice in outcome["notices"])
    if not (as_json or outcome["dry_run"]):
        output.say(
            shell_lines.line(outcome["resume"], outcome["cwd"])
            if outcome["resume"]
            else outcome["path"]
        )


def _print_written(outcome: Json) -> None:
    others = f", and {len(outcome['files']) - 1} more" if len(outcome["files"]) > 1 else ""
    is_present = any(notice["kind"] == "present" for notice in outcome["notices"])
    verb = "Would write" if outcome["dry_run"] else "Wrote"
    if is_present:
        verb = "Found"
    output.note(f"{verb} {outcome['session_id']}: {labels.tilde(outcome['path'])}{others}")
    if before := outcome["bytes_before"]:
        after = outcome["bytes_after"]
        saved = f"{1 - after / before:.0%} smaller" if after < before else "no smaller"
        output.note(f"From {size(before)} to {size(after)}: {saved}.")
    for loss in outcome["losses"]:
        note(("lost: ", "yellow"), loss)
