"""Time how long Chromium takes to open a 100,000-event session in the viewer, against one of 200
events.
"""

import json
import shutil
import statistics
import tempfile
import time

from agents import ClaudeSession
from harness import Machine
from playwright.sync_api import sync_playwright

_RUNS = 9


def write_session(machine: Machine, events: int) -> str:
    session = ClaudeSession(machine.home, cwd=machine.home)
    for turn in range(events // 4):
        session.prompt(f"Check row {turn}.").shell(f"probe {turn}", "dry").say(
            f"Row {turn} is **dry**."
        )
    session.save()
    return str(session.id)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(folder, "services")
        small, large = write_session(machine, 200), write_session(machine, 100_000)
        pages = {"small": small, "large": large, "large, at its end": f"{large}?at=99990"}
        times: dict[str, list[float]] = {name: [] for name in pages}
        machine.scan()
        with (
            machine.popen("ui", "--no-open", "--port", "0", "--json") as viewer,
            sync_playwright() as playwright,
        ):
            try:
                url = json.loads(viewer.stdout.readline())["url"]
                page = playwright.chromium.launch(
                    executable_path=shutil.which("chromium")
                ).new_page()
                page.goto(url)
                for _ in range(_RUNS):
                    for name, path in pages.items():
                        page.goto("about:blank")
                        start = time.perf_counter()
                        page.goto(f"{url.partition('/?')[0]}/session/{path}")
                        page.locator("#events .user").last.wait_for()
                        page.locator("#outline [aria-current]").wait_for()
                        times[name].append(time.perf_counter() - start)
                start = time.perf_counter()
                page.get_by_label("Find in this session").fill("row 12345 is")
                page.locator("#found").get_by_text("1 of 1 event").wait_for()
                print(f"find in the large one: {time.perf_counter() - start:.2f} s")
            finally:
                viewer.terminate()
                machine.run("services", "stop")
    for name, taken in times.items():
        median = statistics.median(taken)
        print(f"{name}: {median:.2f} s, ratio {median / statistics.median(times['small']):.2f}")


if __name__ == "__main__":
    main()
