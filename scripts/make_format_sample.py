"""Write tests/formats/VERSION.tar.gz: a small data directory in this release's format, with its
answers.

Run it once for each release that changes a format. A released sample is never made again.
"""

import json
import shutil
import socket
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from formats import story  # noqa: E402
from harness import Machine  # noqa: E402

from threadline import __version__  # noqa: E402

# The archive records where it read each file, so the place must say nothing about this machine.
FOLDER = Path("/tmp/threadline-sample")
LEFT_OUT = ("run", "logs", "queue.db", "history.db-wal", "history.db-shm")


def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if Path(entry.name).name in LEFT_OUT or entry.name.endswith(".lock"):
        return None
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main() -> None:
    FOLDER.mkdir(mode=0o700)
    try:
        machine = Machine(FOLDER, "inline")
        answers = story.tell(machine)
        (FOLDER / "answers.json").write_text(
            json.dumps(answers, ensure_ascii=False, indent=1), "utf-8"
        )
        machine.sql("PRAGMA wal_checkpoint(TRUNCATE)")
        stored = machine.stored_bytes() + (FOLDER / "answers.json").read_bytes()
        for private in (str(ROOT), f"{Path.home()}/.", sys.prefix):
            if private.encode() in stored:
                sys.exit(f"The sample would hold {private}.")
        if machine.sql("SELECT 1 FROM hosts WHERE name = ?", socket.gethostname()):
            sys.exit("The sample would hold this machine's name.")
        target = ROOT / "tests" / "formats" / f"{__version__}.tar.gz"
        with tarfile.open(target, "w:gz") as sample:
            for name in ("data", "answers.json"):
                sample.add(FOLDER / name, name, filter=anonymous)
        print(f"Wrote {target.relative_to(ROOT)}, {target.stat().st_size:,} bytes.")
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
