"""brain"""

import sys
from typing import Annotated, Any

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output
from threadline.errors import usage
from threadline.text import count, one_line, well_formed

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
    reply = _edit(context, "init", where)
    _print(reply, as_json, f"The brain is in {reply['path']}")


@app.command()
def update(
    context: typer.Context, where: options.Where = ".", as_json: options.Json = False
) -> None:
    """Bring the brain up to date with the sessions. Edits made in its file stay.

    Example: threadline brain update
    """
    reply = _edit(context, "update", where)
    _print(reply, as_json, f"Took in {count(len(reply['session_ids']), 'session')}.", "session_ids")


@app.command()
def show(context: typer.Context, where: options.Where = ".", as_json: options.Json = False) -> None:
    """Print the brain.

    Example: threadline brain show
    """
    reply = _edit(context, "show", where)
    _print(reply, as_json, reply["markdown"].replace("&lt;", "<").rstrip())


@app.command("next")
def next_(
    context: typer.Context, where: options.Where = ".", as_json: options.Json = False
) -> None:
    """Say what comes next: the plan, the open questions and the risks.

    Example: threadline brain next
    """
    reply = _edit(context, "show", where)
    working = reply["brain"]["working_set"]
    reply |= {"next": next(iter(working["current_plan"]), None), "working_set": working}
    labels = {"current_plan": "To do", "open_questions": "Question", "risks": "Risk"}
    lines = [
        f"{label}: {one_line(item)}" for name, label in labels.items() for item in working[name]
    ]
    lines = lines or ["Nothing is planned."]
    if goal := one_line(working["current_goal"]):
        lines.insert(0, f"Recent request: {goal}" if reply["goal_is_derived"] else f"Goal: {goal}")
    _print(reply, as_json, "\n".join(lines), "next", "working_set")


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
    given = {"decision": decision, "rationale": why, "implications": implications}
    _print(_edit(context, "decide", where, decision=given), as_json, "Recorded.")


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
    reply = _edit(context, "why", where, keyword=" ".join(words))
    lines = []
    for one in reply["decisions"]:
        details = [
            ("why", one["rationale"]),
            *(("so", text) for text in one["implications"]),
            ("from", one["source"]),
        ]
        lines += [
            one_line(f"{one['when'][:10]} {one['decision']}"),
            *(f"  {name}: {one_line(text)}" for name, text in details if text),
        ]
    _print(
        reply,
        as_json,
        "\n".join(lines) or "No decision mentions that. `threadline search` looks in the sessions.",
        "decisions",
    )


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
    _print(_edit(context, "set", where, field=field, values=values, append=append), as_json, "Set.")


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
    if not (yes or sys.stdin.isatty()):
        raise usage("Emptying the brain needs a confirmation.", "Add --yes.")
    if not (yes or typer.confirm("Empty the brain?", err=True)):
        raise typer.Exit(1)
    _print(_edit(context, "reset", where), as_json, "The brain is empty.")


def _edit(context: typer.Context, operation: str, where: str, **fields: Any) -> dict[str, Any]:
    from gateway_cli.brain.brains import Brain
    from gateway_cli.git import facts as git_facts
    from gateway_cli.services.connection import connect
    from threadline.v1.continuity_pb2 import EditBrainRequest, Operation

    place = git_facts.existing_place(where)
    request = EditBrainRequest(
        operation=Operation.Value(f"OPERATION_{operation.upper()}"), **fields
    )
    with connect(context) as connection:
        folder, response = Brain(connection, place, where).edit(request)
    output.notices(response.notices)
    return {**output.plain(response), "path": well_formed(str(folder / "brain.json"))}


def _print(reply: dict[str, Any], as_json: bool, text: str, *keys: str) -> None:
    if as_json:
        output.print_json({name: reply[name] for name in (*keys, "path", "brain", "notices")})
    else:
        output.say(text)
