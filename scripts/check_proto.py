"""Fail if proto/ breaks a client of the last release. With --renew, make today's proto/ the one to
keep to.

The baseline is a committed image, so the check needs no tags or history. It needs buf.
"""

import shutil
import subprocess
import sys
from pathlib import Path

PROTO = Path(__file__).resolve().parent.parent / "proto"
BASELINE = "baseline.binpb"


def main() -> None:
    if not (buf := shutil.which("buf")):
        sys.exit(
            "buf is not installed. conda-forge and Homebrew have it;"
            " see https://buf.build/docs/installation."
        )
    if "--renew" in sys.argv:
        command = ["build", "--exclude-source-info", "--output", BASELINE]
    else:
        command = ["breaking", "--against", BASELINE]
    sys.exit(subprocess.run([buf, *command], cwd=PROTO).returncode)


if __name__ == "__main__":
    main()
