"""A tool's arguments, as JSON values and as they reach a port."""

import pytest
from continuity.workbench import Project

from masking.labelled import cases
from threadline.redaction import MASK, redact_value


@pytest.mark.parametrize(
    "frame",
    [
        lambda secret: {
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "REGION", "value": "north2"}]
        },
        lambda secret: {"command": ["redis-cli", "-h", "cache7", "-a", secret, "ping"]},
        lambda secret: {"command": ["bash", "-lc", f'sshpass -p "{secret}" ssh web1']},
        lambda secret: {
            "headers": {"Authorization": f"Basic {secret}", "Cookie": f"lang=en; sid={secret}"}
        },
        lambda secret: {"arguments": f'{{"body": "user: ana\\npassword: {secret}\\n"}}'},
        lambda secret: {"api_keys": [f"{secret}{secret}" if secret != MASK else MASK]},
    ],
)
def test_a_secret_among_arguments_is_masked_and_nothing_else(frame):
    assert redact_value(frame("k7Rw2Zp9Xc4Ln8")) == frame(MASK)


def test_a_port_keeps_code_that_only_handles_secrets(machine):
    project = Project(machine)
    code = "\n".join(case.text for case in cases("harmless"))
    session = project.session().prompt("Write the login form.")
    session.tool("Write", {"file_path": "login.txt", "content": code}, "Written.").save()
    machine.scan()
    assert MASK not in machine.run("show", session.id, "--full", "--json").out
    done = project.run("port", session.id, "--to", "codex", "--dry-run")
    assert "masked" not in done.out + done.err
