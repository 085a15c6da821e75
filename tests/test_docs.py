import re
import shlex

import pytest
from harness import ROOT

from gateway_cli.cli.app import tree

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_example_names_a_real_command_and_its_options():
    root = tree()
    code = "\n".join(
        block for page in PAGES for block in CODE_BLOCK.findall(page.read_text("utf-8"))
    )
    examples = re.findall(r"(?:^|[$&|] )threadline ([^|&\n]*)", code, re.MULTILINE)
    assert examples
    for example in examples:
        # Alone, `threadline` is `threadline pick`.
        command, words = root, shlex.split(example, comments=True) or ["pick"]
        while hasattr(command, "commands"):
            if command.invoke_without_command and (not words or words[0].startswith("-")):
                break
            assert words[0] in command.commands, example
            command = command.commands[words.pop(0)]
        options = {word for word in words[: [*words, "--"].index("--")] if word.startswith("-")} - {
            "-"
        }
        known = {name for one in command.params for name in (*one.opts, *one.secondary_opts)}
        assert options <= known, example
