"""semantic"""

from typing import TYPE_CHECKING, Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.terminal import output

if TYPE_CHECKING:
    from gateway_cli.services.connection import Connection

app = typer.Typer(
    help="Search by meaning, with a model on this machine.\n\nExample: threadline semantic enable"
)


@app.command()
def enable(
    context: typer.Context,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="An ONNX model on Hugging Face, or a folder.", show_default=False
        ),
    ] = "",
    background: Annotated[
        bool, typer.Option("--background", help="Return at once; the worker goes on.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Download the model, and make vectors of the prompts, answers and summaries. Searches then use
    them too.

    The default is Xenova/all-MiniLM-L6-v2: 23 MB, for English.

    Example: threadline semantic enable
    """
    from gateway_cli.config import embedding_models
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        connection.require_local("Semantic search is turned on")
        embedding_models.choose(connection.data, embedding_models.fetched(connection.data, model))
        _level(connection, wait=not (background and connection.has_worker()))
    status(context, as_json)


@app.command()
def disable(context: typer.Context, as_json: options.Json = False) -> None:
    """Turn it off, and delete the vectors and the downloaded models.

    Example: threadline semantic disable
    """
    import shutil

    from gateway_cli.config import embedding_models
    from gateway_cli.services.connection import connect

    with connect(context) as connection:
        connection.require_local("Semantic search is turned off")
        embedding_models.choose(connection.data, "")
        _level(connection, wait=True)
        shutil.rmtree(connection.data.models, ignore_errors=True)
    status(context, as_json)


@app.command()
def status(context: typer.Context, as_json: options.Json = False) -> None:
    """Say whether it is on, and how far the vectors have got.

    Example: threadline semantic status
    """
    from gateway_cli.services.connection import connect
    from threadline.v1.search_pb2 import SemanticStatusRequest

    with connect(context) as connection:
        state = connection.search().SemanticStatus(SemanticStatusRequest())
    if as_json:
        output.print_message(state)
    elif state.enabled:
        output.say(
            f"On, with {state.model}. It covers"
            f" {100 * state.done // state.total if state.total else 100}% of the"
            f" archive."
        )
        if state.done < state.total:
            output.note(
                "`threadline semantic enable` waits for the rest, and downloads the model if"
                " it is missing."
            )
    else:
        output.say("Off. `threadline semantic enable` turns it on.")
    output.notices(state.notices)


def _level(connection: "Connection", wait: bool) -> None:
    from gateway_cli.terminal.progress import follow
    from threadline.v1.ingest_pb2 import MAINTENANCE_EMBED, MaintainRequest

    connection.refresh(patience=None if wait else 0)
    follow(
        connection.ingest().Maintain(
            MaintainRequest(operation=MAINTENANCE_EMBED, background=not wait)
        )
    )
