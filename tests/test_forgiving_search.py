"""Search that forgives: scattered words, typos, other spellings of a character, and its options."""

import base64
import random
import unicodedata

import pytest
from agents import ClaudeSession
from hypothesis import given
from hypothesis import strategies as st

from search_service.query.matches import Pattern, Text
from threadline.store.folding import fold
from threadline.text import clean


def said(machine, *prompts):
    session = ClaudeSession(machine.home)
    for prompt in prompts:
        session.turn(prompt)
    return session.save().id


def kinds(reply):
    return [notice["kind"] for notice in reply["notices"]]


def test_several_words_are_matched_inside_others_only_if_the_first_is_no_word(machine):
    inside = ClaudeSession(machine.home).turn("Why does import numbers fail?").save()
    about = ClaudeSession(machine.home).turn("Which port is it?").turn("List the numbers.").save()
    for number in range(2):
        many = ClaudeSession(machine.home)
        for _ in range(60):
            many.say(f"Plain numbers, {number}.")
        many.save()
    machine.scan()
    assert machine.found("port numbers")[0] == about.id
    assert machine.found("port numbers", "--exact") == [inside.id]
    assert machine.found("mport numb", "--exact") == [inside.id]


def test_a_dump_that_holds_every_word_does_not_hide_the_session_that_is_about_them(machine):
    filler = " ".join(f"item{number}" for number in range(3000))
    dump = ClaudeSession(machine.home).prompt("List it.")
    dump.shell("cat list", f"ladder {filler} quince {filler} netting").save()
    about = said(machine, "The quince is ripe.", "Fetch the ladder.", "Take the netting down.")
    machine.scan()
    hits = machine.hits("quince netting ladder")
    assert [(hit["session_id"], hit["match"]) for hit in hits] == [
        (about, "related"),
        (dump.id, "words"),
    ]


def test_after_an_exact_hit_come_only_sessions_with_every_word_unless_any(machine):
    exact = said(machine, "The drip valve leaks.")
    scattered = said(machine, "A valve is stuck.", "It has a drip.")
    partial = said(machine, "Buy a valve.")
    machine.scan()
    assert machine.found("drip valve") == [exact, scattered]
    assert machine.found("drip valve", "--any") == [exact, scattered, partial]


@pytest.mark.parametrize(
    "typed", ["irigation", "irrigaiton", "rrigation", "urrigation", "irigaton", "irrigation_timr"]
)
def test_a_typo_is_forgiven_and_the_reply_says_how(machine, typed):
    meant = said(machine, "Set the irrigation_timer.")
    machine.scan()
    reply = machine.json("search", typed)
    assert [hit["session_id"] for hit in reply["hits"]] == [meant]
    if typed != "rrigation":  # That is found inside the word.
        assert kinds(reply) == ["corrected"] and "irrigation" in reply["notices"][0]["message"]
        assert machine.found(typed, "--exact") == []


def test_a_typo_that_was_also_made_once_before_still_finds_the_right_word(machine):
    meant = said(machine, *(f"The sprinkler in row {row} is clogged." for row in range(12)))
    said(machine, "Order a sprinkelr.")
    said(machine, "The drain is clogged.")
    machine.scan()
    assert machine.found("clogged sprinkelr")[0] == meant


def test_a_number_or_a_hash_is_never_corrected(machine):
    said(machine, "Commit 9f86d081 closes 48213.")
    machine.scan()
    assert machine.found("9f86d082") == machine.found("48214") == []


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        (unicodedata.normalize("NFD", "résumé"), "resume"),
        ("brûlée", unicodedata.normalize("NFD", "brûlée")),
        (unicodedata.normalize("NFD", "보고서"), "보고서"),
        ("σύνδεσης", "ΣΥΝΔΕΣΗΣ"),
        ("отчёте", "отчете"),
        ("أحمد", "احمد"),
        ("Straße", "strasse"),
        ("conﬁguration", "configuration"),
        ("ｻｰﾊﾞｰ", "サーバー"),
    ],
)
def test_another_form_of_a_character_is_found_and_highlighted(machine, written, typed):
    said(machine, f"Große ﬁle … {written} here")
    machine.scan()
    [hit] = machine.hits(typed)
    [mark] = hit["highlights"]
    assert (hit["match"], hit["snippet"][mark["start"] : mark["end"]]) == ("exact", written)


@given(st.text(), st.text())
def test_a_place_in_folded_text_leads_back_to_the_original(before, after):
    text = Text(f"{before} Straße {after}")
    assert len(text.lowered) == len(fold(text.original))
    places = Pattern.as_typed("strasse").find(text)
    assert (len(before) + 1, len(before) + 7) in places


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_base64_is_not_split_into_words(machine, encode):
    noise = random.Random(1).randbytes
    blob = encode(noise(300) + base64.b64decode("+jwt+sql") + noise(3000)).decode()
    session = ClaudeSession(machine.home).prompt("Show it.").shell("cat a", f"photo\n{blob}\nend")
    session.save()
    machine.scan()
    assert "+jwt+" in blob and machine.found("jwt") == []
    assert machine.found("photo") == [session.id]


def test_without_leaves_out_the_sessions_that_speak_of_a_word(machine):
    said(machine, "Prune the pear.", "Then spray it.")
    kept = said(machine, "Prune the quince with the sprayer off.")
    machine.scan()
    assert machine.found("prune", "--without", "spray") == [kept]


def test_a_regular_expression_is_searched_and_a_bad_one_refused(machine):
    wanted = said(machine, "Probe 17 reads 0.")
    said(machine, "Probe two reads 0.")
    machine.scan()
    assert machine.found(r"probe \d+ READS", "--regex") == [wanted]
    assert machine.json("search", "--regex", "(?<=a)b", status=2)["error"]["kind"] == "usage"


@pytest.mark.parametrize(
    ("query", "hinted"),
    [("pear|quince", "--any"), ("pear -quince", "--without"), ("ls -l", ""), ("cat a | wc", "")],
)
def test_another_tools_syntax_gets_a_hint(machine, query, hinted):
    said(machine, "Prune the pear.")
    machine.scan()
    hints = [one["message"] for one in machine.json("search", "--", query)["notices"]]
    assert [hinted in hint for hint in hints] == ([True] if hinted else [])


@given(st.text(st.characters(exclude_categories=())))
def test_cleaning_leaves_no_control_character_or_surrogate(text):
    cleaned = clean(f"{text}\u202e{text}") + clean(f"{text}\x85") + clean(f"{text}\ud800")
    assert "\u202e" not in cleaned and "\x85" not in cleaned and cleaned.encode()


def test_fix_does_not_take_an_error_for_one_that_differs_by_a_letter(machine):
    session = ClaudeSession(machine.home).prompt("Run it.")
    session.shell("python a.py", "ImportError: cannot import name 'sprinkler'", 1).save()
    machine.scan()
    reply = machine.json("fix", "ImportError: cannot import name 'sprinkles'")
    assert "corrected" not in kinds(reply)
    assert "exact" not in [one["match"] for one in reply["fixes"]]


def test_nothing_is_corrected_within_one_session(machine):
    session = said(machine, "Set the irrigation timer.")
    machine.scan()
    assert machine.found("irigation", "--session", session) == []


def test_a_correction_is_a_word_that_passes_the_filters(machine):
    said(machine, "The grafts took.", "More grafts.")
    tool = ClaudeSession(machine.home).prompt("List it.").shell("ls", "grants").save()
    machine.scan()
    assert machine.found("gravts", "--kind", "tool_result") == [tool.id]


def test_a_path_is_kept_when_the_same_word_is_corrected_beside_it(machine):
    said(machine, "Set the irrigation timer.")
    machine.scan()
    [notice] = machine.json("search", "irigation src/irigation.py")["notices"]
    assert notice["message"].endswith("irrigation src/irigation.py")


@pytest.mark.parametrize(
    ("typed", "first", "apart"),
    [
        ("what about", "So what about it?", "About that: what?"),
        ("drip valve", "The drip valve leaks.", "A valve and a dripline."),
        ("rip valve", "The drip valve leaks.", "Ripples by the valve."),
    ],
)
def test_an_event_with_every_word_follows_the_exact_hits(machine, typed, first, apart):
    sessions = [said(machine, first), said(machine, apart)]
    machine.scan()
    assert machine.found(typed) == sessions


@pytest.mark.parametrize("typed", ["drip valve", "valve drip", "drip vlave", "rip valve"])
def test_small_pages_hold_the_same_sessions_as_a_large_one(machine, typed):
    for number in range(3):
        said(machine, f"The drip valve {number} leaks.")
        said(machine, f"Valve {number} has a drip.")
        said(machine, f"Valve {number} is stuck.")
    machine.scan()
    page = machine.json("search", typed, "--limit", 2)
    hits = page["hits"]
    while page["next_cursor"]:
        page = machine.json("search", typed, "--limit", 2, "--cursor", page["next_cursor"])
        hits += page["hits"]
    assert sorted(hit["session_id"] for hit in hits) == sorted(machine.found(typed))


@pytest.mark.parametrize("mark", ["\u0301", "\u00b4", "\u0640"])
def test_a_lone_mark_is_not_the_empty_text(machine, mark):
    marked = said(machine, f"Prune the pe{mark}ar.")
    plain = said(machine, "Prune the quince.")
    machine.scan()
    assert machine.found(mark) == [marked]
    assert plain in machine.found("prune", "--without", mark)


def test_paths_and_the_word_after_base64_are_not_taken_for_it(machine):
    folder = "/Users/ann/Projects/Orchard/src/main/java/com/example/irrigation/"
    listing = "".join(f"{folder}{name}\n" for name in ("valves", "pumps", "timers", "hoses"))
    blob = base64.encodebytes(random.Random(1).randbytes(57 * 5)).decode()
    session = ClaudeSession(machine.home).prompt("List it.").shell("find .", listing)
    session.shell("cat a", f"{blob}Segfault in main").save()
    machine.scan()
    assert machine.found("pumps", "--exact") == machine.found("segfault") == [session.id]
