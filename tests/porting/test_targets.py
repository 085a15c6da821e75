"""What holds for every agent whose files threadline writes itself.

tests/live has the real agents resume them.
"""

import pytest
from harness import prompts, texts

from continuity_service.port import writers
from continuity_service.port.conversation import Turn
from continuity_service.port.target import Draft
from porting.sessions import KEY, PROMPTS, eventful, files_of
from threadline.agents import port_targets


def needs_importer(agent):
    """Whether only the real agent's importer can write its database."""
    draft = Draft([Turn("Hello", answer="Hello")], "/work")
    return bool(writers.target(agent).write(draft).importer)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [agent for agent in port_targets() if not needs_importer(agent)])
def test_a_port_reads_back_as_a_linked_copy_that_never_matches_twice(project, machine, agent):
    source = eventful(project)
    before = files_of(machine.home)
    ported = project.json("port", source.id, "--to", agent)
    after = files_of(machine.home)
    assert before.items() < after.items() and not any(
        KEY.encode() in (after[new] or b"") for new in after.keys() - before
    )
    page = project.json("show", ported["session_id"])
    copy, events = page["session"], page["events"]
    assert (copy["parent_id"], copy["sources"][0]["session_id"], copy["prompt_count"]) == (
        source.id,
        source.id,
        0,
    )
    assert [one for one in prompts(events, inherited=True) if "compacted" not in one] == PROMPTS
    assert all(
        part in "\n".join(texts(events))
        for part in ("make test", "probe two reads 0", "Calibrated.")
    )
    assert machine.found("probe two") == machine.found(PROMPTS[1]) == [source.id]
    assert not project.json("sources", "--provider", agent)["sources"][0]["problems"]
    assert ("unverified_target" in [notice["kind"] for notice in ported["notices"]]) is not bool(
        ported["proven"]
    )
