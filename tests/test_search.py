import shutil
from datetime import UTC, datetime, timedelta

import pytest
from agents import ClaudeSession, CodexSession
from harness import Machine
from hypothesis import given, settings
from hypothesis import strategies as st

CHECKSUM = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
TEXT = f"""Set MAX_RETRIES in src/auth/jwt.py, then run git commit --no-verify for foo-bar.
The c++ build says "unbalanced at a:b and calls refreshOcelotBudget(force) through HTTPServer.
用pytest测试数据库连接池, not the Café Ünïcode path => done 🚀 sha {CHECKSUM}
The deployments were failing because certificates expired."""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("corpus"), "inline")
    machine.target = ClaudeSession(machine.home).turn(TEXT).save().id
    CodexSession(machine.home).turn("Water the lawn; a bar of foo soap; 连续接力.").save()
    machine.scan()
    return machine


@pytest.mark.parametrize(
    ("query", "match"),
    [
        *(
            (query, "exact")
            for query in (
                *(
                    "MAX_RETRIES",
                    "max_retries",
                    "retries",
                    "src/auth/jwt.py",
                    "jwt.py",
                    "--no-verify",
                    "foo-bar",
                ),
                *(
                    "c++",
                    '"unbalanced',
                    "a:b",
                    "OcelotBudget",
                    "ocelot",
                    "Budget(force)",
                    "Server",
                    "git   commit",
                ),
                *(
                    "连接",
                    "数据库连接池",
                    "用pytest测",
                    "pytest",
                    "cafe unicode",
                    "CAFÉ",
                    "=>",
                    "🚀",
                    "path => done",
                ),
                *(CHECKSUM, CHECKSUM[:10], "deploy", "git comm", "celotBud", "rtificat"),
            )
        ),
        ("jwt commit retries", "words"),
        ("ocelot budget", "words"),
        ("max-retries", "words"),
        ("连接池 pytest", "words"),
        ("why did the deployment fail when a certificate expires?", "related"),
        ("数据库的连接池怎么了", "related"),
    ],
)
def test_text_is_found_in_its_tier(corpus, query, match):
    first = corpus.hits(query)[0]
    assert (first["session_id"], first["match"]) == (corpus.target, match)
    assert first["highlights"]


@pytest.mark.parametrize(
    "query", ["zeppelin", "MAX_TIMEOUT", "src/auth/oauth.py", "熔断", "!!!", "\x1b[31m", "\x07"]
)
def test_what_is_not_there_is_not_found(corpus, query):
    assert corpus.json("search", query) == {"hits": [], "next_cursor": None, "notices": []}


def test_exact_keeps_the_first_tier(corpus):
    assert corpus.hits("jwt commit retries", "--exact") == []


def test_highlights_point_at_the_match(corpus):
    hit = corpus.hits("连接池")[0]
    assert [hit["snippet"][span["start"] : span["end"]] for span in hit["highlights"]] == ["连接池"]


@settings(max_examples=60)
@given(st.text(min_size=1) | st.text('ab (\\"*.?[{:^$|+-\ud83d\x00\u0130ßǅ漢', min_size=1))
def test_no_text_is_a_syntax_error(corpus, query):
    assert "index_unusable" not in corpus.run("search", "--json", "--since", "99y", "--", query).out


@settings(max_examples=40)
@given(st.integers(0, len(TEXT) - 1), st.integers(1, 40))
def test_any_substring_is_found(corpus, start, length):
    assert corpus.target in corpus.found(
        TEXT[start : start + length], "--substring", "--since", "99y"
    )


def test_mid_word_matches_wait_for_the_flag_while_there_are_others(machine):
    whole, inside = (
        ClaudeSession(machine.home).turn(text).save().id for text in ("a port", "an import")
    )
    machine.scan()
    assert machine.found("port") == [whole]
    assert machine.found("port", "--substring") == [whole, inside]


def test_speech_outranks_output_which_outranks_injected_text(machine):
    injected = ClaudeSession(machine.home).inject("canker " * 9).turn("Hello.").save()
    output = ClaudeSession(machine.home).prompt("Look.").shell("ls", "canker " * 50).save()
    said = (
        ClaudeSession(machine.home).turn("Is that canker? " + "It is on the old tree. " * 40).save()
    )
    machine.scan()
    assert machine.found("canker") == [said.id, output.id, injected.id]


def test_a_long_session_hides_no_other_and_shows_its_best_events(machine):
    long, short = (
        ClaudeSession(machine.home),
        ClaudeSession(machine.home).turn("One mention of mulch, in a long line."),
    )
    for _ in range(300):
        long.prompt("mulch mulch")
    long.save(), short.save(), machine.scan()
    hits = machine.hits("mulch")
    assert [(hit["session_id"], len(hit["also"])) for hit in hits] == [(long.id, 2), (short.id, 0)]
    assert len(machine.hits("mulch", "--session", long.id, "--limit", 500)) == 300


def test_sub_agents_do_not_fill_the_page(machine):
    parent = ClaudeSession(machine.home).turn("Survey.").save()
    for _ in range(12):
        parent.subagent("check the trellis").save()
    other = CodexSession(machine.home).turn("The trellis by the gate needs some paint.").save()
    machine.scan()
    assert other.id in machine.found("trellis", "--limit", 3)


def test_the_end_of_long_output_is_found_and_show_opens_it(machine):
    ClaudeSession(machine.home).prompt("Go.").shell(
        "make", "ok\n" * 9000 + "E41: graft lost\n" + "ok\n" * 99
    ).save()
    machine.scan()
    command = machine.run("search", "graft lost").out.splitlines()[-1].split()
    assert "E41: graft lost" in machine.run(*command[1:]).out


def test_filters(machine):
    recent = datetime.now(UTC) - timedelta(days=2)
    old = (
        ClaudeSession(machine.home, "/work/north")
        .prompt("Frost?")
        .shell("probe frost", "no frost data", 2)
        .save()
    )
    new = (
        CodexSession(machine.home, "/work/south", recent)
        .inject("frost rules")
        .prompt("Go.")
        .say("Frost tonight.")
    )
    new.edit("src/frost.py", "a", "b").save()
    machine.scan()
    expected = {
        ("--provider", "codex"): [new.id],
        ("--repo", "/work/north"): [old.id],
        ("--repo", "south"): [new.id],
        ("--since", "7d"): [new.id],
        ("--since", "2 weeks ago"): [new.id],
        ("--since", "999mo", "--until", "72 hours"): [old.id],
        ("--until", "2026-03-02"): [old.id],
        ("--until", "2026-03-01"): [],
        ("--kind", "assistant"): [new.id],
        ("--tool", "bash"): [old.id],
        ("--tool", "edit"): [new.id],
        ("--file", "src/frost.py"): [new.id],
        ("--file", "/work/south/src"): [new.id],
        ("--file", "rost.py"): [],
        ("--file", "./src/frost.py"): [],
        ("--origin", "injected"): [new.id],
        ("--human-only",): [old.id],
        ("--failed",): [old.id],
        ("--session", old.native_id[:8]): [old.id] * 3,
    }
    assert {flags: machine.found("frost", *flags) for flags in expected} == expected
    assert machine.hits("frost", "--failed")[0]["kind"] == "tool_result"
    shutil.rmtree(machine.data / "index")
    assert {flags: machine.found("frost", *flags) for flags in expected} == expected


def test_a_day_is_the_users_own(machine):
    late = (
        ClaudeSession(machine.home, start=datetime(2026, 3, 2, 23, 0, tzinfo=UTC))
        .turn("Owls.")
        .save()
    )
    machine.scan()
    assert machine.found("owls", "--since", "2026-03-03") == []
    in_tokyo = machine.json("search", "owls", "--since", "2026-03-03", env={"TZ": "JST-9"})
    assert [hit["session_id"] for hit in in_tokyo["hits"]] == [late.id]


def test_paging_skips_and_repeats_nothing_while_the_index_changes(machine):
    def add(text):
        return ClaudeSession(machine.home).turn(text).save().id

    expected = {add("cider press " + "and more " * n) for n in range(5)} | {
        add("press the cider") for _ in range(3)
    }
    seen, cursor = [], []
    while True:
        machine.scan()
        page = machine.json("search", "cider press", "--limit", 3, *cursor)
        seen += [hit["session_id"] for hit in page["hits"]]
        if not page["next_cursor"]:
            break
        cursor = ["--cursor", page["next_cursor"]]
        expected.add(add("cider press cider press"))
        machine.run("db", "reindex")
    assert sorted(seen) == sorted(expected)
    assert machine.json("search", "another", *cursor, status=2)["error"]["kind"] == "usage"


@pytest.mark.parametrize("damage", ["deleted", "overwritten"])
def test_a_lost_index_is_said_and_the_next_scan_rebuilds_it(machine, damage):
    session = ClaudeSession(machine.home).turn("Hazel catkins.").save()
    machine.scan()
    for file in (machine.data / "index").glob("*/*"):
        file.unlink() if damage == "deleted" else file.write_bytes(b"junk")
    reply = machine.json("search", "catkins")
    assert [hit["session_id"] for hit in reply["hits"]] == [session.id]
    assert [notice["kind"] for notice in reply["notices"]] == ["index_unusable"]
    machine.scan()
    reply = machine.json("search", "catkins")
    assert (len(reply["hits"]), reply["notices"]) == (1, [])


def test_an_archive_that_was_never_scanned_says_so_and_is_not_created(machine):
    assert [notice["kind"] for notice in machine.json("search", "anything")["notices"]] == [
        "not_scanned"
    ]
    assert not machine.data.exists()


def test_a_search_finds_neither_its_asker_nor_earlier_searches(machine):
    source = ClaudeSession(machine.home).turn("A quokkafish swam by.").save()
    earlier = ClaudeSession(machine.home).prompt("Look it up.")
    earlier.shell("cd /work && threadline search quokkafish 2>&1 | head", "A quokkafish swam by.")
    for command in (
        "fix fish",
        "blame fish.py",
        "diff 3f2a",
        "cat 3f2a c1",
        "tree 3f2a",
        "--home=/data feed -n 1",
    ):
        earlier.shell(f"threadline {command}", "A quokkafish swam by.")
    earlier.shell("threadline forget 3f2a --purge", "Forgot and purged 1 session.").save()
    asking = ClaudeSession(machine.home).prompt("Have we seen a quokkafish?").save()
    machine.scan()
    reply = machine.json("search", "quokkafish", env={"CLAUDE_CODE_SESSION_ID": asking.native_id})
    assert [hit["session_id"] for hit in reply["hits"]] == [source.id]
    assert [notice["kind"] for notice in reply["notices"]] == ["asking_session"]
    assert set(machine.found("quokkafish")) == {source.id, asking.id}
    assert machine.found("forget 3f2a") == [earlier.id]
