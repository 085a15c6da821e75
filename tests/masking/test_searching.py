"""What a search says of masked text, and what it must not give away."""

import pytest
from agents import ClaudeSession
from continuity.workbench import Project
from harness import Machine
from inside.test_mcp import serving

from threadline.redaction import MASK

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("masked"), "services")
    project = Project(machine)
    ClaudeSession(machine.home).turn(
        "Export DB_PASSWORD=Quince4471Tart and then prune the quince trees."
    ).save()
    ClaudeSession(machine.home).turn("Prune, prune.").save()
    ClaudeSession(machine.home).turn(
        "Prune the row with TOKEN=k7rw2zp9xc4, then graft the big rootstock mm106x."
    ).save()
    ClaudeSession(machine.home).turn("Export DB_PASSWORD=marmalade7Jar for the marmol.").save()
    machine.scan()
    yield project
    machine.run("services", "stop")


def kinds(reply):
    return [notice["kind"] for notice in reply.get("notices", ())]


def test_a_person_is_told_when_the_match_is_masked(project):
    reply = project.machine.json("search", "Quince4471Tart")
    assert MASK in reply["hits"][0]["snippet"] and "masked" in kinds(reply)
    for arguments in (["Quince4471Tart", "--no-redact"], ["prune"], ["Medlar4471Tart"]):
        assert "masked" not in kinds(project.machine.json("search", *arguments))


def test_an_agent_is_told_the_same_of_a_right_guess_and_a_wrong_one(project):
    guesses = [("Quince4471Tart", "Quince4471Tarx"), ("Quince44", "Quince45"), ("4471T", "4472T")]
    with serving(project) as agent:
        for right, wrong in guesses:
            for flags in ({}, {"exact": True}, {"substring": True}):
                first, second = (
                    agent.call("search", query=guess, **flags) for guess in (right, wrong)
                )
                assert first == second and "masked" in kinds(first)
        assert "masked" not in kinds(agent.call("search", query="prune"))


def test_the_order_of_related_hits_confirms_no_guess(project):
    with serving(project) as agent:
        for right, wrong in [("k7rw2zp9xc4", "k7rw2zp9xc5"), ("Quince4471Tart", "Quince4472Tart")]:
            first, second = (
                agent.call("search", query=f"prune {guess}") for guess in (right, wrong)
            )
            assert first == second and len(first["hits"]) == 3
        # A word of the same look still counts where it is not masked.
        assert (
            "rootstock" in agent.call("search", query="prune apples mm106x")["hits"][0]["snippet"]
        )


def test_a_match_inside_a_secret_does_not_hide_a_later_one(project):
    with serving(project) as agent:
        [hit] = agent.call("search", query="quince", exact=True)["hits"]
    assert "quince trees" in hit["snippet"] and "4471" not in hit["snippet"]


def test_a_correction_confirms_no_guess(project):
    with serving(project) as agent:
        right, wrong = (agent.call("search", query=guess) for guess in ("marmal", "marmil"))
    assert right == wrong and "corrected" in kinds(right)


def test_the_start_of_a_secret_lifts_no_session(project):
    with serving(project) as agent:
        for guesses in [("k7r", "k7s"), ("k7rw2", "k7rw3")]:
            right, wrong = (agent.call("search", query=f"prune {guess}") for guess in guesses)
            assert right == wrong


def test_a_correction_says_nothing_of_another_repository_or_a_forgotten_session(services):
    project = Project(services)
    ClaudeSession(services.home, cwd=str(project.path)).turn("Prune the medlar.").save()
    ClaudeSession(services.home, cwd="/elsewhere").turn("Prune the medlor and damson.").save()
    gone = ClaudeSession(services.home, cwd=str(project.path)).turn("A medler, a loquat.").save()
    services.scan()
    services.run("forget", gone.id, "--yes")
    with serving(project, "--repo", ".") as agent:
        there, forgotten, nowhere = (
            agent.call("search", query=word) for word in ("medlor", "medler", "medlur")
        )
        assert there == forgotten == nowhere and len(nowhere["hits"]) == 1
        for typed in ("damsen", "loquot"):
            assert "corrected" not in kinds(agent.call("search", query=typed))
