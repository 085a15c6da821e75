"""What the real agents send their model of an MCP reply. The replies' sizes are set by it."""

import json
from contextlib import closing

import pytest
from agents import ClaudeSession

from live.desk import Desk
from live.story import CLAUDE, CODEX, name_of


def last_result(driver, request):
    """All the text that the model gets for its last call."""
    if driver is CODEX:
        output = [item["output"] for item in request.body["input"] if "output" in item][-1]
    else:
        blocks = [
            block
            for message in request.body["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
        ]
        output = [block["content"] for block in blocks if block["type"] == "tool_result"][-1]
    if isinstance(output, str):
        return output
    return "".join(part["text"] for part in output)


@pytest.mark.parametrize("driver", [CLAUDE, CODEX], ids=name_of)
def test_the_model_gets_each_reply_once_and_within_its_size(driver, tmp_path):
    with closing(Desk(tmp_path, [driver])) as desk:
        desk.integrate(driver)
        filler = '梨園の "灌漑" を直す。\n' * 40
        for number in range(25):
            session = ClaudeSession(desk.home)
            for _ in range(12):
                session.turn(f"{filler} medlar {number} {filler}", filler)
            session.save()
        desk.scan()
        *waiting, search = driver.mcp("search", {"query": "medlar"})
        listing = driver.mcp("list", {})[-1]
        show = driver.mcp("show", {"session": session.id})[-1]
        turn = desk.ask(driver, "Look it up", *waiting, search, listing, show)
    results = [last_result(driver, request) for request in turn.requests[-3:]]
    for result, most in zip(results, (6000, 6000, 8000), strict=True):
        assert most * 0.7 < len(result.encode()) <= most
        assert result.count("next_cursor as `cursor`") == 1
    assert results[0].count("session_id") == 10
    assert results[1].count("prompt_count") == 20
    if driver is CODEX:
        # It passes on the whole result, so structured content would be a second copy.
        assert json.loads(results[0].partition("Output:\n")[2]).keys() == {"content", "isError"}
    else:
        assert results[0].startswith('{"hits":')
