"""demo"""

import json
from pathlib import Path
from typing import Annotated

import typer

from gateway_cli.cli import options
from gateway_cli.services.caller import Caller
from gateway_cli.terminal import output
from threadline.config.data_dir import DataDir
from threadline.errors import usage


def demo(
    context: typer.Context,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--dir", metavar="DIR", help="A new or empty folder. Default: a temporary one."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Try threadline on a small made-up history. Your own archive is not touched.

    Example: threadline demo
    """
    import tempfile

    from gateway_cli.cli.commands.collect import print_scan
    from gateway_cli.operations import demo_history, handover
    from gateway_cli.services import daemons
    from gateway_cli.services.connection import connect
    from gateway_cli.terminal import display
    from gateway_cli.terminal.progress import follow
    from threadline.v1.continuity_pb2 import INTENT_HANDOFF, ChooseRequest
    from threadline.v1.ingest_pb2 import ScanRequest
    from threadline.v1.search_pb2 import SearchRequest

    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise usage(
            f"{folder} is not an empty folder.", "Give --dir a new folder, or leave it out."
        )
    folder = (folder or Path(tempfile.mkdtemp(prefix="threadline-demo-"))).resolve()
    demo_history.write(folder)
    data = DataDir(folder / "archive")
    data.create()
    roots = "".join(
        f"{name} = [{json.dumps(str(folder / f'.{name}'), ensure_ascii=False)}]\n"
        for name in ("claude", "codex")
    )
    data.settings.write_text(
        f"default_roots = false\nidle_seconds = 60\n\n[roots]\n{roots}", "utf-8"
    )
    try:
        with connect(Caller(str(data.path), context.obj.no_daemon)) as connection:
            scanned = follow(connection.ingest().Scan(ScanRequest()))
            found = connection.search().Search(SearchRequest(query=demo_history.QUERY))
            stopped = next(hit.short_id for hit in found.hits if hit.provider == "claude")
            request = ChooseRequest(intent=INTENT_HANDOFF, sessions=[stopped], to_agent="codex")
            handoff = handover.plan(connection, request, handover.Wish(budget="compact"))
    finally:
        daemons.stop_all(data)
    if as_json:
        results = {
            "scan": output.plain(scanned),
            "handoff": output.plain(handoff),
            "query": demo_history.QUERY,
            **output.plain(found),
        }
        output.print_json({"dir": str(folder), "data_dir": str(data.path), **results})
        return
    output.say(f"A made-up Claude Code and Codex history is in {folder}\n")
    output.say(("$ threadline scan", "green"))
    print_scan(scanned)
    output.say((f'\n$ threadline search "{demo_history.QUERY}"', "green"))
    display.hits(found.hits, connection.command)
    output.say((f"\n$ threadline handoff {stopped} --to codex", "green"))
    output.say(handoff.text.rstrip())
    output.say(
        f"\nLook around with `{connection.command} list`, or run `threadline scan` for"
        " your own history."
    )
