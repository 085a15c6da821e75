"""threadline semantic"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.cli.connections import connected
from gateway_cli.terminal import output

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
    from gateway_cli.operations.semantic_search import enable_semantic

    def announce(name: str) -> None:
        output.note(f"Downloading {name} from Hugging Face")

    with connected(context) as connection:
        enable_semantic(connection, model, background, announce)
    status(context, as_json)


@app.command()
def disable(context: typer.Context, as_json: options.Json = False) -> None:
    """Turn it off, and delete the vectors and the downloaded models.

    Example: threadline semantic disable
    """
    from gateway_cli.operations.semantic_search import disable_semantic

    with connected(context) as connection:
        disable_semantic(connection)
    status(context, as_json)


@app.command()
def status(context: typer.Context, as_json: options.Json = False) -> None:
    """Say whether it is on, and how far the vectors have got.

    Example: threadline semantic status
    """
    from gateway_cli.operations.semantic_search import semantic_status
    from gateway_cli.terminal.maintenance import print_semantic_status

    with connected(context) as connection:
        reply = semantic_status(connection)
    output.answer(reply, as_json, print_semantic_status)
