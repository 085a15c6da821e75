"""threadline serve"""

from typing import Annotated

import typer

from gateway_cli.cli import options
from threadline.config.data_dir import DataDir
from threadline.errors import usage


def serve(
    context: typer.Context,
    service: Annotated[
        options.Service,
        typer.Argument(metavar="SERVICE", help="ingest, search, continuity or parser."),
    ],
    listen: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="HOST:PORT or unix:PATH. Default: a private socket."),
    ] = None,
    tls_cert: Annotated[
        str,
        typer.Option(
            metavar="PATH", envvar="THREADLINE_TLS_CERT", help="A certificate chain, in PEM."
        ),
    ] = "",
    tls_key: Annotated[
        str, typer.Option(metavar="PATH", envvar="THREADLINE_TLS_KEY", help="Its private key.")
    ] = "",
    on_demand: Annotated[bool, typer.Option("--on-demand", hidden=True)] = False,
    at_login: Annotated[bool, typer.Option("--at-login", hidden=True)] = False,
    variables: Annotated[list[str] | None, typer.Option("--variable", hidden=True)] = None,
) -> None:
    """Run one service in the foreground.

    Callers at a port must send THREADLINE_TOKEN, or THREADLINE_READ_TOKEN to only read. With
    neither set, the token is in run/token in the data directory. Off loopback, TLS is required. A
    parser takes a share of this machine's worker's reads.

    Example: threadline serve search --listen 127.0.0.1:7412
    """
    from gateway_cli.services import composition

    if at_login and service is options.Service.ingest:
        from gateway_cli.services.login import login_worker

        login_worker.serve(DataDir.locate(context.obj.home), variables or [])
        return

    data = DataDir.locate(context.obj.home)
    if service is not options.Service.parser:
        composition.serve(data, service.value, listen, on_demand, (tls_cert, tls_key))
    elif listen:
        raise usage("A parser takes jobs from a queue, and listens nowhere.", "Leave out --listen.")
    else:
        composition.serve_parser(data)
