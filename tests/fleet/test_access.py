"""Tokens and TLS, on every RPC that the services offer."""

import json
import re
import subprocess
import sys
from hashlib import sha256

import certificates
import grpc
import pytest
from agents import ClaudeSession
from continuity.workbench import Project
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2
from harness import ROOT, prompts
from porting.sessions import KEY

from fleet.conftest import READ_TOKEN, TOKEN
from ingest_worker import providers
from ingest_worker.fleet import wire
from ingest_worker.provider_kit.batch import Batch, Chunk, FileBatch
from threadline import __version__
from threadline.store import blobs
from threadline.v1 import (
    continuity_pb2,
    continuity_pb2_grpc,
    fleet_pb2,
    fleet_pb2_grpc,
    hooks_pb2,
    ingest_pb2,
    lifecycle_pb2,
    search_pb2,
)

_FILES = {"ingest": [ingest_pb2, fleet_pb2], "search": [search_pb2], "continuity": [continuity_pb2]}
_CONTINUITY_WRITES = {
    *("Prepare", "PlanRestore", "RecordFiring", "CreateThread", "UpdateThread", "ChangeLease"),
    *("CreateCheckpoint", "UpdateCheckpoint", "RestoreCheckpoint", "EditBrain", "ForgetDerived"),
    *("OpenTask", "MoveTask", "VerifyTask", "PostNote", "ScrubWork"),
}


def channel_to(site, service):
    credentials = grpc.ssl_channel_credentials(site.certificate.read_bytes())
    return grpc.secure_channel(
        f"localhost:{site.ports[service]}", credentials, [("grpc.enable_http_proxy", 0)]
    )


def outcome(channel, method, token):
    metadata = [("authorization", f"Bearer {token}")] if token is not None else []
    call = channel.stream_stream(f"/{method.containing_service.full_name}/{method.name}")
    try:
        next(call(iter([b""]), timeout=30, metadata=metadata), None)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.mark.parametrize("service", _FILES)
def test_every_rpc_refuses_a_wrong_token_no_token_and_a_read_only_token_on_a_write(served, service):
    files = [*_FILES[service], lifecycle_pb2, health_pb2, reflection_pb2]
    methods = [
        m
        for file in files
        for one in file.DESCRIPTOR.services_by_name.values()
        for m in one.methods
    ]
    assert len(methods) > 15
    with channel_to(served, service) as channel:
        for method in methods:
            owner = method.containing_service.name
            strangers = {
                outcome(channel, method, token)
                for token in (None, "", "wrong", TOKEN[:-1], f"{TOKEN}x")
            }
            assert strangers == {
                "OK" if (owner, method.name) == ("Health", "Check") else "UNAUTHENTICATED"
            }, method.name
            writes = (
                owner in ("IngestService", "FleetService", "LifecycleService")
                or method.name in _CONTINUITY_WRITES
            )
            needs_raw = method.name == "ReadOriginals"
            assert (outcome(channel, method, READ_TOKEN) == "PERMISSION_DENIED") == (
                writes or needs_raw
            ), method.name


def test_a_read_only_token_reads_masked_text_and_nothing_else(served):
    owner, guest = served.host("owner"), served.host("guest", THREADLINE_TOKEN=READ_TOKEN)
    session = ClaudeSession(owner.home).turn(f"The gate key is {KEY}").save()
    owner.scan()
    assert KEY in prompts(owner.events(session.id, "--no-redact"))[0]
    assert prompts(guest.events(session.id)) == ["The gate key is [REDACTED]"]
    assert guest.found(KEY[:12]) == []
    assert served.archive.json("status")["notices"] == [], (
        "`serve ingest` keeps the archive current"
    )
    for words in (
        ["show", session.id, "--no-redact"],
        ["prune", session.id],
        ["forget", session.id, "--yes"],
        ["scan"],
    ):
        assert guest.json(*words, status=1)["error"]["kind"] == "forbidden"
    assert (
        guest.json("list", status=1, env={"THREADLINE_TOKEN": "wrong"})["error"]["kind"]
        == "unauthenticated"
    )
    assert KEY not in str([served.log(process) for process in served.processes])


@pytest.mark.slow
def test_a_read_only_token_gets_the_context_and_the_brain_and_cannot_change_them(served):
    owner = Project(served.host("gardener"))
    guest = served.host("visitor", THREADLINE_TOKEN=READ_TOKEN, THREADLINE_INGEST_ADDRESS="")
    owner.session().turn("Graft the medlar.").save()
    owner.run("brain", "init")
    owner.run("brain", "decide", "Graft in March", "--why", "The sap rises")
    owner.machine.scan()
    here = {"cwd": owner.path}
    assert "Graft the medlar" in guest.json("context", **here)["text"]
    assert "Graft in March" in guest.run("brain", "show", **here).out
    assert (
        guest.json("brain", "why", "march", **here)["decisions"][0]["rationale"] == "The sap rises"
    )
    for words in (["brain", "decide", "Fell it"], ["brain", "init"], ["handoff", "--to", "codex"]):
        assert guest.json(*words, status=1, **here)["error"]["kind"] == "forbidden"
    with channel_to(served, "continuity") as channel:
        for fields in ({"folder": "/handoffs"}, {"session": "claude:new"}):
            with pytest.raises(grpc.RpcError) as refusal:
                continuity_pb2_grpc.ContinuityServiceStub(channel).WriteContext(
                    hooks_pb2.WriteContextRequest(**fields),
                    30,
                    [("authorization", f"Bearer {READ_TOKEN}")],
                )
            assert refusal.value.code() == grpc.StatusCode.PERMISSION_DENIED


def test_an_error_that_repeats_a_long_argument_still_arrives(served):
    error = served.host("verbose").json("list", "--host", "梨" * 30_000, status=1)["error"]
    assert error["kind"] == "not_found" and len(error["message"]) < 600


def test_a_client_trusts_only_the_certificate_it_was_given(served, tmp_path):
    other, _ = certificates.make(tmp_path)
    guest = served.host("doubter", THREADLINE_INGEST_ADDRESS="")
    assert {one["state"] for one in guest.json("services", "status")["services"]} == {"running"}
    for certificate in (other, ""):
        error = guest.json("list", status=1, env={"THREADLINE_TLS_CA": str(certificate)})["error"]
        assert error["kind"] == "unreachable" and "tls_ca" in error["fix"]
    assert "remote.ingest" in guest.json("scan", status=2)["error"]["fix"]


def test_off_loopback_a_service_needs_tls(machine):
    for env in ({}, {"THREADLINE_TOKEN": TOKEN}):
        for address in ("0.0.0.0:0", "[::]:0"):
            assert (
                "needs TLS"
                in machine.run("serve", "search", "--listen", address, env=env, status=2).err
            )


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"THREADLINE_SEARCH_ADDRESS": "https://archive"}, "remote.search"),
        ({"THREADLINE_BROKER_URL": "amqp://queue"}, "remote.broker_url"),
        ({"THREADLINE_HOST_ID": "two words"}, "remote.host_id"),
        (
            {"THREADLINE_SEARCH_ADDRESS": "localhost:1", "THREADLINE_TOKEN_FILE": "/absent"},
            "/absent",
        ),
        ({"THREADLINE_SEARCH_ADDRESS": "localhost:1", "THREADLINE_TOKEN": "clé"}, "ASCII"),
    ],
)
def test_a_bad_remote_setting_is_named(machine, env, named):
    assert named in machine.run("list", env=env, status=2).err


@pytest.mark.parametrize("fault", ["noise", "digest", "slice"])
def test_a_malformed_batch_is_refused_whole(served, fault):
    source = fleet_pb2.ListedSource(key=fault, native_id=fault, path="/a.jsonl", stamp=1)
    opening = fleet_pb2.Opening(
        host=fleet_pb2.Host(id="faulty", version=__version__), provider="claude", source=source
    )
    opening.parser_version = providers.version_of("claude")
    file = FileBatch(
        "a", "/a.jsonl", True, [Chunk(sha256(b"said").digest(), 4, blobs.compress(b"sent"))]
    )
    bad = fleet_pb2.Slice(
        data=b"\xff" * (9 if fault == "noise" else wire.SLICE_BYTES + 1), ends_batch=True
    )
    slices = (
        wire.slices(Batch(files=[file], last=True))
        if fault == "digest"
        else [fleet_pb2.DeliverRequest(slice=bad)]
    )
    requests = [
        fleet_pb2.DeliverRequest(opening=opening),
        fleet_pb2.DeliverRequest(source=source),
        *slices,
    ]
    with channel_to(served, "ingest") as channel, pytest.raises(grpc.RpcError) as refusal:
        list(
            fleet_pb2_grpc.FleetServiceStub(channel).Deliver(
                iter(requests), 30, [("authorization", f"Bearer {TOKEN}")]
            )
        )
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert served.archive.sql("SELECT 1 FROM files WHERE path = '/a.jsonl'") == []
    assert "host_behind" in [notice["kind"] for notice in served.archive.json("list")["notices"]]


def test_a_fault_is_logged_without_the_text_that_it_quotes():
    code = (
        "import logging; from threadline.system import logs;"
        " logs.start('ingest', logging.StreamHandler())\n"
        "try: int('private words')\n"
        "except ValueError as error:\n"
        "    logging.getLogger('ingest_worker.x').exception('It failed')\n"
        "    logging.getLogger('huey').error('Failed %s', error)"
    )
    logged = subprocess.run(
        [sys.executable, "-c", code], env={}, capture_output=True, text=True
    ).stderr
    assert "private" not in logged
    assert [json.loads(line).get("error") for line in logged.splitlines()] == ["ValueError", None]


def test_the_client_on_the_reference_page_runs(served):
    host = served.host("example")
    session = ClaudeSession(host.home).turn("Why does the webhook retry twice?").save()
    host.scan()
    (code,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference.md").read_text("utf-8"), re.DOTALL
    )
    env = host.env | {"THREADLINE_TOKEN": READ_TOKEN}
    assert session.id in subprocess.check_output(
        [sys.executable, "-c", code, "webhook retry"], env=env, text=True
    )
