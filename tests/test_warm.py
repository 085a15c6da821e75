"""The warm process, through the installed command. It must differ from the ordinary path only in
speed.
"""

import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from agents import ClaudeSession
from continuity.workbench import Project
from harness import COMMAND, ROOT, Machine, Result, eventually
from inside.hooking import RULE, UNHURRIED, told, worked
from screen import Screen

from gateway_cli.services.warm import control, wire
from threadline.config.data_dir import DataDir

pytestmark = pytest.mark.warm
slow = pytest.mark.slow

# The entry point, in a process that cannot do the work itself.
ONLY_WARM = [
    sys.executable,
    "-c",
    "import sys; sys.modules['typer'] = sys.modules['grpc'] = None;"
    " from gateway_cli.main import main; main()",
]
NEVER_WARM = [
    sys.executable,
    "-c",
    "from gateway_cli import main; main.client.job_for = lambda _: None; main.main()",
]


def run(command, machine, *arguments, env=None, cwd=None, **options):
    done = subprocess.run(
        [*command, *arguments],
        env=machine.environment(env),
        cwd=cwd or machine.home,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        timeout=120,
    )
    return Result(done.returncode, done.stdout, done.stderr)


def warm_pid(machine):
    return control.pid(DataDir(machine.data))


def warmed(machine):
    """The warm process, once it listens."""

    def listens():
        if not warm_pid(machine):
            machine.run("list")
        return run(ONLY_WARM, machine, "list").status == 0

    eventually(listens)
    return psutil.Process(warm_pid(machine))


@contextmanager
def paused(process):
    process.suspend()
    try:
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("warm"), mode="services")
    project = Project(machine)
    project.work = worked(project)
    for number in range(30):
        ClaudeSession(machine.home).turn(f"Prune apricot {number} 杏子, and water it.").save()
    machine.scan()
    yield project
    machine.run("services", "stop")


@pytest.fixture
def project(shared):
    shared.warm = warmed(shared.machine)
    return shared


def test_answers_are_those_of_the_ordinary_path_in_the_callers_surroundings(project):
    machine, asking = project.machine, project.work.native_id
    cases = [
        (["list"], {"TZ": "Asia/Kathmandu"}),
        (["search", "water", "--repo", ".", "--json"], {}),
        (["search", "pears"], {"CLAUDE_CODE_SESSION_ID": asking}),
        (["search", "杏子", "--limit", "2"], {"PYTHONIOENCODING": "ascii"}),
        (["list", "--since", "whenever", "--json"], {}),
    ]
    answers = []
    for arguments, env in cases:
        answers.append(run(ONLY_WARM, machine, *arguments, env=env, cwd=project.path))
        assert answers[-1] == run(NEVER_WARM, machine, *arguments, env=env, cwd=project.path)
    listed, here, asked, in_ascii, refused = answers
    assert listed.out != run(ONLY_WARM, machine, "list").out
    assert [hit["session_id"] for hit in json.loads(here.out)["hits"]] == [project.work.id]
    assert b"asking session is left out" in asked.err
    assert b"??" in in_ascii.out
    assert (refused.status, json.loads(refused.out)["error"]["kind"]) == (2, "usage")
    assert (project.warm.num_threads(), len(project.warm.net_connections("all"))) == (1, 1)
    assert (machine.data / "run" / wire.SOCKET).stat().st_mode & 0o077 == 0


def test_a_hook_is_answered_and_keeps_its_deadline_though_its_input_never_ends(project):
    machine = project.machine
    sent = json.dumps({"session_id": "new", "cwd": str(project.path)}).encode()
    said = run(ONLY_WARM, machine, "hook", "claude", "start", env=UNHURRIED, input=sent)
    assert RULE in json.loads(said.out)["hookSpecificOutput"]["additionalContext"]
    reading, writing = os.pipe()
    hurried = {"_THREADLINE_HOOK_SECONDS": "0.3"}
    assert run(ONLY_WARM, machine, "hook", "claude", env=hurried, stdin=reading) == (0, b"", b"")
    eventually(lambda: not project.warm.children())
    os.close(reading)
    os.close(writing)


@slow
def test_streams_that_are_joined_closed_or_full_end_as_on_the_ordinary_path(project):
    def both(*options, **streams):
        answers = [
            run(command, project.machine, "search", "apricot", *options, **streams)
            for command in ([COMMAND], NEVER_WARM)
        ]
        assert answers[0] == answers[1]
        return answers[0]

    assert b"There is more" in both(stderr=subprocess.STDOUT).out
    reading, writing = os.pipe()
    os.close(reading)
    assert both(stdout=writing) == (0, None, b"")
    assert both(stdout=writing, stderr=writing).status == 0
    assert both(stderr=writing).status == 0
    assert both("--since", "whenever", stderr=writing).status != 0
    os.close(writing)
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        failed = both(stdout=full)
    assert failed.status == 1 and failed.err.count(b"error: ") == 1
    assert b"Traceback" not in failed.err


@slow
def test_a_hook_runs_the_callers_git_with_the_callers_umask_and_variables(project, tmp_path):
    git = tmp_path / "git"
    git.write_text(f'#!/bin/sh\necho "$(umask) $MARK" > {tmp_path}/ran\n')
    git.chmod(0o755)
    env = {**UNHURRIED, "PATH": str(tmp_path), "MARK": "mine"}
    run(ONLY_WARM, project.machine, "hook", env=env, cwd=project.path, input=b"{}", umask=0o027)
    assert (tmp_path / "ran").read_text() == "0027 mine\n"


@slow
@pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")
@pytest.mark.parametrize("variables", ["", "NO_COLOR=1 COLUMNS=44"])
def test_a_terminal_gets_its_width_its_colours_and_its_pager(project, variables):
    screens = []
    for command in (ONLY_WARM, NEVER_WARM):
        pager = "sh -c 'head -8; echo paged > /dev/tty'"
        line = f"{variables} {shlex.join(command)} list; echo ended:$?; sleep 60"
        env = {**project.machine.env, "PAGER": pager}
        screen = Screen(line, project.path, env, columns=60, rows=20)
        try:
            screen.wait_for("paged", "ended:0")
            screens.append(screen.lines(styled=True))
        finally:
            screen.close()
    assert screens[0] == screens[1]
    assert "We need to water" in screens[0][1], "the title goes below the rest on a narrow screen"
    assert ("\x1b[" in screens[0][0]) == (not variables)


@slow
def test_twenty_commands_at_once_each_get_their_own_answer(project):
    searches = [
        project.machine.popen("search", "--json", "--exact", f"apricot {number} 杏子")
        for number in range(20)
    ]
    for number, search in enumerate(searches):
        [hit] = json.loads(search.communicate()[0])["hits"]
        assert f"apricot {number} " in hit["snippet"]


@slow
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_work_ends_with_its_caller(project, sent, status):
    with paused(psutil.Process(project.machine.pids()["search"])):
        eventually(lambda: not project.warm.children())
        listing = project.machine.popen("list")
        eventually(project.warm.children)
        listing.send_signal(sent)
        assert (*listing.communicate(), listing.returncode) == ("", "", status)
        eventually(lambda: not project.warm.children(), seconds=10)


@slow
@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGSTOP])
def test_work_that_dies_or_hangs_is_done_again_and_printed_once(project, sent):
    expected = project.machine.run("list").out
    with paused(psutil.Process(project.machine.pids()["search"])):
        eventually(lambda: not project.warm.children())
        listing = project.machine.popen("list")
        [fork] = eventually(project.warm.children)
        fork.send_signal(sent)
    assert (listing.communicate()[0], listing.returncode) == (expected, 0)
    if sent == signal.SIGSTOP:
        fork.kill()


@slow
def test_a_paused_or_killed_warm_process_is_passed_by_and_then_replaced(project):
    expected = project.machine.run("list")
    with paused(project.warm):
        assert project.machine.run("list") == expected
        assert RULE in told(project)
    project.warm.kill()
    eventually(lambda: not warm_pid(project.machine))
    assert project.machine.run("list") == expected
    assert warmed(project.machine).pid != project.warm.pid


@slow
def test_a_socket_that_never_answers_is_passed_by_and_gets_no_hooks_input(project, monkeypatch):
    machine = project.machine
    expected = machine.run("list")
    monkeypatch.chdir(machine.data / "run")
    os.unlink(wire.SOCKET)  # noqa: PTH108
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(wire.SOCKET)
        silent.listen()
        assert machine.run("list") == expected
        assert RULE in told(project)
    control.stop(DataDir(machine.data))


@slow
@pytest.mark.skipif(not shutil.which("setpriv"), reason="setpriv is not installed")
def test_a_sandboxed_caller_does_its_own_work(project):
    machine, sandbox = project.machine, ["setpriv", "--no-new-privs"]
    assert run([*sandbox, COMMAND], machine, "list") == run(ONLY_WARM, machine, "list")
    assert run([*sandbox, *ONLY_WARM], machine, "list").status != 0
    # The warm process refuses too, whatever the caller makes of its own rights.
    trusting = "from gateway_cli.services.warm import wire; wire.is_equal_peer = lambda _: True; "
    command = [*ONLY_WARM[:2], trusting + ONLY_WARM[2]]
    assert run(command, machine, "list").status == 0
    assert run([*sandbox, *command], machine, "list").status != 0


@slow
def test_another_installation_is_not_served_and_a_changed_one_is_replaced(services, tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "gateway_cli", site / "gateway_cli")
    services.env["PYTHONPATH"] = str(site)
    before = warmed(services)
    assert run(ONLY_WARM, services, "list", env={"PYTHONPATH": ""}).status != 0
    source = site / "gateway_cli/terminal/hits.py"
    source.write_text(source.read_text().replace("Nothing found.", "Not a thing."))
    assert "Not a thing." in services.run("search", "quince").err
    assert warmed(services).pid != before.pid


@slow
def test_it_is_shown_and_stopped_with_the_services_and_ends_when_they_idle(services):
    services.env["THREADLINE_HOME"] = str(services.data / ("long-" * 30))
    services.data = services.data / ("long-" * 30)
    assert services.json("services", "start")["warm_pid"] is None
    pid = warmed(services).pid
    assert services.json("services", "status")["warm_pid"] == pid
    assert f"pid {pid}" in services.run("services", "status").out
    assert services.json("services", "stop")["warm_pid"] is None
    warmed(services)
    services.configure("idle_seconds = 1\n")
    eventually(lambda: not warm_pid(services))
    assert not (services.data / "run" / wire.SOCKET).exists()


@slow
def test_loading_reads_no_variable_that_callers_may_differ_in(machine):
    code = """if True:
        import os
        read, get = set(), type(os.environ).__getitem__
        type(os.environ).__getitem__ = lambda self, name: read.add(name) or get(self, name)
        from gateway_cli.warm import jobs, loading
        loading.load()
        print(*read)
    """
    answer = run([sys.executable, "-c", code], machine)
    assert answer.status == 0, answer.err
    read = {name for name in answer.out.decode().split() if not name.startswith(wire.READ_AT_START)}
    read -= {"THREADLINE_HOME", "THREADLINE_NO_DAEMON"}  # For a line that is parsed and dropped.
    # Neither changes anything on Linux, with the protobuf that the stubs require.
    assert read <= {"ANDROID_DATA", "TEMPORARILY_DISABLE_PROTOBUF_VERSION_CHECK"}
