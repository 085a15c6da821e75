from agents.base import write
from agents.lmstudio import block
from harness import texts
from samples import needs_samples, scanned


def test_versions_markers_failures_and_the_old_format(machine):
    def reply(*steps):
        return {"role": "assistant", "steps": steps}

    ms, spent = (
        1772442000000,
        {"identifier": "pear-7b", "stats": {"promptTokensCount": 9, "predictedTokensCount": 2}},
    )
    channels = (
        "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|"
        "message|>Autumn."
    )
    denied = {
        "type": "toolStatus",
        "callId": 1,
        "statusState": {"status": {"type": "toolCallDenied"}},
    }
    chosen = reply(
        block(ms, "Label", style={"type": "customLabel"}, genInfo=spent),
        block(
            ms + 1, channels, {"type": "toolCallRequest", "callId": 1, "name": "ls"}, genInfo=spent
        ),
        denied,
    )
    asked = {
        "role": "user",
        "content": [{"type": "text", "text": "When?"}],
        "preprocessed": {"content": "Long form"},
    }
    turns = [
        {"currentlySelected": 5, "versions": [asked]},
        {
            "currentlySelected": 0,
            "versions": [chosen, reply(block(ms + 2, "<think>Er.</think>Spring."))],
        },
    ]
    folder = machine.home / "moved/conversations"
    write(machine.home / ".lmstudio-home-pointer", f"{folder.parent}\n")
    write(folder / "1.conversation.json", {"name": "Untitled", "messages": turns})
    for name in ("1", "2"):
        write(folder / f"{name}.chat.json", {"messages": [{"role": "user", "content": "When?"}]})
    write(folder / "2.metadata.chat.json", {"name": "Seasons"})
    machine.scan("-p", "lmstudio")
    sessions, events = machine.sessions(), machine.events("lmstudio:1")
    assert {name: one["title"] for name, one in sessions.items()} == {
        "lmstudio:1": "When?",
        "lmstudio:2": "Seasons",
    }
    assert (sessions["lmstudio:1"]["model"], sessions["lmstudio:1"]["tokens"]["input"]) == (
        "pear-7b",
        9,
    )
    assert texts(events, abandoned=True) == ["Er.", "Spring."]
    assert texts(events, abandoned=False) == ["When?", "Hmm.", "Autumn.", "", "toolCallDenied"]
    assert (texts(events, "thinking"), events[-1]["tool"]["is_error"]) == (["Er.", "Hmm."], True)


@needs_samples
def test_sample(machine):
    [session] = scanned(machine, "lmstudio/doc-example").values()
    assert (session["title"], session["model"]) == ("Regex help", "org/m1")
    assert (session["tokens"]["input"], session["tokens"]["output"]) == (9, 2)
    assert texts(machine.events(session["id"])) == ["hi", "hm", "Hello"]
