"""Search by meaning. Only `make test-semantic` runs what needs the model, which it downloads."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from agents import ClaudeSession
from faults.damage import flip_in_body
from harness import Machine, eventually

NETWORK = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("HF_", "SSL_", "HTTP", "NO_PROXY"))
}
PARAPHRASE = "customers billed two times"


def history(machine):
    said = (
        "Shoppers are charged twice at checkout.",
        "The tractor needs new tyres.",
        "Sort the photos by date taken.",
    )
    return [ClaudeSession(machine.home).turn(one).save() for one in said]


def test_nothing_is_downloaded_until_it_is_turned_on(machine):
    history(machine)
    machine.scan()
    assert machine.hits(PARAPHRASE) == [] and not machine.json("semantic", "status")["enabled"]
    assert (
        machine.json("search", PARAPHRASE, "--semantic", status=1)["error"]["kind"] == "not_enabled"
    )
    assert (
        machine.json("semantic", "enable", "--model", machine.home, status=1)["error"]["kind"]
        == "bad_model"
    )
    assert not {"models", "vectors.db", "config.toml"} & {
        path.name for path in machine.data.iterdir()
    }
    machine.configure('semantic_model = "nobody/never-fetched"')
    found = machine.json("search", "who was charging shoppers")
    assert found["hits"] and "semantic_unavailable" in [
        notice["kind"] for notice in found["notices"]
    ]


@pytest.mark.posix
def test_read_only_settings_are_not_replaced(machine):
    machine.configure(text := 'semantic_model = "nobody/never-fetched"')
    (machine.data / "config.toml").chmod(0o400)
    error = machine.json("semantic", "disable", status=1)["error"]
    assert error["kind"] == "io" and "config.toml" in error["message"]
    assert (machine.data / "config.toml").read_text() == text


@pytest.mark.semantic
def test_a_real_model_finds_a_paraphrase_and_keeps_up_with_the_archive(services, tmp_path):
    charged, tractor, _ = history(services)
    state = services.json("semantic", "enable", env=NETWORK)
    assert state["enabled"] and state["done"] == state["total"] > 0
    for flags in ([], ["--semantic"]):
        best = services.hits(PARAPHRASE, *flags)[0]
        assert (best["session_id"], best["match"], best["snippet"][:8]) == (
            charged.id,
            "semantic",
            "Shoppers",
        )
    assert (
        services.hits(PARAPHRASE, "--lexical")
        == services.hits(PARAPHRASE, "--provider", "codex")
        == []
    )
    assert [(hit["session_id"], hit["match"]) for hit in services.hits("new tyres")] == [
        (tractor.id, "exact")
    ]
    later = ClaudeSession(services.home).turn("My laptop battery drains overnight.").save()
    eventually(lambda: services.found("notebook loses power while asleep")[:1] == [later.id])
    services.run("forget", later.id, "--yes")
    with closing(sqlite3.connect(services.data / "vectors.db")) as vectors:
        assert vectors.execute("SELECT count(DISTINCT session) FROM vectors").fetchone() == (3,)

    offline = Machine(tmp_path / "offline", "inline")
    folder = shutil.copytree(next((services.data / "models").iterdir()), tmp_path / "model")
    history(offline)
    offline.run("semantic", "enable", "--model", folder)
    ClaudeSession(offline.home).turn("The gate squeaks in the morning.").save()
    offline.scan()
    found = offline.json("search", PARAPHRASE)
    assert found["hits"] and "semantic_incomplete" in [
        notice["kind"] for notice in found["notices"]
    ]
    services.run("semantic", "disable")
    assert not {"models", "vectors.db"} & {path.name for path in services.data.iterdir()}


@pytest.mark.semantic
def test_a_scrub_replaces_the_vectors_that_knew_the_value(services):
    value = "plum7orchard9ladder"
    session = ClaudeSession(services.home).turn(f"DB_PASSWORD={value}")
    session.turn(f"Shoppers are charged twice at checkout, says {value}.").save()
    services.json("semantic", "enable", env=NETWORK)

    def vectors():
        with closing(sqlite3.connect(services.data / "vectors.db")) as db:
            return [row[0] for row in db.execute("SELECT vector FROM vectors ORDER BY event")]

    eventually(lambda: len(vectors()) == 2)
    before = vectors()
    services.run("secrets", "scrub", services.json("secrets")["secrets"][0]["id"], "--yes")
    assert len(vectors()) == 2 and before[-1] not in (services.data / "vectors.db").read_bytes()
    assert services.found(PARAPHRASE, "--semantic") == [session.id]


@pytest.mark.semantic
def test_a_damaged_block_costs_only_its_own_vectors(machine):
    charged, tractor, _ = history(machine)
    machine.scan()
    flip_in_body(machine, tractor.native_id)
    state = machine.json("semantic", "enable", env=NETWORK)
    assert state["done"] == state["total"] > 0
    assert machine.found(PARAPHRASE, "--semantic")[:1] == [charged.id]
