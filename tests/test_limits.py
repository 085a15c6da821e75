"""The limits of docs/reference.md, at and past each.

THREADLINE_TEST_LIMITS=1 adds those that need the real sizes.
"""

import base64
import hashlib
import json
import random

import pytest
from agents import ClaudeSession
from agents.gemini import WRITERS as GEMINI_WRITERS
from agents.gemini import GeminiDocument
from agents.goose import GooseTables
from agents.zed import WRITERS as ZED_WRITERS
from harness import Machine, prompts, texts
from properties.open_archive import open_archive

from gateway_cli.services.caller import Caller
from gateway_cli.services.connection import connect
from ingest_worker.provider_kit import sample, source_reader
from ingest_worker.providers import zed
from threadline.errors import ThreadlineError
from threadline.v1 import search_pb2 as pb

real_size = pytest.mark.real_size
MB = 1 << 20
# Stands in for a limit. A larger file would go to a parser process, which has the real one.
SMALL = 1 << 16


def filled(data, size):
    """With its word FILL widened, so that the data has this size."""
    return data.replace(b"FILL", b" " * (size - len(data) + len(b"FILL")))


def digest(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def exported(machine, session):
    [original] = machine.json("export", session.id, "-f", "json")["originals"]
    return "".join(original["records"]).encode()


@pytest.mark.parametrize("size", [SMALL, pytest.param(64 * MB, marks=real_size)])
def test_a_line_is_read_at_the_limit_and_only_archived_past_it(machine, monkeypatch, size):
    if size == SMALL:
        monkeypatch.setattr(source_reader, "LONGEST_RECORD", size)
    session = (
        ClaudeSession(machine.home)
        .prompt("fits FILL here")
        .prompt("spills FILL over")
        .prompt("After.")
        .save()
    )
    at, past, last = session.encoded().splitlines()
    session.path.write_bytes(b"\n".join([filled(at, size), filled(past, size + 1), last, b""]))
    [problem] = machine.scan("-p", "claude", status=3)["problems"]
    assert (
        problem["reason"]
        == f"line 2: longer than {size // MB} MB, so it is archived but not indexed"
    )
    assert [text.split()[0] for text in prompts(machine.events(session.id))] == ["fits", "After."]
    assert exported(machine, session) == session.path.read_bytes()


@pytest.mark.parametrize("size", [SMALL, pytest.param(512 * MB, marks=real_size)])
def test_a_document_is_read_at_the_limit_and_only_archived_past_it(machine, monkeypatch, size):
    if size == SMALL:
        monkeypatch.setattr(source_reader, "LONGEST_DOCUMENT", size)
    sessions = (writer(machine.home) for writer in GEMINI_WRITERS)
    session = next(one for one in sessions if one.path.suffix == ".json").turn("Kept.").save()
    session.path.write_bytes(filled(session.path.read_bytes() + b"FILL", size))
    assert session.collect(machine)["problems"] == []
    with session.path.open("ab") as file:
        file.write(b" ")
    [problem] = session.collect(machine, status=3)["problems"]
    assert (
        problem["reason"]
        == f"the session is longer than {size // MB} MB, so it is archived but not indexed"
    )
    machine.run("db", "reparse", status=None)
    assert texts(machine.events(session.id), "user", dropped=False) == ["Kept."]
    written = digest(session.path)
    session.remove()
    session.collect(machine, status=None)
    machine.run("restore", session.id)
    assert digest(session.path) == written


@pytest.mark.parametrize(
    "writer", [GeminiDocument, GooseTables, *ZED_WRITERS], ids=lambda writer: writer.__name__
)
def test_a_session_that_was_never_small_enough_to_read_is_listed_exported_and_forgotten(
    machine, monkeypatch, writer
):
    monkeypatch.setattr(source_reader, "LONGEST_DOCUMENT", SMALL)
    monkeypatch.setattr(zed, "LONGEST_DOCUMENT", SMALL)
    session = writer(machine.home).turn("xqzvast " * SMALL).save()
    assert session.collect(machine, status=3)["added"] == 1
    assert machine.sessions()[session.id]["title"] == "(archived, but not read)"
    assert session.collect(machine)["unchanged"] == 1
    assert machine.json("export", session.id, "-f", "json")["originals"]
    assert machine.json("db", "check")["ok"]
    machine.run("forget", session.id, "--purge", "--yes")
    assert machine.sql("SELECT count(*) FROM chunks") == [(0,)]


def test_a_lone_document_past_the_limit_is_told_how_to_get_in(machine, monkeypatch):
    for module in (source_reader, sample):
        monkeypatch.setattr(module, "LONGEST_DOCUMENT", SMALL)
    session = GeminiDocument(machine.home / "old").turn("xqzvast " * 3 * SMALL).save()
    assert machine.json("import", session.path, status=1)["error"]["kind"] == "too_large"
    machine.run("import", machine.home / "old", status=3)
    assert list(machine.sessions()) == [session.id]


def test_a_session_too_large_to_read_is_kept_out_if_it_names_an_excluded_folder(
    machine, monkeypatch
):
    monkeypatch.setattr(source_reader, "LONGEST_DOCUMENT", SMALL)
    machine.configure('exclude = ["/work/private"]')
    GooseTables(machine.home, "/work/private/diary").turn("xqzhidden " * SMALL).save()
    kept = GooseTables(machine.home, "/work/private-not").turn("xqzopen " * SMALL).save()
    machine.scan(status=3)
    assert list(machine.sessions()) == [kept.id]
    assert b"xqzhidden" not in machine.stored_bytes()


def test_a_side_file_past_the_limit_is_archived_whole(machine, monkeypatch):
    monkeypatch.setattr(source_reader, "LONGEST_RECORD", SMALL)
    session, output = ClaudeSession(machine.home).prompt("Dump."), "medlar\n" * 200_000
    saved = session.side_file("tool-results/big.txt", output)
    session.shell(
        "dump", f"<persisted-output>\nFull output saved to: {saved}\n</persisted-output>"
    ).save()
    [problem] = machine.scan("-p", "claude", status=3)["problems"]
    assert (problem["path"], machine.found("medlar")) == (str(saved), [session.id])
    assert output in [
        "".join(one["records"])
        for one in machine.json("export", session.id, "-f", "json")["originals"]
    ]


def test_deep_arguments_become_text_and_a_deeper_record_is_only_archived(machine):
    def nested(levels, core="core"):
        return "[" * levels + json.dumps(core) + "]" * levels

    session, depths = ClaudeSession(machine.home).prompt("Go."), (64, 65, 600, 200_000)
    for depth in depths:
        session.call("Nest", f"DEPTH{depth}!")
    data = session.say("After.").save().encoded().decode()
    for depth in depths:
        data = data.replace(f'"DEPTH{depth}!"', nested(depth))
    session.path.write_text(data, "utf-8")
    [problem] = machine.scan("-p", "claude", status=3)["problems"]
    assert problem["reason"] == "line 5: JSON nested too deeply"
    given = [
        json.dumps(event["tool"]["input"]) for event in machine.events(session.id) if event["tool"]
    ]
    assert given == [nested(64), nested(64, nested(1)), nested(64, nested(536))]
    assert exported(machine, session) == data.encode()


def stack_trace(lines):
    frame = "\tat org.orchard.irrigation.scheduling.ValveController{0}.openNextValve(ValveController{0}.java:{0})\n"  # noqa: E501
    return "java.lang.IllegalStateException: pool exhausted\n" + "".join(
        map(frame.format, range(lines))
    )


def test_a_pasted_stack_trace_is_found_and_a_longer_text_refused(machine):
    trace = stack_trace(600)
    session = ClaudeSession(machine.home).prompt("Run it.").shell("mvn test", trace, 1).save()
    machine.scan("-p", "claude")
    for query, match in (
        (trace[:50_000], "exact"),
        (stack_trace(200).replace(":1", ":2"), "related"),
    ):
        assert [(hit["session_id"], hit["match"]) for hit in machine.hits(query)] == [
            (session.id, match)
        ]
    assert (
        "50,000 characters" in machine.json("search", trace[:50_001], status=2)["error"]["message"]
    )


def test_an_event_is_cut_only_past_the_limit_and_a_page_only_between_events(machine):
    at, past = "a " * 249_999 + "at", "b " * 249_999 + "out"
    session = ClaudeSession(machine.home).prompt("Go.").say(at).say(at).say(at).say(past).save()
    machine.scan("-p", "claude")
    first = machine.json("show", session.id, "--no-redact")
    [cut] = machine.json("show", session.id, "--no-redact", "--cursor", first["next_cursor"])[
        "events"
    ]
    assert texts(first["events"], "assistant", truncated=False) == [at] * 3
    assert cut["truncated"] and cut["text"].endswith("b out")
    assert texts(machine.events(session.id, "--last", 1, "--full", "--no-redact")) == [past]


def test_a_limit_past_the_largest_page_gets_that_page_and_a_cursor(machine, tmp_path):
    session = ClaudeSession(machine.home)
    for _ in range(501):
        session.say("Quince.")
    with open_archive(tmp_path / "data") as archive:
        archive.scan(session.save())
        request = pb.SearchRequest(query="quince", session=session.id, limit=2**31 - 1)
        first = archive.search.Search(request)
        request.cursor = first.next_cursor
        rest = archive.search.Search(request)
    assert (len(first.hits), {hit.seq for hit in (*first.hits, *rest.hits)}) == (
        500,
        set(range(501)),
    )
    for limit in (0, 2**31):
        assert machine.json("list", "--limit", limit, status=2)["error"]["kind"] == "usage"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("served"), "services")
    yield machine
    machine.run("services", "stop")


@real_size
def test_a_request_is_refused_past_4_mb_and_an_error_about_a_long_argument_arrives(served):
    assert served.json("show", "x" * 100_000, status=1)["error"]["kind"] == "not_found"
    with connect(Caller(str(served.data), no_daemon=False)) as connection:
        search = connection.search(announce=False)
        assert not search.Search(pb.SearchRequest(query="a", file="x" * (4 * MB - 100))).hits
        with pytest.raises(ThreadlineError, match="4 MB") as refusal:
            search.Search(pb.SearchRequest(query="a", file="x" * 4 * MB))
        assert refusal.value.kind == "usage"


@real_size
def test_20_mb_of_tool_output_is_found_shown_and_exported(served):
    half = "".join(f"{number} INFO request served in 3 ms\n" for number in range(320_000))
    output = f"{half}the zebra crossed\n{half}"
    session = ClaudeSession(served.home).prompt("Dump.").shell("cat log", output).save()
    assert len(output) > 20 * MB and served.scan()["problems"] == []
    assert served.found("zebra crossed") == [session.id]
    assert texts(served.events(session.id, "--full"), "tool_result") == [output]
    assert output in served.run("export", session.id).out
    assert exported(served, session) == session.encoded()


@real_size
def test_50_mb_of_images_are_shown_by_size_and_exported_whole(served):
    session, pixels = ClaudeSession(served.home), random.Random(1)
    for _ in range(10):
        source = {
            "type": "base64",
            "media_type": "image/png",
            "data": base64.b64encode(pixels.randbytes(5 * MB)).decode(),
        }
        session.prompt(
            [{"type": "image", "source": source}, {"type": "text", "text": "What is this?"}]
        )
    session.save()
    assert served.scan()["problems"] == []
    sizes = [one["size"] for event in served.events(session.id) for one in event["attachments"]]
    assert sizes == [pytest.approx(5 * MB, abs=2)] * 10
    assert exported(served, session) == session.encoded()
