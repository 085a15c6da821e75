from datetime import UTC, datetime, timedelta

import pytest
from agents import ClaudeSession

from search_service.query.related import dates

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("words", "inside", "outside"),
    [
        ("yesterday", 1, 5),
        ("Last week", 8, 30),
        ("about three weeks ago", 21, 3),
        ("2 months ago", 60, 10),
        ("in November", 125, 30),
        ("on Monday", 2, 9),
        ("两周前", 14, 2),
        ("1月", 60, 5),
    ],
)
def test_a_named_time_is_taken_out_of_the_question(words, inside, outside):
    rest, period = dates.split(f"the leak {words}?", NOW)
    held = [period.start <= NOW - timedelta(days=days) <= period.end for days in (inside, outside)]
    assert (rest.split(), held) == (["the", "leak", "?"], [True, False])


@pytest.mark.parametrize(
    "text", ["it may fail", "in may2 field", "todays_total is wrong", "on 2026-13-45"]
)
def test_what_only_looks_like_a_time_stays(text):
    assert dates.split(text, NOW) == (text, None)


def test_a_question_finds_the_session_that_holds_its_words_across_turns(machine):
    spread = (
        ClaudeSession(machine.home)
        .turn("The valves stick.")
        .turn("Only after a frost.")
        .turn("Grease fixed them.")
        .save()
    )
    ClaudeSession(machine.home).turn("Label each valve, valve by valve, in the frost shed.").save()
    machine.scan()
    first, _ = machine.hits("Why were the valves sticking in frosts, and what fixed it?")
    assert (first["session_id"], first["match"]) == (spread.id, "related")


def test_a_named_time_moves_a_session_up_and_hides_none(machine):
    sessions = {
        days: ClaudeSession(machine.home, start=datetime.now(UTC) - timedelta(days=days))
        .turn("The pump leaked.")
        .save()
        for days in (1, 21)
    }
    machine.scan()
    assert machine.found("which pump was leaking three weeks ago?") == [
        sessions[21].id,
        sessions[1].id,
    ]
    assert machine.found("which pump was leaking yesterday?") == [sessions[1].id, sessions[21].id]


def test_a_named_time_does_not_move_up_a_session_that_only_spans_it(machine):
    now = datetime.now(UTC)
    then = (
        ClaudeSession(machine.home, start=now - timedelta(days=21))
        .turn("The pump leaked.")
        .turn("Go on.")
        .save()
    )
    around = ClaudeSession(machine.home, start=now - timedelta(days=60)).turn("The pump leaked.")
    around.now = now - timedelta(days=1)
    around.turn("Go on.").save()
    machine.scan()
    assert machine.found("which pump was leaking three weeks ago?") == [then.id, around.id]


def test_related_hits_page_past_one_ranking(machine):
    ids = {
        ClaudeSession(machine.home).turn(f"The pump leaked, case {number}.").save().id
        for number in range(70)
    }
    machine.scan()
    first = machine.json("search", "why are pumps leaking", "--limit", 65)
    rest = machine.json("search", "why are pumps leaking", "--cursor", first["next_cursor"])
    found = [hit["session_id"] for hit in first["hits"] + rest["hits"]]
    assert len(found) == 70 and set(found) == ids
