"""The namespaces that keep real agents off the network and leave nothing running."""

import os
import subprocess
import sys

import psutil
from harness import ROOT

LAUNCHER = (
    "import sys; from live.isolation import run_isolated;"
    " sys.exit(run_isolated(sys.argv[1:], {}, '/'))"
)


def isolated(*command, launcher=LAUNCHER):
    env = {"PYTHONPATH": str(ROOT / "tests"), "HOME": os.environ["HOME"]}
    return subprocess.run(
        [sys.executable, "-c", launcher, *command],
        env=env,
        capture_output=True,
        text=True,
        timeout=60,
    )


def test_loopback_is_the_only_network():
    assert [name for name, interface in psutil.net_if_stats().items() if interface.isup] == ["lo"]


def test_a_detached_process_ends_with_the_command(tmp_path):
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)", str(tmp_path)]
    detach = (
        f"import subprocess; subprocess.Popen({sleeper!r}, start_new_session=True);"
        " raise SystemExit(7)"
    )
    assert isolated(sys.executable, "-c", detach).returncode == 7
    assert sleeper not in [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]


def test_nothing_runs_when_the_kernel_refuses_the_namespaces(tmp_path):
    # A flag that no kernel accepts stands in for a machine that forbids namespaces.
    launcher = f"import live.isolation; live.isolation.NEW_NETWORK |= 1; {LAUNCHER}"
    done = isolated("/bin/sh", "-c", f"touch {tmp_path}/ran", launcher=launcher)
    assert done.returncode == 1
    assert "do not run without isolation" in done.stderr
    assert not (tmp_path / "ran").exists()
