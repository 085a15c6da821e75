"""The viewer follows a session while the real Claude Code writes it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from live.desk import Desk
from live.story import CLAUDE

WAIT_MS = 60_000


@pytest.fixture
def page():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]) as browser,
    ):
        yield browser.new_page()


def test_a_running_call_appears_and_then_takes_in_its_result(tmp_path, page):
    with closing(Desk(tmp_path, [CLAUDE])) as desk, ThreadPoolExecutor() as pool:
        # The agent stays in this call until the page has shown it.
        desk.commit({"wait.sh": "until [ -e go ]; do sleep 0.1; done; echo the gate opened\n"})
        desk.ask(CLAUDE, "Look at the gate.")
        session = desk.only_session(CLAUDE)
        with desk.popen("ui", "--no-open", "--port", "0", "--json") as viewer:
            try:
                page.goto(json.loads(viewer.stdout.readline())["url"])
                page.get_by_role("link", name="Look at the gate.").click()
                page.wait_for_load_state()
                page.get_by_label("Follow live").check()
                turn = pool.submit(
                    desk.ask,
                    CLAUDE,
                    "Wait for the gate.",
                    CLAUDE.shell("sh wait.sh"),
                    resume=session,
                    answer="We are through.",
                )
                call = page.locator(".tool", has_text="sh wait.sh")
                expect(call).to_contain_text("no result", timeout=WAIT_MS)
                expect(page.locator("#outline")).to_contain_text("Wait for", timeout=WAIT_MS)
                assert not turn.done()

                (desk.repository / "go").touch()
                expect(call).to_contain_text("the gate opened", timeout=WAIT_MS)
                expect(page.get_by_text("We are through.")).to_be_in_viewport(timeout=WAIT_MS)
                turn.result()
                desk.scan()
                counted = f"{len(desk.events(session))} events"
                expect(page.locator(".totals")).to_contain_text(counted, timeout=WAIT_MS)
            finally:
                (desk.repository / "go").touch()
                viewer.terminate()
