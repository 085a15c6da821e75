"""What Gemini's, Grok's, Kimi's and pi's writers take from the agent's folder, and what they do
without it.
"""

import json

import pytest

from continuity_service.port import writers
from continuity_service.port.conversation import Turn
from continuity_service.port.target import Draft
from gateway_cli.port import destinations
from threadline.errors import ThreadlineError

SHOP = "/work/Pear Shop"


def written(agent, folder, files, cwd=SHOP):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    facts = destinations.facts(agent, folder, cwd)
    return writers.target(agent).write(Draft([Turn("Hello", answer="Hello")], cwd, facts=facts))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"projects.json": "[torn"}, "pear-shop"),
        ({"tmp/pear-shop/.project_root": "/other/Pear Shop"}, "pear-shop-1"),
        (
            {"projects.json": json.dumps({"projects": {"/other/Pear Shop": "pear-shop"}})},
            "pear-shop-1",
        ),
        ({"history/pear-shop-4/.project_root": f"{SHOP}\n"}, "pear-shop-4"),
    ],
)
def test_gemini_gets_the_projects_own_folder_and_never_anothers(tmp_path, files, expected):
    assert written("gemini", tmp_path, files).files[0].path.startswith(f"tmp/{expected}/chats/")


def test_grok_keeps_the_persons_model(tmp_path):
    summary = written("grok", tmp_path, {"config.toml": '[models]\ndefault = "own"'}).files[-1]
    assert json.loads(summary.data)["current_model_id"] == "own"


def test_a_long_path_is_refused_until_grok_has_named_its_folder(tmp_path):
    cwd = "/work/" + "梨" * 30
    with pytest.raises(ThreadlineError) as refused:
        written("grok", tmp_path, {}, cwd)
    assert refused.value.kind == "not_found"
    assert (
        written("grok", tmp_path, {"sessions/work-1f/.cwd": cwd}, cwd)
        .files[0]
        .path.startswith("sessions/work-1f/")
    )


def test_kimi_is_resumed_with_its_default_model_or_asks_for_one(tmp_path):
    unset = written("kimi", tmp_path, {"config.toml": "[torn"})
    assert "--model" in unset.advice and "--model" not in unset.resume
    assert written("kimi", tmp_path, {"config.toml": 'default_model = "own"'}).resume[-2:] == [
        "--model",
        "own",
    ]


def test_pi_ends_on_the_persons_model(tmp_path):
    settings = json.dumps({"defaultProvider": "local", "defaultModel": "own"})
    last = json.loads(
        written("pi", tmp_path, {"settings.json": settings}).files[0].data.splitlines()[-1]
    )
    assert (last["type"], last["provider"], last["modelId"]) == ("model_change", "local", "own")
