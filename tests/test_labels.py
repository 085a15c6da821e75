"""Names, tags and stars, and the names that stand for ids."""

import json
import shutil
from datetime import timedelta

import pytest
from agents import ClaudeSession, CodexSession
from agents.base import START
from harness import Machine
from inside.two_repositories import SECRET


@pytest.fixture
def pair(machine):
    """An older session about pears, and a newer one that speaks of a harvest."""
    older = ClaudeSession(machine.home).turn("Stake the pears", "The twine snapped.").save()
    newer = CodexSession(machine.home, start=START + timedelta(hours=1))
    newer.turn("Plan the harvest", "The harvest is in May, and needs twine.").save()
    machine.scan()
    return older, newer


def labels(machine, session):
    found = machine.json("label", session)["session"]
    return found["name"], found["tags"], found["starred"]


def refusal(machine, *arguments, **options):
    return machine.json(*arguments, status=None, **options)["error"]["kind"]


def test_labels_are_given_shown_and_removed(machine, pair):
    pears = pair[0].id
    assert labels(machine, pears) == ("", [], False)
    machine.run("label", pears, "--name", " Espalier\n\x1b[31mwall ", "--tag", "b,#A", "--star")
    assert labels(machine, pears) == ("Espalier wall", ["A", "b"], True)
    for command in (["list"], ["show", pears], ["search", "pears"]):
        assert "★ Espalier wall #A #b · Stake the pears" in machine.run(*command).out
    assert "tags: A, b" in machine.run("label", pears).out

    machine.run("label", "espalier WALL", "--no-name", "--untag", "a", "--unstar")
    assert labels(machine, pears) == ("", ["b"], False)
    assert refusal(machine, "show", "Espalier wall") == "not_found"
    assert machine.found("espalier") == []


def test_a_refused_change_changes_nothing(machine, pair):
    pears, harvest = pair
    machine.run("label", harvest.id, "--name", "Straße")
    assert refusal(machine, "label", pears.id, "--name", "STRASSE") == "name_taken"
    for name in ("Last", "codex:new", harvest.native_id[:8], "PR#12", "x" * 121):
        assert refusal(machine, "label", pears.id, "--name", name, "--star") == "usage", name
    for tags in (["--tag", "two words"], ["--tag", ""], ["--tag", "a", "--untag", "A"]):
        assert refusal(machine, "label", pears.id, "--name", "Pears", *tags) == "usage", tags
    assert labels(machine, pears.id) == ("", [], False)


def test_a_name_stands_for_an_id_and_comes_before_the_start_of_one(machine, pair):
    pears, harvest = pair
    for name in ("issue #12", "修复登录", harvest.native_id[:3]):
        machine.run("label", pears.id, "--name", name)
        assert machine.session(name)["id"] == pears.id
    machine.run("label", pears.id, "--name", "Pears")
    assert machine.json("resume", "pears")["session_id"] == pears.id
    assert machine.json("forget", "PEARS", "--dry-run")["session_ids"] == [pears.id]


@pytest.mark.parametrize("mode", ["machine", pytest.param("services", marks=pytest.mark.slow)])
def test_last_is_the_persons_latest_session_but_not_the_one_that_asks(request, mode):
    machine = request.getfixturevalue(mode)
    older, newer, errand = (
        ClaudeSession(machine.home, start=START + timedelta(hours=hour)) for hour in range(3)
    )
    assert refusal(machine, "show", "last") == "not_found"
    older.turn("Stake the pears").save()
    newer.turn("Plan the harvest").save().subagent("Count the crates").say("Nine.").save()
    errand.common["entrypoint"] = "sdk-py"
    errand.turn("Write a title").save()
    machine.scan()
    assert machine.session("last")["id"] == newer.id
    inside = {"env": {"CLAUDE_CODE_SESSION_ID": newer.native_id}}
    assert machine.json("label", "last", "--star", **inside)["session"]["id"] == older.id
    assert machine.json("resume", "last", **inside)["session_id"] == older.id
    assert machine.json("forget", "last", "--dry-run", **inside)["session_ids"] == [older.id]


def test_a_match_in_a_label_comes_first_and_typos_are_forgiven(machine, pair):
    pears, harvest = pair
    machine.run("label", pears.id, "--name", "Zephyr harvest", "--tag", "espalier")
    hits = machine.hits("harvest")
    assert [(hit["session_id"], hit["in_labels"]) for hit in hits] == [
        (pears.id, True),
        (harvest.id, False),
    ]
    for text in ("zeph", "espalier zephyr", "zephir", "espaleir", "espalier twine"):
        assert machine.found(text) == [pears.id], text
    assert machine.found("zeph.r", "--regex") == [pears.id]
    assert machine.found("zephir", "--exact") == []
    for option in (["--kind", "assistant"], ["-p", "codex"], ["--without", "espalier"]):
        assert machine.found("harvest", *option) == [harvest.id], option
    first = machine.json("search", "harvest", "-n", 1)
    assert machine.found("harvest", "--cursor", first["next_cursor"]) == [harvest.id]


def test_tags_and_stars_filter_lists_and_searches(machine, pair):
    pears, harvest = pair
    machine.run("label", pears.id, "--tag", "fruit", "--tag", "wall")
    machine.run("label", harvest.id, "--tag", "Fruit", "--star")
    for options, expected in [
        (["--tag", "FRUIT"], {pears.id, harvest.id}),
        (["--tag", "fruit", "--tag", "wall"], {pears.id}),
        (["--starred"], {harvest.id}),
        (["--starred", "--tag", "wall"], set()),
    ]:
        assert set(machine.sessions(*options)) == set(machine.found("twine", *options)) == expected


def test_a_secret_in_a_label_is_masked_and_cannot_be_spelled_out(machine, pair):
    machine.run("label", pair[0].id, "--name", f"token {SECRET}")
    for command in (["list"], ["label", pair[0].id], ["search", "token"]):
        assert SECRET not in machine.run(*command, "--json").out
    assert machine.found(SECRET[:12]) == []


def test_labels_outlast_all_but_forgetting(machine, pair, tmp_path):
    pears = pair[0]
    machine.run("label", pears.id, "--name", "Zephyr", "--tag", "espalier", "--star")
    machine.run("db", "backup", tmp_path / "backup")
    machine.run("label", pears.id, "--unstar")
    machine.run("db", "restore", tmp_path / "backup", "--force")
    pears.remove()
    for command in (["scan"], ["db", "reparse"], ["db", "reindex"]):
        machine.run(*command)
    assert labels(machine, "zephyr") == ("Zephyr", ["espalier"], True)
    machine.run("forget", "zephyr", "--purge", "--yes")
    shutil.rmtree(machine.data / "replaced")  # `forget` names it as a remnant.
    assert b"espalier" not in machine.stored_bytes()


def test_an_import_merges_labels_by_the_time_of_each_change(machine, pair, tmp_path):
    pears, export, other = pair[0], tmp_path / "pears.json", Machine(tmp_path / "other", "inline")
    machine.run("label", pears.id, "--name", "Zephyr", "--tag", "a,b", "--star")
    machine.run("export", pears.id, "--out", export)
    namesake = ClaudeSession(other.home).turn("Net the cherries").save()
    other.scan()
    other.run("label", namesake.id, "--name", "zephyr")
    other.run("import", export)
    assert other.json("label", pears.id)["changes"] == machine.json("label", pears.id)["changes"]
    assert refusal(other, "show", "zephyr") == "ambiguous"

    other.run("label", pears.id, "--untag", "a", "--name", "Boreas")
    machine.run("label", pears.id, "--unstar")
    machine.run("export", pears.id, "--out", export)
    other.run("import", export)
    assert labels(other, pears.id) == ("Boreas", ["b"], False)

    damaged = json.loads(export.read_bytes())
    damaged["labels"][0]["text"] = "last"
    export.write_text(json.dumps(damaged))
    assert refusal(other, "import", export) == "bad_export"
