"""Install the last commit with pipx and with uv, from a wheel and from a git URL, and run what was
installed.

It needs git and the package index, so it is no part of `make test`. It uses only the standard
library.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WINDOWS = sys.platform == "win32"


class Failed(Exception):
    pass


def run(*command, env=None, cwd=None):
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise Failed(
            f"`{' '.join(words)}` exited with {done.returncode}:\n{done.stdout}{done.stderr}"
        )
    return done.stdout


def expect(part, text):
    if part not in text:
        raise Failed(f"{part!r} is not in:\n{text}")


def installers(folder):
    run(sys.executable, "-m", "venv", folder)
    programs = folder / ("Scripts" if WINDOWS else "bin")
    run(programs / "python", "-m", "pip", "install", "pipx", "uv")
    return programs


def sources(folder, programs):
    """A repository of its own, since uv cannot fetch from a shallow clone."""
    repository = folder / "repository"
    run("git", "archive", "--output", folder / "commit.zip", "HEAD", cwd=ROOT)
    with zipfile.ZipFile(folder / "commit.zip") as commit:
        commit.extractall(repository)
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), **system_variables()}
    git = ("git", "-c", "user.name=Check", "-c", "user.email=check@example.test")
    for step in (
        ["init"],
        ["add", "--force", "."],
        ["commit", "--message", "The commit to install"],
    ):
        run(*git, *step, env=env, cwd=repository)
    run(
        programs / "python",
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--wheel-dir",
        folder / "dist",
        repository,
    )
    return {"wheel": next((folder / "dist").glob("*.whl")), "git URL": f"git+{repository.as_uri()}"}


def install(program, source, python, folder):
    """The installers keep the caller's index settings, and none of the caller's installed tools."""
    places = {
        "PIPX_HOME": "tools",
        "PIPX_BIN_DIR": "bin",
        "PIPX_MAN_DIR": "man",
        "PIPX_COMPLETION_DIR": "completions",
    }
    places |= {"UV_TOOL_DIR": "tools", "UV_TOOL_BIN_DIR": "bin", "UV_CACHE_DIR": "../uv-cache"}
    env = os.environ | {name: str((folder / place).resolve()) for name, place in places.items()}
    env |= {"UV_PYTHON_DOWNLOADS": "never", "PIPX_DEFAULT_BACKEND": "pip"}
    run(
        program,
        *["tool"] * (program.name == "uv"),
        "install",
        "--python",
        python,
        source,
        env=env,
        cwd=folder,
    )
    return folder / "bin" / "threadline"


def system_variables():
    """Without these, Windows has no sockets."""
    return {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT", "COMSPEC") if WINDOWS}


def use(program, home):
    home.mkdir()
    env = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(home)) | system_variables()
    env |= {"PATH": os.defpath, "THREADLINE_HOME": str(home / "demo" / "archive")}

    def threadline(*arguments):
        return run(program, *arguments, env=env, cwd=home)

    shown = threadline("demo", "--dir", home / "demo")
    for part in ("3 added", "Stop duplicate shipping labels", "Do not add Redis"):
        expect(part, shown)
    try:
        # A command falls back to working alone, so the demo does not show that the services can
        # run.
        states = [
            one["state"]
            for one in json.loads(threadline("services", "start", "--json"))["services"]
        ]
        expect("running running running", " ".join(states))
        session = json.loads(threadline("search", "--json", "重试间隔"))["hits"][0]["session_id"]
        # These read the package's templates and static files, and load the libraries that the demo
        # does not.
        threadline("share", session, "--out", home / "shared.html")
        expect("full jitter", (home / "shared.html").read_text("utf-8"))
        expect("SKILL.md", threadline("integrate", "install", "opencode", "--dry-run"))
        expect("search", threadline("schema", "--json"))
    finally:
        threadline("services", "stop")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pythons", nargs="*", default=["python3.11", "python3.13"], help="Default: 3.11 and 3.13."
    )
    pythons = {name: shutil.which(name) for name in parser.parse_args().pythons}
    if absent := [name for name, path in pythons.items() if not path]:
        parser.error(f"{absent[0]} is not on PATH. Give each Python's path as an argument.")
    failures = 0
    with tempfile.TemporaryDirectory(prefix="threadline-", ignore_cleanup_errors=True) as scratch:
        programs = installers(Path(scratch, "installers"))
        built = sources(Path(scratch), programs)
        for number, (python, installer, kind) in enumerate(
            product(pythons.values(), ("pipx", "uv"), built)
        ):
            (folder := Path(scratch, str(number))).mkdir()
            case = f"{run(python, '--version').strip()}, {installer}, {kind}"
            try:
                use(
                    install(programs / installer, built[kind], Path(python).absolute(), folder),
                    folder / "home",
                )
                print(f"ok      {case}", flush=True)
            except Failed as failure:
                failures += 1
                print(f"FAILED  {case}\n{failure}", flush=True)
            shutil.rmtree(folder, ignore_errors=True)
    sys.exit(bool(failures))


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="replace")
    main()
