"""Every session that we write for Codex names a provider that Codex has, or its terminal would take
no input.
"""

import json
from pathlib import Path

import pytest
from agents import CodexSession

from gateway_cli.agents import codex as codex_module

OWN = 'model_provider = "own"\n[model_providers.own]\n[model_providers.spare]\n'


def configure(project, text):
    (project.machine.home / ".codex").mkdir(exist_ok=True)
    (project.machine.home / ".codex/config.toml").write_text(text)


def records(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def provider(path):
    return records(path)[0]["payload"]["model_provider"]


def test_each_command_that_writes_a_session_names_it(project):
    configure(project, OWN)
    source = (
        project.session()
        .turn("Retry the failed webhooks with a backoff.", "They now retry.")
        .save()
    )
    project.run("scan")
    paths = [
        project.json("pack", "retry failed webhooks with a backoff", "--to", "codex")["written"][
            "path"
        ],
        *(
            project.json(command, source.id, "--to", "codex")["path"]
            for command in ("port", "splice", "loom")
        ),
        project.json("switch", "codex", source.id, "--mode", "transcript")["path"],
    ]
    assert [provider(path) for path in paths] == ["own"] * 5


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", "openai"),
        ("[torn", "openai"),
        (f'{OWN}[profiles.home]\nmodel_provider = "spare"', "own"),
        (f'profile = "home"\n{OWN}[profiles.home]\nmodel_provider = "spare"', "spare"),
        (f'profile = "home"\n{OWN}[profiles.home]\nmodel = "small"', "own"),
    ],
)
def test_it_is_the_one_that_codex_would_choose(project, settings, expected):
    configure(project, settings)
    source = project.session().turn("Water the pears.").save()
    assert provider(project.json("port", source.id, "--to", "codex")["path"]) == expected


def test_the_systems_settings_lie_under_the_persons_and_the_managed_ones_over_them(
    tmp_path, monkeypatch
):
    system, own, managed = layers = [
        tmp_path / f"{name}.toml" for name in ("system", "own", "managed")
    ]
    monkeypatch.setattr(codex_module, "layers", lambda folder: layers)
    for file in (system, own, managed):
        file.write_text(f'model_provider = "{file.stem}"')
        assert codex_module.port_facts(tmp_path, "")["provider"] == file.stem


@pytest.mark.parametrize(
    ("original", "expected"), [("spare", "spare"), ("gone", "own"), (None, "own")]
)
def test_a_pruned_copy_keeps_its_originals_while_codex_has_it(project, original, expected):
    configure(project, OWN)
    source = project.session(CodexSession).turn("Water the pears.").save()
    header, *rest = records(source.path)
    header["payload"]["model_provider"] = original
    applied = {
        "type": "thread_settings_applied",
        "thread_settings": {"model_provider_id": original},
    }
    rest.append({**rest[-1], "type": "event_msg", "payload": applied})
    source.path.write_text("".join(f"{json.dumps(record)}\n" for record in [header, *rest]))
    path = project.json("prune", source.id)["path"]
    assert (
        provider(path)
        == records(path)[-1]["payload"]["thread_settings"]["model_provider_id"]
        == expected
    )
