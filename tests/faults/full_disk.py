"""Run in a mount namespace of its own: fills a small disk to several levels, and works on it at
each.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from harness import Machine

from faults.histories import WORDS, Histories
from faults.outcome import differences, outcome


def main(folder, levels):
    machine, disk = Machine(folder, "inline"), folder / "disk"
    Histories(machine.home, bulk=12)
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk], check=True)
    machine.scan()
    whole = outcome(machine, WORDS)
    machine.run("forget", "doomed", "--yes")
    forgotten = outcome(machine, WORDS)
    machine.data = disk / "data"
    machine.env["THREADLINE_HOME"] = str(machine.data)
    failures = []
    for free in levels:
        for command in (
            ["scan"],
            ["forget", "doomed", "--yes", "--purge"],
            ["db", "reindex"],
            ["db", "compact"],
        ):
            with (disk / "ballast").open("wb") as ballast:
                ballast.write(bytes(max(shutil.disk_usage(disk).free - free, 0)))
            result = machine.run(*command, "--json", status=None)
            if result.status:
                failures.append([free, *command[:2], json.loads(result.out)["error"]["kind"]])
            if (
                command[-1] == "reindex"
            ):  # Reading needs no space, and neither does a backup to another disk.
                assert (
                    machine.found(WORDS[0])
                    and machine.json("db", "backup", folder / f"backup-{free}")["session_count"]
                )
            (disk / "ballast").unlink()
            machine.scan()
            machine.run("db", "check")
            assert (
                result.status or command[0] != "forget" or "claude:doomed" not in machine.sessions()
            )
            expected = whole if "claude:doomed" in machine.sessions() else forgotten
            assert not (found := differences(outcome(machine, WORDS), expected)), (
                free,
                command,
                found,
            )
        shutil.rmtree(machine.data)
    print(json.dumps(failures))


if __name__ == "__main__":
    main(Path(sys.argv[1]), map(int, sys.argv[2:]))
