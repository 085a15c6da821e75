"""A viewer of its own, for the pages about a whole archive, whose numbers no other test changes."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from agents import ClaudeSession, CodexSession
from continuity.workbench import Project
from harness import Machine
from porting.sessions import KEY

# A Monday. At 20:00 UTC it is already Tuesday in the viewer's zone.
FIRST = datetime(2026, 1, 5, 20, tzinfo=UTC)
ZONE = "JST-9"
PLOTS = 14
TABLE = (
    "| Configuration | Responsibility | Implementation | Documentation | Compatibility |\n"
    "| --- | --- | --- | --- | --- |\n| a | b | c | d | e |"
)


@contextmanager
def opened(browser, folder):
    machine = Machine(folder, "services")
    machine.env["TZ"] = ZONE
    farm = Project(machine)
    _write_history(farm)
    machine.scan(status=None)
    machine.mode = "inline"
    try:
        with (
            machine.popen("ui", "--no-open", "--port", "0", "--json") as viewer,
            _stopped_after(viewer),
        ):
            url = json.loads(viewer.stdout.readline())["url"]
            with browser.new_context(
                permissions=["clipboard-read", "clipboard-write"],
                base_url=url.partition("/?")[0],
                locale="en-US",
            ) as context:
                context.set_default_timeout(60_000)
                farm.page, farm.faults = context.new_page(), []
                farm.page.on("pageerror", lambda error: farm.faults.append(error))
                farm.page.goto(url)
                yield farm
    finally:
        machine.mode = "services"
        machine.run("services", "stop")


@contextmanager
def _stopped_after(process):
    try:
        yield
    finally:
        process.terminate()


def _write_history(farm):
    home = farm.machine.home
    # One session every ten days, each in a project of its own.
    farm.plots = []
    for number in range(PLOTS):
        plot = ClaudeSession(home, f"/work/plot{number}", FIRST + timedelta(days=10 * number))
        plot.prompt(f"Sow the barley in plot {number}.").say("Sown.", model="claude-sonnet-4-5")
        farm.plots.append(plot.save())
    farm.plots[0].subagent("Count the sacks.").say("Nine.").save()
    farm.plots[1].turn("Use uv, never pip").save()
    farm.plots[2].turn("Use uv, never pip").shell("cat .env", f"KEY={KEY}").say(TABLE).save()
    for plot, lines in ((farm.plots[3], 25), (farm.plots[4], 1)):
        plot.path.write_bytes(b"{broken\n" * lines + plot.path.read_bytes())

    farm.failing = farm.session(minutes_ago=300).prompt("Mend the pump in __init__.py.")
    farm.failing.shell("pytest", "FAILED test_pump.py::test_flow\n1 failed in 0.1s", 1)
    farm.failing.say("It still leaks.").save()
    for number in range(7):
        farm.session(CodexSession, minutes_ago=200 - number).turn(f"Water row {number}.").save()
