"""Whatever a session holds, each written history obeys the rules of every vendor's API."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from continuity_service.port import context_fit, writers
from continuity_service.port.conversation import NO_ANSWER
from continuity_service.port.preparation import Preparer
from continuity_service.port.target import Draft
from porting import histories
from threadline.agents import port_targets
from threadline.tokens import estimate
from threadline.v1 import history_pb2 as pb

TEXTS = st.sampled_from(
    ["", " \n", "/clear", "梨 🍐 \u2028", 'say "hi"\\', "water the pears", "x y " * 3000]
)
INPUTS = st.sampled_from(
    [None, {}, {"path": "a.py", "nested": [1, {"b": None}]}, "a script", [1, 2], 7]
)
TOOLS = st.builds(
    pb.Tool,
    name=st.sampled_from(["", "Bash", "mcp.server/tool", "9lives", "工具", "n" * 200]),
    call_id=st.sampled_from(["", "a", "b", "call_1", "functions.Bash:0", "i" * 90]),
    input_json=INPUTS.map(lambda value: "" if value is None else json.dumps(value)),
    command=st.sampled_from(["", "make test"]),
    exit_code=st.sampled_from([None, 0, 3]),
    is_error=st.booleans(),
)
EVENTS = st.builds(
    pb.Event,
    kind=st.sampled_from([*pb.Kind.values()[1:], pb.KIND_TOOL_CALL, pb.KIND_TOOL_RESULT]),
    origin=st.sampled_from([pb.ORIGIN_HUMAN, pb.ORIGIN_AGENT, pb.ORIGIN_AGENT, pb.ORIGIN_INJECTED]),
    abandoned=st.sampled_from([False, False, False, True]),
    text=TEXTS,
    tool=TOOLS,
)


@pytest.mark.slow
@pytest.mark.parametrize("agent", port_targets())
@settings(max_examples=20)
@given(st.lists(EVENTS, min_size=4, max_size=14), st.sampled_from([500, 2000, 100_000]))
def test_a_written_history_is_one_that_the_vendors_accept(agent, events, budget):
    target = writers.target(agent)
    preparer = Preparer(target.shell)
    preparer.add(
        "claude:source",
        [*events, pb.Event(kind=pb.KIND_USER, origin=pb.ORIGIN_HUMAN, text="last words")],
    )
    turns = preparer.turns()
    turns[-1].answer = NO_ANSWER
    context_fit.fit(turns, budget, [])
    blocks = histories.sent(
        agent, target.write(Draft(turns, "/work/pear orchard", "Pears", "main"))
    )

    assert (blocks[0].kind, blocks[-1].kind) == ("prompt", "text") and blocks[
        -2
    ].text == "last words"
    for block, following in zip(blocks, blocks[1:], strict=False):  # noqa: RUF007
        assert block.kind != "reasoning" and (block.kind == "call" or block.text.strip())
        assert (block.kind == "call") == (following.kind == "result")
        assert following.kind != "prompt" or block.kind == "text"
        if block.kind == "call":
            assert (
                re.fullmatch(r"[\w-]{1,40}", block.call_id, re.ASCII)
                and following.call_id == block.call_id
            )
            assert re.fullmatch(r"[A-Za-z][\w-]{0,63}", block.name, re.ASCII) and isinstance(
                block.arguments, dict
            )
    ids = [block.call_id for block in blocks if block.kind == "call"]
    assert len(ids) == len(set(ids)) == target.has_calls * sum(len(turn.calls) for turn in turns)
    assert (
        sum(
            estimate(block.text + json.dumps(block.arguments, ensure_ascii=False))
            for block in blocks
        )
        <= budget
    )
