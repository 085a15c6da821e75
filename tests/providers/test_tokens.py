"""Every request counts once, and what its cost will need is kept."""

import copy

import msgspec
import pytest
from agents import ClaudeSession, CodexSession
from agents.claude import USAGE

from ingest_worker.provider_kit.batch import Facts, Quota


def spent(machine):
    machine.scan()
    tokens = machine.json("stats")["totals"]["tokens"]
    return tokens["input"], tokens["output"]


def facts_of(machine):
    [(stored,)] = machine.sql("SELECT facts FROM sessions")
    return msgspec.msgpack.decode(stored, type=Facts)


def test_an_advisor_counts_under_its_own_model(machine):
    steps = [
        {"type": "message", "input_tokens": 10, "output_tokens": 7},
        {
            "type": "advisor_message",
            "model": "claude-sage",
            "input_tokens": 500,
            "output_tokens": 40,
        },
    ]
    ClaudeSession(machine.home).prompt("Review.").say(
        "Sound.", usage=USAGE | {"iterations": steps}
    ).save()
    assert spent(machine) == (510, 47)
    models = {
        one["name"]: one["totals"]["tokens"]["input"] for one in machine.json("stats")["models"]
    }
    assert models == {"claude-test": 10, "claude-sage": 500}


def test_a_gateway_that_repeats_one_id_and_writes_counts_as_strings(machine):
    session = ClaudeSession(machine.home)
    for sent in ("100", "100", "300"):
        session.prompt("Go on.")
        for output in ("1", "5"):
            session.say(
                "Part.", message_id="relay", usage={"input_tokens": sent, "output_tokens": output}
            )
    session.save()
    assert spent(machine) == (500, 15)


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_side_questions_copy_of_its_parent_counts_once(machine, parent_first):
    parent = ClaudeSession(machine.home).turn("Tune the quokka cache.")
    aside = parent.subagent(None)
    aside.path = aside.path.with_name("agent-aside_question-ab12.jsonl")
    aside.records, aside.tip = (
        [copy.deepcopy(one) | aside.common for one in parent.records],
        parent.tip,
    )
    aside.turn("What is an LRU?")
    for session in (parent, aside) if parent_first else (aside, parent):
        session.save().collect(machine)
    assert spent(machine) == (20, 14)
    assert machine.found("quokka") == [parent.id]


@pytest.mark.parametrize(
    ("name", "figures"), [("total", [100, 300, 300, 600]), ("last", [100, 200, 200, 300])]
)
def test_codex_with_only_one_of_its_two_figures(machine, name, figures):
    session = CodexSession(machine.home).prompt("Count.")
    for figure in figures:
        session.event("token_count", info={f"{name}_token_usage": {"input_tokens": figure}})
    session.save()
    assert spent(machine) == (600, 0)


def test_claudes_hour_long_cache_writes_and_its_own_cost_are_kept(machine):
    written = {"ephemeral_5m_input_tokens": 10, "ephemeral_1h_input_tokens": 90}
    usage = USAGE | {"cache_creation_input_tokens": 100, "cache_creation": written}
    session = ClaudeSession(machine.home).prompt("Go.").say("Gone.", usage=usage, costUSD=0.25)
    session.note("cost-state", totalCostUSD=0.5).save().collect(machine)
    assert machine.sql("SELECT cache_write, hour_cache_write, usd FROM usage") == [(100, 90, 0.25)]
    assert facts_of(machine).usd == 0.5


def test_codexs_latest_quota_is_kept(machine):
    session = CodexSession(machine.home).prompt("Go.")
    for used in (10, 35.5):
        window = {"used_percent": used, "window_minutes": 300, "resets_at": 1_800_000_000}
        session.event(
            "token_count", info=None, rate_limits={"primary": window, "plan_type": "plus"}
        )
    seen_at = int(session.now.timestamp() * 1000)
    session.event("token_count", info=None, rate_limits={"primary": None}).save().collect(machine)
    assert facts_of(machine).quotas == [
        Quota("codex", 300, 35.5, 1_800_000_000_000, seen_at, "plus")
    ]


def test_a_gateway_that_revises_its_counts_as_a_reply_ends(machine):
    session = ClaudeSession(machine.home).prompt("Go on.")
    session.say("Part.", message_id="relay", usage={"input_tokens": 1000, "output_tokens": 1})
    final = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}
    session.say("Rest.", message_id="relay", usage=final).save()
    assert spent(machine)[:2] == (100, 50)
