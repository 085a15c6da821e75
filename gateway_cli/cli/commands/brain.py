"""threadline brain"""

import sys
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import count

app = typer.Typer(
    help=(
        "A repository's working memory: its decisions, goal and plan.\n\n"
        "Example: threadline brain show"
    )
)


@app.command()
def init(context: typer.Context, where: options.Where = ".", as_json: options.Json = False) -> None:
    """Move the brain into the repository's .threadline/, which git ignores, and accept any that is
    there.

    Example: threadline brain init
    """
    from gateway_cli.operations.brain_edits import init_brain

    with connected(context) as connection:
        reply = init_brain(connection, where)
    output.answer(reply, as_json, lambda _: output.say(f"The brain is in {reply.path}"))


@app.command()
def update(
    context: typer.Context, where: options.Where = ".", as_json: options.Json = False
) -> None:
    """Bring the brain up to date with the sessions. Edits made in its file stay.

    Example: threadline brain update
    """
    from gateway_cli.operations.brain_edits import update_brain

    with connected(context) as connection:
        reply = update_brain(connection, where)
    sessions = count(len(reply.response.session_ids), "session")
    output.answer(reply, as_json, lambda _: output.say(f"Took in {sessions}."))


@app.command()
def show(context: typer.Context, where: options.Where = ".", as_json: options.Json = False) -> None:
    """Print the brain.

    Example: threadline brain show
    """
    from gateway_cli.operations.brain_edits import read_brain
    from gateway_cli.terminal.brain import print_brain

    with connected(context) as connection:
        reply = read_brain(connection, where)
    output.answer(reply, as_json, print_brain)


@app.command("next")
def next_(
    context: typer.Context, where: options.Where = ".", as_json: options.Json = False
) -> None:
    """Say what comes next: the plan, the open questions and the risks.

    Example: threadline brain next
    """
    from gateway_cli.operations.brain_edits import next_steps
    from gateway_cli.terminal.brain import print_next_steps

    with connected(context) as connection:
        reply = next_steps(connection, where)
    output.answer(reply, as_json, print_next_steps)


@app.command()
def decide(
    context: typer.Context,
    decision: Annotated[str, typer.Argument(metavar="TEXT", help="What was decided.")],
    why: Annotated[
        str,
        typer.Option(
            "--why", "--rationale", metavar="TEXT", help="The reason.", show_default=False
        ),
    ] = "",
    implications: Annotated[
        list[str] | None,
        typer.Option("--implication", metavar="TEXT", help="What follows from it. Repeatable."),
    ] = None,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Record a decision.

    Example: threadline brain decide "Keep SQLite" --why "One file to back up"
    """
    from gateway_cli.operations.brain_edits import record_decision

    with connected(context) as connection:
        reply = record_decision(connection, where, decision, why, implications)
    output.answer(reply, as_json, lambda _: output.say("Recorded."))


@app.command()
def why(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(metavar="KEYWORD", help="Words that the decision or its reason holds."),
    ],
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Find decisions and their reasons, newest first.

    Example: threadline brain why sqlite
    """
    from gateway_cli.operations.brain_edits import find_decisions
    from gateway_cli.terminal.brain import print_decisions

    with connected(context) as connection:
        reply = find_decisions(connection, where, " ".join(words))
    output.answer(reply, as_json, print_decisions)


@app.command("set")
def set_(
    context: typer.Context,
    field: Annotated[
        str,
        typer.Argument(
            metavar="FIELD", help="Such as working_set.risks, or its end: goal, plan, risks."
        ),
    ],
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="VALUE...", help="One for each entry. None empties it."),
    ] = None,
    append: Annotated[bool, typer.Option("--add", help="Keep what is there.")] = False,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Set one of the brain's fields.

    Example: threadline brain set plan "Cap the delay" "Write the migration"
    """
    from gateway_cli.operations.brain_edits import set_brain_field

    with connected(context) as connection:
        reply = set_brain_field(connection, where, field, values, append)
    output.answer(reply, as_json, lambda _: output.say("Set."))


@app.command()
def reset(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    where: options.Where = ".",
    as_json: options.Json = False,
) -> None:
    """Empty the brain. A copy is kept beside it.

    Example: threadline brain reset --yes
    """
    from gateway_cli.operations.brain_edits import reset_brain

    if not (yes or sys.stdin.isatty()):
        raise usage("Emptying the brain needs a confirmation.", "Add --yes.")
    if not (yes or typer.confirm("Empty the brain?", err=True)):
        raise typer.Exit(1)
    with connected(context) as connection:
        reply = reset_brain(connection, where)
    output.answer(reply, as_json, lambda _: output.say("The brain is empty."))
