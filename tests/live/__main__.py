"""What `make test-live` runs: installs the agents, then runs pytest on this folder in isolation."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from live.installing import install, require_node
from live.isolation import run_isolated
from live.roster import DRIVERS

HERE = Path(__file__).resolve().parent
ALWAYS = ["claude", "codex"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to pytest.", allow_abbrev=False
    )
    parser.add_argument(
        "--agents",
        nargs="*",
        default=[],
        choices=[*DRIVERS, "all"],
        help="besides claude and codex",
    )
    parser.add_argument("--record", action="store_true", help="write tests/recordings instead")
    options, for_pytest = parser.parse_known_args()
    names = [name for name in DRIVERS if name in ALWAYS + options.agents or "all" in options.agents]
    if options.record:
        names = [name for name in DRIVERS if name in options.agents] or list(DRIVERS)
    elif not shutil.which("tmux"):
        sys.exit("The live tests need tmux on PATH.")
    require_node(DRIVERS[name] for name in names)
    for name in names:
        install(DRIVERS[name])
    with tempfile.TemporaryDirectory() as home:
        env = {
            "HOME": home,
            "PATH": os.pathsep.join(
                dict.fromkeys([*_folders_of("node", "git", "tmux"), *os.defpath.split(os.pathsep)])
            ),
            "LANG": "C.UTF-8",
            "CI": os.environ.get("CI", ""),
            "TMPDIR": tempfile.gettempdir(),
            "THREADLINE_LIVE_AGENTS": " ".join(names),
        }
        tests = HERE / "record.py" if options.record else HERE
        command = [sys.executable, "-m", "pytest", str(tests), *for_pytest]
        return run_isolated(command, env, HERE.parents[1])


def _folders_of(*programs):
    return [str(Path(found).parent) for program in programs if (found := shutil.which(program))]


if __name__ == "__main__":
    sys.exit(main())
