"""Scans, searches and hands off a made-up history, in an archive of its own."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from gateway_cli.operations import demo_history, handover
from gateway_cli.replies.plain_json import Json, plain
from gateway_cli.services import daemons
from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import connect
from threadline.config.data_dir import DataDir
from threadline.errors import usage
from threadline.v1.continuity_pb2 import INTENT_HANDOFF, ChooseRequest, Plan
from threadline.v1.ingest_pb2 import ScanRequest, ScanResult
from threadline.v1.search_pb2 import SearchRequest, SearchResponse


class Demo(NamedTuple):
    folder: Path
    data: DataDir
    command: str
    scanned: ScanResult
    query: str
    found: SearchResponse
    stopped: str
    """The session that is handed off."""
    handoff: Plan

    def as_json(self) -> Json:
        return {
            "dir": str(self.folder),
            "data_dir": str(self.data.path),
            "scan": plain(self.scanned),
            "handoff": plain(self.handoff),
            "query": self.query,
            **plain(self.found),
        }


def run_demo(caller: Caller, folder: Path | None) -> Demo:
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
        f"default_roots = false\nlocal_only = true\nidle_seconds = 60\n\n[roots]\n{roots}", "utf-8"
    )
    try:
        with connect(caller._replace(home=str(data.path))) as connection:
            scanned = caller.follow(connection.ingest().Scan(ScanRequest()))
            found = connection.search().Search(SearchRequest(query=demo_history.QUERY))
            stopped = next(hit.short_id for hit in found.hits if hit.provider == "claude")
            request = ChooseRequest(intent=INTENT_HANDOFF, sessions=[stopped], to_agent="codex")
            handoff = handover.plan(connection, request, handover.Wish(budget="compact"))
    finally:
        daemons.stop_all(data)
    return Demo(
        folder, data, connection.command, scanned, demo_history.QUERY, found, stopped, handoff
    )
