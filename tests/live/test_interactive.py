"""The command that threadline prints opens the agent's terminal interface, which takes a prompt and
sends the history.

A headless resume does not show this: Codex's accepts sessions in which its terminal takes no input.
"""

import json
import re
import shutil
from contextlib import closing

import pytest
from harness import COMMAND

from live.desk import Desk
from live.story import CLAUDE, CODEX, CONSTRAINT, ERROR, GOAL, NOTE, begin_work, injected, name_of
from live.wire import Reply

PROMPT = "What is left of the wombat total?"
# The answer that ends `begin_work`. A resumed session shows it.
STOPPED = "Stopping here."
WORK = (GOAL, CONSTRAINT, NOTE, ERROR)
BULK, MIDDLE = "seq -s ' ' 100000 103000", "101499 101500 101501"

each_agent = pytest.mark.parametrize("driver", [CLAUDE, CODEX], ids=name_of)
both_ways = pytest.mark.parametrize(
    ("first", "second"), [(CLAUDE, CODEX), (CODEX, CLAUDE)], ids=name_of
)


@pytest.fixture
def desk(tmp_path):
    with closing(Desk(tmp_path, [CLAUDE, CODEX])) as desk:
        yield desk


def use_both(desk, first, second):
    """On its very first run Codex fills in what a session's header lacks, which would hide the
    fault.
    """
    desk.ask(second, "Hello", answer="Hello.")
    begin_work(desk, first)


def printed(desk, *arguments):
    (command,) = desk.run(*arguments).out.splitlines()
    return command


def resumed(desk, driver, command, after=STOPPED):
    return desk.ask_in_terminal(driver, command, PROMPT, after=after).last


def lacking(sent, parts=WORK):
    return [part for part in parts if part not in sent]


@both_ways
def test_a_port_takes_a_prompt(desk, first, second):
    use_both(desk, first, second)
    command = printed(desk, "port", desk.only_session(first), "--to", second.name)
    assert lacking(resumed(desk, second, command)) == []


@each_agent
def test_a_restored_session_takes_a_prompt(desk, driver):
    begin_work(desk, driver)
    source = desk.only_session(driver)
    shutil.rmtree(desk.home / {CLAUDE: ".claude/projects", CODEX: ".codex/sessions"}[driver])
    assert lacking(resumed(desk, driver, printed(desk, "restore", source))) == []


@each_agent
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_misspelt_word_and_enter_resume_the_right_session(desk, driver, is_deleted):
    desk.ask(driver, "Rebuild the lighthouse lantern.", answer="The lantern is lit.")
    desk.ask(driver, "Something newer, about hedges.", answer="Trimmed.")
    desk.scan()
    if is_deleted:
        shutil.rmtree(desk.home / {CLAUDE: ".claude/projects", CODEX: ".codex/sessions"}[driver])

    def from_a_shell_prompt(screen):
        screen.wait_for("ready>")
        screen.enter(COMMAND)
        screen.wait_for("Enter resume")
        screen.type("lihgthouse\r")
        screen.wait_for(gone=["Enter resume"])

    shell = "PS1='ready> ' bash --norc"
    turn = desk.ask_in_terminal(
        driver, shell, PROMPT, after="The lantern is lit.", first=from_a_shell_prompt
    )
    assert "lighthouse lantern" in turn.last
    assert "hedges" not in turn.last


@each_agent
def test_a_pruned_copy_takes_a_prompt(desk, driver):
    begin_work(desk, driver)
    source = desk.only_session(driver)
    assert MIDDLE in desk.ask(driver, "Count the numbats.", driver.shell(BULK), resume=source).last
    sent = resumed(desk, driver, printed(desk, "prune", source, "--keep-last", 0))
    assert lacking(sent, [*WORK, "threadline cat"]) == []
    assert MIDDLE not in sent


@both_ways
def test_a_switch_with_the_transcript_takes_a_prompt(desk, first, second):
    use_both(desk, first, second)
    command = printed(desk, "switch", second.name, "--mode", "transcript", "--print")
    assert lacking(resumed(desk, second, command)) == []


@both_ways
def test_a_switch_with_a_handoff_takes_a_prompt(desk, first, second):
    begin_work(desk, first)
    command = printed(desk, "switch", second.name, "--print")
    replies = [Reply("I have the handoff.")]
    # Claude Code attaches a file that a prompt mentions. Codex leaves it to the model to read.
    if second is CODEX:
        replies.insert(0, second.shell(f"cat {re.search('Read (.+) and continue', command)[1]}"))
    turn = desk.ask_in_terminal(second, command, PROMPT, *replies, after="I have the handoff.")
    assert lacking(turn.last, [GOAL, CONSTRAINT, ERROR]) == []


def test_a_pruned_copy_takes_a_prompt_after_its_provider_was_renamed(desk):
    begin_work(desk, CODEX)
    settings = desk.home / ".codex/config.toml"
    renamed = re.sub(
        r'(model_provider = "|model_providers\.)', r"\1new-", settings.read_text("utf-8")
    )
    settings.write_text(renamed, "utf-8")
    assert lacking(resumed(desk, CODEX, printed(desk, "prune", desk.only_session(CODEX)))) == []


def test_a_pruned_copy_stays_with_a_provider_that_is_no_longer_the_default(desk):
    begin_work(desk, CODEX)
    settings = desk.home / ".codex/config.toml"
    # The new default's address leads to no model, so only the original's provider can answer.
    changed = re.sub(
        'model_provider = ".*"', 'model_provider = "other"', settings.read_text("utf-8")
    )
    other = f'[model_providers.other]\nname = "other"\nbase_url = "{desk.model.url}/none?"\n'
    settings.write_text(f"{changed}\n{other}", "utf-8")
    assert lacking(resumed(desk, CODEX, printed(desk, "prune", desk.only_session(CODEX)))) == []


def test_claude_finds_a_port_in_a_folder_with_a_long_path(desk):
    begin_work(desk, CODEX)
    source = desk.only_session(CODEX)
    desk.repository = desk.home.joinpath(*["deeply-nested-folder"] * 10, "梨 🍐")
    desk.repository.mkdir(parents=True)
    desk.ask(CLAUDE, "Hello")
    desk.run("port", source, "--to", "claude", "--cwd", desk.repository)
    assert len(list((desk.home / ".claude/projects").iterdir())) == 1
    assert lacking(resumed(desk, CLAUDE, "claude --continue")) == []


def test_codex_runs_our_hooks_beside_the_persons_in_its_settings_without_a_warning(desk):
    command = json.dumps(f"touch {desk.home / 'mine'}")
    with (desk.home / ".codex/config.toml").open("a", encoding="utf-8") as settings:
        settings.write(
            f'\n[[hooks.SessionStart]]\nhooks = [{{ type = "command", command = {command} }}]\n'
        )
    desk.integrate(CLAUDE, CODEX)
    begin_work(desk, CLAUDE)
    desk.scan()
    (context,) = injected(desk.ask(CODEX, "continue").first)
    assert CONSTRAINT in context
    assert (desk.home / "mine").exists()
    assert "loading hooks from both" not in (desk.folder / "agent-output.txt").read_text("utf-8")
    assert desk.json("verify", "codex")["agents"][0]["effective"] == "working"
