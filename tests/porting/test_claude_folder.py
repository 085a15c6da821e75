"""`claude --continue` and the picker see only the sessions in the folder that Claude Code would
have chosen.
"""

from pathlib import Path

from agents import ClaudeSession

# Claude Code 2.1.358 gave this path's folder this ending.
LONG = (
    "/home/dev/w/"
    + "".join(f"deeply-nested-folder-{number:02}/" for number in range(1, 11))
    + "pkg"
)
FOLDER = LONG.replace("/", "-")[:200] + "-jj3433"


def test_a_port_a_pruned_copy_and_a_restored_import_land_in_a_long_paths_own_folder(
    machine, tmp_path
):
    source = ClaudeSession(tmp_path / "theirs", LONG).turn("Water the pears.").save()
    machine.run("import", source.path.rename(tmp_path / source.path.name))
    for command in (
        ["port", source.id, "--to", "claude"],
        ["prune", source.id],
        ["restore", source.id],
    ):
        assert (
            Path(machine.json(*command)["path"]).parent
            == machine.home / ".claude/projects" / FOLDER
        )
