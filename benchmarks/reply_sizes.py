"""Measures MCP's replies on a scanned home: python -m benchmarks.reply_sizes HOME [PROGRAM]

The first six words of each title are searched for and packed, and each session is shown and handed
off. The handoffs are written into that home, so give a throwaway one.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import anyio
from mcp import Client, StdioServerParameters

from threadline.tokens import estimate


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


async def _measure(server: StdioServerParameters) -> None:
    sent: dict[str, list[tuple[str, str]]] = defaultdict(list)
    async with Client(server) as client:

        async def call(name: str, **arguments: Any) -> Any:
            result = await client.call_tool(name, arguments)
            whole = result.model_dump(by_alias=True, exclude_none=True)
            texts = [part["text"] for part in whole["content"]]
            if not result.is_error:
                # What each agent passes on is checked in tests/live/test_mcp_replies.py.
                to_claude = texts[0] if result.structured_content else "\n".join(texts)
                keys = ("content", "structuredContent", "isError")
                to_codex = _compact({key: whole[key] for key in keys if key in whole})
                sent[name].append((to_claude, to_codex))
            return json.loads(texts[0])

        page = await call("list")
        sessions = page["sessions"]
        while page.get("next_cursor"):
            page = await call("list", cursor=page["next_cursor"])
            sessions += page["sessions"]
        for session in sessions:
            words = " ".join(session.get("title", "").split()[:6])
            await call("search", query=words)
            await call("show", session=session["id"])
            await call("pack", task=words, budget="2k")
            await call("handoff", session=session["id"], to="codex", budget="2k")
    print("tool, calls, then the median and most of: bytes to Claude Code, to Codex, its tokens")
    for name, replies in sent.items():
        columns = (
            [len(to_claude.encode()) for to_claude, _ in replies],
            [len(to_codex.encode()) for _, to_codex in replies],
            [estimate(to_codex) for _, to_codex in replies],
        )
        print(name, len(replies), *(f"{median(one):,.0f}/{max(one):,}" for one in columns))


def main(home: str, program: str = str(Path(sys.executable).with_name("threadline"))) -> None:
    env = {"HOME": home, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    try:
        anyio.run(_measure, StdioServerParameters(command=program, args=["mcp"], env=env, cwd=home))
    finally:
        subprocess.run([program, "services", "stop"], env=env, check=True, capture_output=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
