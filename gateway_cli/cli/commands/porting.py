"""port, splice, loom, prune, restore and cat"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from gateway_cli.terminal.layout import size
from threadline import agents
from threadline.errors import usage

if TYPE_CHECKING:
    from threadline.v1.history_pb2 import Span
    from threadline.v1.porting_pb2 import CopyRequest

_TO = {"metavar": "AGENT", "autocompletion": lambda: agents.port_targets(), "show_default": False}
To = Annotated[str, typer.Option("--to", help="The agent that will resume it.", **_TO)]
Folder = Annotated[
    Path | None,
    typer.Option(
        "--cwd", metavar="DIR", help="Move it to this folder, with the paths that it mentions."
    ),
]
Budget = Annotated[
    str,
    typer.Option(
        metavar="SIZE",
        help="At most so many tokens, such as 60k. Default: by agent.",
        show_default=False,
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Say what would be written and lost; write nothing.")
]


def port(
    context: typer.Context,
    session: options.SessionId,
    to: To,
    cwd: Folder = None,
    budget: Budget = "",
    copy_instructions: Annotated[
        bool,
        typer.Option(
            "--copy-instructions", help="With --cwd: copy AGENTS.md and the like, replacing none."
        ),
    ] = False,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Write a session's conversation as a new session that another agent resumes.

    Example: threadline port 3f2a9c1e --to codex
    """
    from gateway_cli.port import copies as carrying_out
    from gateway_cli.port import instruction_files
    from gateway_cli.services.connection import connect
    from threadline.v1.porting_pb2 import CopyRequest

    if copy_instructions and cwd is None:
        raise usage("--copy-instructions needs --cwd.", "Name the new folder.")
    request = CopyRequest(spans=[_whole(session)], to_agent=to.lower(), budget=budget)
    with connect(context) as connection:
        planned = carrying_out.plan_copy(connection, request, cwd)
        offered = instruction_files.lacking(
            carrying_out.session(connection, session).cwd, planned.cwd
        )
        outcome = carrying_out.carry_out(connection, planned, dry_run)
    if offered:
        copies, names = copy_instructions and not dry_run, ", ".join(map(str, offered))
        instruction_files.copy(offered if copies else [], planned.cwd)
        message = (
            f"Copied {names}"
            if copies
            else f"The new folder lacks {names}. --copy-instructions copies them."
        )
        outcome["notices"].append({"kind": "instruction_files", "message": message})
    report({**outcome, "instruction_files": [str(one) for one in offered]}, as_json)


def splice(
    context: typer.Context,
    spans: Annotated[
        list[str],
        typer.Argument(metavar="ID[:A..B]...", help="Sessions, whole or by their events."),
    ],
    to: To,
    cwd: Folder = None,
    budget: Budget = "",
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Compose a new session from spans of others. It works in the last one's folder.

    Example: threadline splice 3f2a9c1e:0..12 01a2abb4:6.. --to claude
    """
    from threadline.v1.porting_pb2 import CopyRequest

    _copy(
        context,
        CopyRequest(spans=map(span_of, spans), to_agent=to.lower(), budget=budget),
        cwd,
        dry_run,
        as_json,
    )


def loom(
    context: typer.Context,
    session: options.SessionId,
    at: Annotated[
        int | None,
        typer.Option(
            min=0,
            callback=options.bounded,
            metavar="SEQ",
            help="The last event to keep. Default: all.",
        ),
    ] = None,
    grafts: Annotated[
        list[str] | None,
        typer.Option("--graft", metavar="ID[:A..B]", help="Then this span. Repeatable."),
    ] = None,
    prompt: Annotated[
        str, typer.Option(metavar="TEXT", help="Then this new prompt.", show_default=False)
    ] = "",
    generate: Annotated[
        bool,
        typer.Option(
            "--generate", help="Send it, masked, to the model in the settings, and add the reply."
        ),
    ] = False,
    to: To = "",
    cwd: Folder = None,
    budget: Budget = "",
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Fork a session at an event, and let it go on another way. It stays with its agent unless --to
    names one.

    Example: threadline loom 3f2a9c1e --at 41 --prompt "Try it without the cache"
    """
    from gateway_cli.port import copies as carrying_out
    from gateway_cli.services.connection import connect
    from threadline.v1.history_pb2 import Span
    from threadline.v1.porting_pb2 import CopyRequest

    spans = [
        Span(session_id=session, range="" if at is None else f"..{at}"),
        *map(span_of, grafts or []),
    ]
    request = CopyRequest(
        spans=spans, to_agent=to.lower(), budget=budget, prompt=prompt.strip(), first_leads=True
    )
    if generate:
        from gateway_cli.port import model_calls

        with connect(context) as connection:
            endpoint = model_calls.endpoint(connection.data)
            request.as_chat = True
            chat = carrying_out.plan_copy(connection, request, cwd).chat
        request.as_chat, request.reply = False, "" if dry_run else model_calls.reply(endpoint, chat)
    _copy(context, request, cwd, dry_run, as_json)


def prune(
    context: typer.Context,
    session: options.SessionId,
    keep_last: Annotated[
        int,
        typer.Option(
            min=0, callback=options.bounded, metavar="N", help="Keep the last N tool calls whole."
        ),
    ] = 10,
    drop_thinking: Annotated[
        bool, typer.Option("--drop-thinking", help="Leave out the reasoning too.")
    ] = False,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Make a smaller copy that its agent resumes: old tool payloads become markers. Nothing in it
    is masked.

    Example: threadline prune 3f2a9c1e --keep-last 5
    """
    from threadline.v1.porting_pb2 import CopyRequest, Pruning

    pruning = Pruning(keep_last=keep_last, drop_thinking=drop_thinking)
    _copy(context, CopyRequest(spans=[_whole(session)], pruning=pruning), None, dry_run, as_json)


def restore(
    context: typer.Context,
    session: options.SessionId,
    generation: Annotated[
        int | None,
        typer.Option(
            min=1, callback=options.bounded, metavar="N", help="From 1. Default: the latest."
        ),
    ] = None,
    dry_run: DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Put back a session that its agent deleted, with its side files and the sessions that it
    needs.

    Example: threadline restore 3f2a9c1e
    """
    from gateway_cli.port import copies as carrying_out
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        planned = carrying_out.plan_restore(connection, session, generation or 0)
        if planned.generations > 1 and not generation:
            message = (
                f"This is the last of {planned.generations} generations;"
                " --generation takes an earlier one."
            )
            planned.notices.add(kind="advice", message=message)
        report(carrying_out.carry_out(connection, planned, dry_run), as_json)


def cat(
    context: typer.Context,
    session: options.SessionId,
    call_id: Annotated[
        str, typer.Argument(metavar="CALL_ID", help="As a pruned payload's marker names it.")
    ],
    given: Annotated[
        bool, typer.Option("--input", help="Print what the tool was given, not what it returned.")
    ] = False,
    no_redact: options.NoRedact = False,
    as_json: options.Json = False,
) -> None:
    """Print a tool call's whole payload. For a pruned or ported session, it is the original's.

    Example: threadline cat 3f2a9c1e toolu_01Hq7
    """
    from gateway_cli.services.connection import connect
    from threadline.v1.search_pb2 import ReadCallRequest

    with connect(context) as connection:
        found = connection.search().ReadCall(
            ReadCallRequest(session=session, call_id=call_id, raw=no_redact)
        )
    text = (found.call if given else found.result).text
    if as_json:
        output.print_json({"text": text, **output.plain(found)})
    else:
        output.say(text.removesuffix("\n"))
    output.notices(found.notices)


def report(outcome: dict[str, Any], as_json: bool) -> None:
    from gateway_cli.system import shell_lines
    from gateway_cli.terminal.display import tilde

    if as_json:
        output.print_json(outcome)
    else:
        others = f", and {len(outcome['files']) - 1} more" * (len(outcome["files"]) > 1)
        is_present = any(notice["kind"] == "present" for notice in outcome["notices"])
        verb = "Found" if is_present else "Would write" if outcome["dry_run"] else "Wrote"
        output.note(f"{verb} {outcome['session_id']}: {tilde(outcome['path'])}{others}")
        if before := outcome["bytes_before"]:
            after = outcome["bytes_after"]
            saved = f"{1 - after / before:.0%} smaller" if after < before else "no smaller"
            output.note(f"From {size(before)} to {size(after)}: {saved}.")
    for loss in () if as_json else outcome["losses"]:
        output.note(("lost: ", "yellow"), loss)
    output.remarks(notice["message"] for notice in outcome["notices"])
    if not (as_json or outcome["dry_run"]):
        output.say(
            shell_lines.line(outcome["resume"], outcome["cwd"])
            if outcome["resume"]
            else outcome["path"]
        )


def _copy(
    context: typer.Context, request: "CopyRequest", cwd: Path | None, dry_run: bool, as_json: bool
) -> None:
    from gateway_cli.port import copies as carrying_out
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        report(
            carrying_out.carry_out(
                connection, carrying_out.plan_copy(connection, request, cwd), dry_run
            ),
            as_json,
        )


def _whole(session: str) -> "Span":
    from threadline.v1.history_pb2 import Span

    return Span(session_id=session)


def span_of(typed: str) -> "Span":
    """An id holds a colon too, and may be all digits, so a range needs its dots."""
    from threadline.v1.history_pb2 import Span

    session, _, rest = typed.rpartition(":")
    return (
        Span(session_id=session, range=rest) if session and ".." in rest else Span(session_id=typed)
    )
