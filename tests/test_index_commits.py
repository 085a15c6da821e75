"""What a watched session's small appends do to the index."""

import json

import pytest
from agents import ClaudeSession


def segments(machine):
    [meta] = (machine.data / "index").glob("*/meta.json")
    return {one["segment_id"] for one in json.loads(meta.read_bytes())["segments"]}


@pytest.mark.slow
def test_appends_share_a_segment_and_leave_the_others_alone(services):
    bulk = ClaudeSession(services.home).turn("List the rootstocks.", "quince " * 10_000).save()
    services.scan()
    first = segments(services)
    session, brief = ClaudeSession(services.home), ClaudeSession(services.home)
    brief.turn("Graft the medlar.").save()
    words = [f"quokka{number}x" for number in range(10)]
    for word in words:
        session.turn(f"Feed {word}.").save()
        services.scan()
        if word == words[4]:
            services.run("forget", brief.id, "--yes")
    assert first < segments(services) and len(segments(services) - first) == 1
    assert [services.found(word, "--exact") for word in words] == [[session.id]] * len(words)
    assert (services.found("medlar"), services.found("rootstocks")) == ([], [bulk.id])
    check = services.json("db", "check")
    assert check["ok"] and not check["notices"]
