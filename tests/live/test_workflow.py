"""The real Claude Code runs a workflow script."""

from contextlib import closing

from live.desk import Desk
from live.story import CLAUDE
from live.wire import Reply

SCRIPT = """\
export const meta = { name: 'survey', description: 'Survey the beds', phases: [{ title: 'Look' }, \
{ title: 'Report' }] }
phase('Look')
await parallel(['north', 'south'].map(bed => () => agent('Look at the ' + bed + ' bed', \
{ label: bed })))
phase('Report')
return await agent('Write the report', { label: 'report' })
"""


def test_a_real_run_is_shown_by_phase_with_its_script(tmp_path):
    with closing(Desk(tmp_path, [CLAUDE])) as desk:
        desk.env["CLAUDE_CODE_WORKFLOWS"] = "1"
        launch, allowed = (
            Reply(tool="Workflow", arguments={"script": SCRIPT}),
            ["--allowedTools", "Workflow"],
        )
        desk.ask(CLAUDE, "Use a workflow to survey the beds.", launch, options=allowed)
        desk.scan()
        (session,) = desk.json("list")["sessions"]
        told = desk.json("workflow", session["id"])
        assert [(run["name"], run["status"], run["script"]) for run in told["workflows"]] == [
            ("survey", "completed", SCRIPT)
        ]
        assert sorted(
            (one["phase"], one["title"], one["task"], one["status"]) for one in told["nodes"]
        ) == [
            ("Look", "north", "Look at the north bed", "answered"),
            ("Look", "south", "Look at the south bed", "answered"),
            ("Report", "report", "Write the report", "answered"),
        ]
