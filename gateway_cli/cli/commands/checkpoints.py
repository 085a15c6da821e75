"""thread checkpoint"""

from pathlib import Path
from typing import Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.cli.commands.threads import Goal, Next, Summary, ThreadId, ask, show_thread, which
from gateway_cli.cli.commands.threads import app as thread_commands
from gateway_cli.terminal import output
from threadline.errors import usage

app = typer.Typer(
    help=(
        "A thread's notes at one moment.\n\n"
        'Example: threadline thread checkpoint create --label "Tests green"'
    )
)
thread_commands.add_typer(app, name="checkpoint")

CheckpointId = Annotated[
    str, typer.Argument(metavar="CHECKPOINT", help="Its id, or a unique start of it.")
]
Label = Annotated[str | None, typer.Option(metavar="TEXT", help="What to call it.")]


@app.command()
def create(
    context: typer.Context,
    thread: ThreadId = "",
    label: Label = None,
    goal: Goal = None,
    summary: Summary = None,
    following: Next = None,
    as_json: options.Json = False,
) -> None:
    """Save a thread's notes, after any changes given here, with the state of git and of its
    sessions.

    With no thread here, it makes one as `switch` does.

    Example: threadline thread checkpoint create --label "Tests green" --next "Add the cap"
    """
    from gateway_cli.git import facts as git_facts
    from threadline.v1.continuity_pb2 import CreateCheckpointRequest, UpdateThreadRequest

    if " " in thread.strip():
        raise usage(
            f"{thread!r} is not a thread's id.", "To name the checkpoint, write --label before it."
        )
    changes = UpdateThreadRequest(which=which(thread), goal=goal, summary=summary, next=following)
    request = CreateCheckpointRequest(
        update=changes, label=label or "", tree=git_facts.work_tree(str(Path.cwd()))
    )
    request.asking.extend(context.obj.asking)
    ask(context, "CreateCheckpoint", request, as_json, _show, refresh=True)


@app.command("list")
def list_(context: typer.Context, thread: ThreadId = "", as_json: options.Json = False) -> None:
    """List a thread's checkpoints, newest first.

    Example: threadline thread checkpoint list
    """
    from gateway_cli.terminal import display

    def show_rows(response: Any) -> None:
        display.table(
            [
                [(one.id, "cyan"), (display.when(one.created_at), "dim"), (one.label, "")]
                for one in response.checkpoints
            ]
        )
        if not response.checkpoints:
            output.note("No checkpoints.")

    ask(context, "ListCheckpoints", which(thread), as_json, show_rows)


@app.command()
def show(context: typer.Context, checkpoint: CheckpointId, as_json: options.Json = False) -> None:
    """Show a checkpoint.

    Example: threadline thread checkpoint show 9d04
    """
    from threadline.v1.continuity_pb2 import CheckpointRequest

    ask(context, "GetCheckpoint", CheckpointRequest(checkpoint=checkpoint), as_json, _show)


@app.command()
def update(
    context: typer.Context,
    checkpoint: CheckpointId,
    label: Label = None,
    goal: Goal = None,
    summary: Summary = None,
    following: Next = None,
    as_json: options.Json = False,
) -> None:
    """Change a checkpoint's label or notes.

    Example: threadline thread checkpoint update 9d04 --label "Before the rewrite"
    """
    from threadline.v1.continuity_pb2 import UpdateCheckpointRequest

    request = UpdateCheckpointRequest(
        checkpoint=checkpoint, label=label, goal=goal, summary=summary, next=following
    )
    ask(context, "UpdateCheckpoint", request, as_json, _show)


@app.command()
def export(
    context: typer.Context,
    checkpoint: CheckpointId,
    out: options.OutOrStdout = None,
    as_json: options.Json = False,
) -> None:
    """Write a checkpoint as Markdown, or as JSON.

    Example: threadline thread checkpoint export 9d04 --out checkpoint.md
    """
    import sys

    from gateway_cli.cli.commands.export import destination
    from gateway_cli.exports import session_exports
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import thread_display
    from threadline.v1.continuity_pb2 import CheckpointRequest

    with connect(context) as connection:
        response = connection.continuity().GetCheckpoint(CheckpointRequest(checkpoint=checkpoint))
    found = response.checkpoint
    with destination(out, sys.stdout.buffer) as stream:
        if as_json or (out and out.suffix == ".json"):
            stream.write(output.dump(output.plain(response)) + b"\n")
        else:
            lines = "".join(
                f"- {session_exports.escaped(line)}\n"
                for line in thread_display.checkpoint_lines(found)
            )
            stream.write(
                f"# {session_exports.escaped(found.label or found.notes.title or found.id)}\n\n"
                f"{lines}".encode()
            )
    if out and as_json:
        output.print_message(response)
    elif out:
        output.note(f"Wrote {out}")


@app.command()
def restore(
    context: typer.Context, checkpoint: CheckpointId, as_json: options.Json = False
) -> None:
    """Put back the thread's notes as they were. The work tree is never touched.

    Example: threadline thread checkpoint restore 9d04
    """
    from threadline.v1.continuity_pb2 import CheckpointRequest

    ask(
        context, "RestoreCheckpoint", CheckpointRequest(checkpoint=checkpoint), as_json, show_thread
    )


def _show(response: Any) -> None:
    from gateway_cli.terminal import thread_display

    if response.checkpoint.label:
        output.say((response.checkpoint.label, "bold"))
    thread_display.paragraphs(thread_display.checkpoint_lines(response.checkpoint))
