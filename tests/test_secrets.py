"""Listing leaked secrets, and scrubbing them."""

import base64
import json
import random
import re
import textwrap
from pathlib import Path

import msgspec
import pytest
import zstandard
from agents import ClaudeSession, CodexSession, writers
from continuity.workbench import Project
from google.protobuf.wrappers_pb2 import StringValue

from threadline.redaction.findings import findings
from threadline.redaction.scrubbed import Scrubbed
from threadline.store.secrets import clean_blob

BODY = "r8Kq2VxN7mTz4LwB9cYd3HfJ6sPg1AeU5oXi"
KEY = "ghp_" + BODY
OTHER = "sk-ant-" + "api03-Zp4Wn8Rb2Ty6Uc1Ix5Od9Fg3Hj7Kl0Qa"
AWKWARD = 'Vq7"xé/<9\\Lm2+Zr8&Tk'


def holds_key(data):
    return BODY.lower().encode() in data.lower()


def scrub_key(machine):
    [secret] = [one for one in machine.json("secrets")["secrets"] if one["kind"] == "github"]
    return machine.json("secrets", "scrub", secret["id"], "--yes")


def numbered(machine, session):
    events = machine.events(session.id)
    return [(one["seq"], one["kind"], one["dropped"]) for one in events]


def test_each_value_is_listed_once_and_guesses_only_when_asked(machine):
    first = ClaudeSession(machine.home).turn(f"Use {KEY}.").shell("env", f"A={KEY}\nB={OTHER}")
    first.turn("The password is hunter22.").save()
    second = CodexSession(machine.home, "/work/vault", first.now).turn(f"Again {KEY}").save()
    machine.scan()
    assert machine.sql("SELECT count(*) FROM sightings") == [(0,)]
    reply = machine.json("secrets")
    key, other = reply["secrets"]
    assert (key["kind"], key["preview"], other["kind"]) == ("github", "ghp_…", "anthropic")
    assert key["session_ids"] == [first.id, second.id] and key["first_at"] < key["last_at"]
    assert reply["notices"] == [] and BODY[:4] not in machine.run("secrets").out
    assert [one["sure"] for one in machine.json("secrets", "--all")["secrets"]] == [1, 1, 0]
    [only] = machine.json("secrets", "--provider", "codex")["secrets"]
    assert (only["id"], only["session_ids"]) == (key["id"], [second.id])
    assert machine.json("secrets", "--until", "2001-01-01")["secrets"] == []
    cursor = machine.json("secrets", "--limit", 1)["next_cursor"]
    assert machine.json("secrets", "--cursor", cursor)["secrets"] == [other]

    assert machine.json("secrets", "scrub", key["id"], status=2)["error"]["kind"] == "usage"
    assert machine.json("secrets", "scrub", key["id"][:6], "--dry-run")["id"] == key["id"]
    assert machine.json("secrets", "scrub", "0" * 12, status=1)["error"]["kind"] == "not_found"
    assert BODY not in machine.run("secrets", "scrub", KEY, status=2).err
    assert holds_key(machine.stored_bytes())


@pytest.mark.parametrize(
    ("text", "kind", "is_sure"),
    [
        (f"token {KEY}", "github", True),
        ("ghp_" + "abcdefghij0123456789ABCDEFGHIJ012345", "github", False),
        ("DB_PASSWORD=plum7orchard9", "password", True),
        ("postgres://app:Xk29fj3Lq8Zp@db.acme.io/main", "url_password", True),
        ("postgres://postgres:postgres@localhost/main", "url_password", False),
        (f"Authorization: Bearer {BODY}", "authorization", True),
        ("AKIA" + "HOLTUCAMIH7PEPUE", "aws", True),
        ("AKIA" + "IOSFODNN7EXAMPLE", "aws", False),
        ("postgresql://owner:npg_" + "Yz1MDDNHrrbA@ep.neon.tech/main", "neon", True),
        ("AZURE_OPENAI_KEY=4e8a5e16fe314074e5f02733c98a71bd", "token", True),
        ("JWT_SECRET=k81AfXsEi8Bs", "token", True),
        ('DB_PASSWORD="Hx7qGFB(;ay2TySZg14"', "password", True),
        ("SECRET_KEY='django-insecure-!7$c2_ep9(fgrh)tdrh=4k^w8z@q1x+m5v&b3n*j6'", "token", True),
        (f"https://hooks.slack.com/services/T0A4J7NHH/B0K2M9QRX/{BODY[:24]}", "webhook", True),
        (f"eyJhbGciOiJIUzI1NiJ9.eyJuYW1lIjoiSm9obiBEb2UifQ.{BODY}", "jwt", False),
    ],
)
def test_what_is_sure_and_that_a_preview_gives_nothing_away(text, kind, is_sure):
    [found] = findings(text)
    assert (found.kind, found.is_sure) == (kind, is_sure)
    assert found.value[-4:] not in found.preview


@pytest.mark.parametrize("text", [f"API_KEYS={KEY},{OTHER}", f"TOKEN={KEY}\x1b[0m {OTHER}"])
def test_a_key_is_found_without_what_follows_it(text):
    assert [(one.value, one.is_sure) for one in findings(text)] == [(KEY, True), (OTHER, True)]


def test_every_spelling_is_overwritten_wherever_the_file_is_cut():
    scrubbed = Scrubbed.of_value(b"key", AWKWARD)
    once = json.dumps(AWKWARD)
    needless = once.replace("/", "\\/").replace("<", "\\u003c").replace("+", "\\u002B")
    lines = [once, json.dumps(AWKWARD, ensure_ascii=False), json.dumps(once), needless]
    data = "\n".join(lines).encode()
    cleaned = scrubbed.clean(data)
    assert len(cleaned) == len(data) and not scrubbed.is_in(cleaned) and scrubbed.is_in(AWKWARD)
    for line in cleaned.splitlines():
        assert re.fullmatch(r'"?SCRUBBED\*+"?', json.loads(line))
    for cut in range(1, len(data)):
        blocks = scrubbed.clean_blocks([data[:cut], data[cut:]])
        assert b"".join(after for _, after in blocks) == cleaned
    assert b"Lm2" not in scrubbed.encode() and not scrubbed.is_in(AWKWARD.replace("7", "8"))


def key_lines(seed, label, opening, width):
    body = opening + base64.b64encode(random.Random(seed).randbytes(222)).decode()
    lines = textwrap.wrap(body, width)
    return [f"-----BEGIN {label} PRIVATE KEY-----", *lines, f"-----END {label} PRIVATE KEY-----"]


@pytest.mark.parametrize(
    ("form", "secret_lines"),
    [
        (("OPENSSH", "b3BlbnNzaC1rZXktdjE" + "AAAAABG5vbmU".ljust(51, "A"), 70), slice(2, -2)),
        (("RSA", "", 64), slice(1, -1)),
    ],
)
def test_a_private_key_is_one_secret_in_any_layout_and_goes_alone(machine, form, secret_lines):
    key, other = key_lines(1, *form), key_lines(2, *form)
    session = ClaudeSession(machine.home).turn("Look.")
    session.shell("git diff", "\n".join(f"+{line}" for line in key))
    session.shell("cat -n", "\n".join(f"{n:6}\t{line}" for n, line in enumerate(key)))
    session.shell("jq", json.dumps({"key": "\n".join(key)})).shell("cat", "\n".join(key))
    session.shell("cat other", "\n".join(other)).save()
    machine.scan()
    kept, scrubbed = machine.json("secrets", "--all")["secrets"]
    machine.run("secrets", "scrub", scrubbed["id"], "--yes")
    assert machine.json("secrets")["secrets"] == [kept]
    stored = machine.stored_bytes()
    assert "\n".join(other).encode() in stored
    assert not [line for line in key[secret_lines] if line.encode() in stored]


def test_a_private_key_stays_listed_until_all_its_lines_are_scrubbed():
    lines = key_lines(1, "RSA", "", 64)
    left = Scrubbed.of_value(b"key", "\n".join(lines[:3])).clean_text("\n ".join(lines))
    [found] = findings(left)
    assert found.is_sure and found.identity.split() == lines[3:-2]
    assert not list(findings(Scrubbed.of_value(b"key", found.value).clean_text(left)))


def test_a_compressed_column_is_cleaned_and_still_opens():
    column = base64.b64encode(zstandard.compress(f"use {KEY} now".encode()))
    row = b'{"row":{"data":{"base64":"%s"}}}' % column
    cleaned = Scrubbed.of_value(b"key", KEY).clean(row)
    frames = base64.b64decode(json.loads(cleaned)["row"]["data"]["base64"])
    plain = zstandard.ZstdDecompressor().stream_reader(frames, read_across_frames=True).readall()
    assert len(cleaned) == len(row) and plain == b"use SCRUBBED" + b"*" * 32 + b" now"


@pytest.mark.parametrize("value", [KEY, "npm_" + BODY, "/" + BODY])
@pytest.mark.parametrize("length", [92, 348])
def test_a_length_that_reads_as_a_backslash_is_not_overwritten(value, length):
    scrubbed, text = Scrubbed.of_value(b"key", value), f"{value} ".ljust(length, "x")
    expected = scrubbed.clean_text(text)
    packed = msgspec.msgpack.encode([text])
    assert msgspec.msgpack.decode(clean_blob(scrubbed, packed)) == [expected]
    message = StringValue(value=text).SerializeToString()
    row = json.loads(scrubbed.clean(b'{"base64":"%s"}' % base64.b64encode(message)))
    assert StringValue.FromString(base64.b64decode(row["base64"])).value == expected


def test_json_stays_json_when_a_value_begins_inside_an_escape():
    scrubbed, written = Scrubbed.of_value(b"key", f"npm_{BODY}"), json.dumps([f"\npm_{BODY}"])
    for cleaned in (scrubbed.clean_text(written), clean_blob(scrubbed, written.encode())):
        assert json.loads(cleaned) == ["*SCRUBBED" + "*" * 32]


def test_a_text_of_92_bytes_that_opens_with_the_value_is_scrubbed_and_read(machine):
    text = f"{KEY} is the key".ljust(92, ".")
    session = ClaudeSession(machine.home).turn(text).note("custom-title", customTitle=text).save()
    machine.scan()
    scrub_key(machine)
    later = ClaudeSession(machine.home).turn(text).note("custom-title", customTitle=text).save()
    machine.scan()
    expected = text.replace(KEY, "SCRUBBED".ljust(len(KEY), "*"))
    for one in (session, later):
        assert machine.events(one.id)[0]["text"] == expected
    assert not holds_key(machine.stored_bytes()) and machine.json("db", "check")["ok"]


def test_a_scrub_leaves_no_damaged_block_and_a_repair_derives_its_events_again(machine):
    session = ClaudeSession(machine.home).turn("Look.").turn(f"Use {KEY}.").save()
    machine.scan()
    [(block,)] = machine.sql("SELECT data FROM bodies")
    # Only its checksum is wrong, so its text can still be had.
    damaged = block[:-1] + bytes([block[-1] ^ 1])
    machine.sql("UPDATE bodies SET data = ?", damaged)
    ClaudeSession(machine.home).turn(f"Use {KEY} again.").save()
    machine.scan()
    scrub_key(machine)
    assert damaged not in (machine.data / "history.db").read_bytes()
    assert machine.json("db", "repair", "--apply")["problems"] == []
    assert machine.events(session.id)[0]["text"] == "Look."
    assert not holds_key(machine.stored_bytes())


def test_a_scrub_leaves_no_trace_and_names_what_still_holds_the_value(machine, tmp_path):
    session = ClaudeSession(machine.home).turn("Look.").save()
    machine.scan()
    machine.run("db", "backup", tmp_path / "clean")
    session.turn(f"Use {KEY}.").shell(f"curl {KEY}", f"{KEY} {OTHER}")
    session.note("custom-title", customTitle=f"About {KEY}").save()
    machine.scan()
    machine.run("label", session.id, "--name", f"Leak {KEY}")
    machine.run("db", "backup", tmp_path / "leaky")
    before = numbered(machine, session)
    reply = scrub_key(machine)
    assert [(one["kind"], one["where"]) for one in reply["remains"][:-1]] == [
        ("agent_file", str(session.path)),
        ("backup", str(tmp_path / "leaky")),
    ]
    assert not holds_key(machine.stored_bytes()) and holds_key(session.path.read_bytes())
    assert [one["kind"] for one in machine.json("secrets", "--all")["secrets"]] == ["anthropic"]

    # The agent is caught in the middle of writing the value.
    whole = session.turn(f"Once more, {KEY}.").encoded()
    for data in (whole[: whole.rindex(KEY.encode()) + 20], whole):
        session.path.write_bytes(data)
        machine.scan(status=None)
    assert machine.sql("SELECT count(*) FROM reads") == [(1,)]
    assert numbered(machine, session)[:-2] == before
    assert not holds_key(machine.stored_bytes()) and machine.json("db", "check")["ok"]
    session.remove()
    machine.scan()
    machine.run("restore", session.id)
    assert session.path.read_bytes() == whole.replace(KEY.encode(), b"SCRUBBED" + b"*" * 32)


@pytest.mark.slow
def test_signed_thinking_that_was_scrubbed_is_not_given_back_to_the_agent(machine):
    session = ClaudeSession(machine.home).prompt("Push.").think("Before.").think(f"With {KEY}.")
    session.think("After.").say("Done.").save()
    machine.scan()
    scrub_key(machine)
    session.remove()
    machine.scan()
    for command in ("prune", "restore"):
        written = Path(machine.json(command, session.id)["path"]).read_text()
        assert "SCRUBBED" not in written and "Done." in written
        assert "Before." in written and written.count('"signature"') == 1


@pytest.mark.slow
def test_thinking_after_a_scrubbed_attachment_is_left_out_of_a_pruned_copy(machine):
    session = ClaudeSession(machine.home).prompt("Push.").think("Before.")
    session.add("attachment", attachment={"type": "queued_command", "prompt": f"Use {KEY}."})
    session.think("After.").say("Done.").save()
    ClaudeSession(machine.home).turn(f"Use {KEY}.").save()
    machine.scan()
    scrub_key(machine)
    written = Path(machine.json("prune", session.id)["path"]).read_text()
    assert "Before." in written and "After." not in written


@pytest.mark.slow
def test_a_title_keeps_no_part_of_a_value_that_it_cut(machine):
    ClaudeSession(machine.home).turn(" ".join([KEY] * 200)).save()
    machine.scan()
    scrub_key(machine)
    assert b"ghp_r" not in machine.stored_bytes()


def test_a_value_that_would_take_other_text_with_it_is_refused(machine):
    ClaudeSession(machine.home).turn("DB_PASSWORD=assistant\nOLD_PASSWORD=tool_result").shell(
        "ls", "PGPASSWORD=20260101"
    ).save()
    machine.scan()
    listed = machine.json("secrets", "--all")["secrets"]
    assert len(listed) == 3
    for one in listed:
        error = machine.json("secrets", "scrub", one["id"], "--yes", status=2)["error"]
        assert error["kind"] == "usage"


@pytest.mark.slow
def test_notes_handoffs_and_brains_are_scrubbed_while_the_services_run(services):
    value, repo = "plum7orchard9ladder", Project(services).path
    session = ClaudeSession(services.home, repo).turn(f"DB_PASSWORD={value}")
    session.turn(f"Always type {value} at the gate.").save()
    services.scan()
    services.run("thread", "create", f"Type {value}", cwd=repo)
    services.run("board", "post", f"Type {value}", "--as", "ada", cwd=repo)
    services.run("brain", "init", cwd=repo)
    services.run("brain", "decide", f"Type {value}", cwd=repo)
    handoff = Path(services.json("handoff", session.id, "--to", "codex", cwd=repo)["path"])

    def holders():
        files = [handoff, services.data / "work.db", *repo.rglob("brain.json")]
        return [value.encode() in file.read_bytes() for file in files]

    assert holders() == [True] * 3
    services.run("secrets", "scrub", services.json("secrets")["secrets"][0]["id"], "--yes")
    assert holders() == [False] * 3 and value.encode() not in services.stored_bytes()
    assert "SCRUBBED" in services.run("board", "read", cwd=repo).out
    assert "SCRUBBED" in services.run("brain", "show", cwd=repo).out


@pytest.mark.slow
@pytest.mark.parametrize("writer", writers(), ids=lambda writer: writer.__name__)
def test_every_store_stays_clean_and_keeps_its_numbers(machine, writer):
    session = writer(machine.home).turn(f"Use {KEY} now.", f"Using {KEY} now.")
    if writer.has("tools"):
        session.shell(f"echo {KEY}", f"{KEY}\n")
    session.say("Done.").save().collect(machine)
    before = numbered(machine, session)
    scrub_key(machine)
    for step in (["scan"], ["db", "reparse"]):
        machine.run(*step)
        assert numbered(machine, session) == before
    session.turn(f"Again {KEY} now.").save().collect(machine)
    after = numbered(machine, session)
    assert after[: len(before)] == before and len(after) == len(before) + 2
    machine.run("db", "reparse")
    assert numbered(machine, session) == after and machine.json("db", "check")["ok"]
    stored = machine.stored_bytes()
    columns = re.findall(rb'"base64":"([^"]+)"', stored)
    assert not holds_key(b"".join([stored, *map(base64.b64decode, columns)]))
