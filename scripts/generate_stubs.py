"""Generate the Python stubs from proto/. With --check, fail if the committed ones differ."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STUBS = Path("threadline/v1")


def generate(into: Path) -> dict[str, str]:
    protos = sorted(str(path.relative_to(ROOT)) for path in (ROOT / "proto").rglob("*.proto"))
    outputs = [f"--{kind}_out={into}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")]
    # protoc finds the mypy plugins on PATH.
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", "-Iproto", *outputs, *protos],
        cwd=ROOT,
        env={**os.environ, "PATH": path},
        check=True,
    )
    return stubs_in(into)


def stubs_in(root: Path) -> dict[str, str]:
    return {path.name: path.read_text("utf-8") for path in (root / STUBS).glob("*_pb2*.py*")}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        fresh = generate(Path(scratch))
    committed = stubs_in(ROOT)
    if "--check" in sys.argv:
        if fresh != committed:
            sys.exit("The stubs in threadline/v1 differ from proto/. Run `make generate`.")
        return
    for name in committed.keys() - fresh.keys():
        (ROOT / STUBS / name).unlink()
    for name, text in fresh.items():
        (ROOT / STUBS / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
