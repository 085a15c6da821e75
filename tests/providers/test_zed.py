from agents.base import write_rows
from agents.zed import DATABASE, SCHEMA
from harness import prompts, texts
from samples import needs_samples, scanned


def test_every_version_of_a_thread_is_read_beside_damaged_ones(machine):
    def said(number, role, text, **more):
        return {"id": number, "role": role, "segments": [{"type": "text", "text": text}], **more}

    call = {"tool_uses": [{"id": "t", "name": "read_file", "input": {"path": "api/a.py"}}]}
    result = {"tool_results": [{"tool_use_id": "t", "is_error": False, "content": "pass"}]}
    asked, spent = said(0, "user", "Look.", context="attached"), {"input_tokens": 5}
    mention = {"Mention": {"uri": {"File": {"abs_path": "/w/b.py"}}, "content": "its body"}}
    threads = {
        "0.0": [{"id": 0, "role": "user", "text": "Look."}],
        "0.1": [asked, said(1, "assistant", "", **call), said(2, "user", "", **result)],
        "0.2": [
            asked,
            said(1, "assistant", "", **call, **result),
            said(2, "user", "Go on", is_hidden=True),
        ],
        "0.3": [{"User": {"content": [{"Text": "See "}, mention, {"Text": " first."}]}}, "Resume"],
    }
    row = {"summary": "", "updated_at": "2026-03-02T09:00:00.123456789+00:00", "data_type": "json"}
    row |= {"folder_paths": "/w/api\n/w/web", "folder_paths_order": "1,0"}
    rows = [
        row | {"id": name, "data": {"messages": one, "request_token_usage": [spent] * 2}}
        for name, one in threads.items()
    ]
    rows += [
        row | {"id": "torn", "data_type": "zstd", "data": b"no frame"},
        row | {"id": "next", "data": {"version": "9"}},
    ]
    write_rows(machine.home / DATABASE, SCHEMA, threads=rows)
    reasons = " ".join(one["reason"] for one in machine.scan("-p", "zed", status=3)["problems"])
    assert ("torn: damaged zstd" in reasons, "next is of an unknown generation" in reasons) == (
        True,
        True,
    )
    assert [(one["cwd"], one["tokens"]["input"]) for one in machine.sessions().values()] == [
        ("/w/web", 5)
    ] * 4
    events = {name: machine.events(f"zed:{name}") for name in threads}
    assert [prompts(one) for one in events.values()] == [["Look."]] * 3 + [["See @/w/b.py first."]]
    for name in ("0.1", "0.2"):
        assert (events[name][2]["tool"]["paths"], texts(events[name], "tool_result")) == (
            ["/w/api/a.py"],
            ["pass"],
        )
    assert texts(events["0.3"], origin="injected") == ["its body"]


@needs_samples
def test_sample_with_five_columns(machine):
    [session] = scanned(machine, "zed/doc-example").values()
    kinds = [
        event["kind"] for event in machine.events(session["id"]) if event["origin"] != "injected"
    ]
    assert (session["title"], session["cwd"], session["model"]) == ("Fix pager", "", "m1")
    assert kinds == ["user", "thinking", "assistant", "tool_call", "tool_result", "compaction"]


@needs_samples
def test_sample_with_two_generations(machine):
    sessions = scanned(machine, "zed/two-generations")
    assert [one["cwd"] for one in sessions.values()] == ["/workspace/registry-demo"] * 2
    for name in sessions:
        assert [event["kind"] for event in machine.events(name)] == [
            "user",
            "thinking",
            "assistant",
        ]
