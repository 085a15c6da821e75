"""What the viewer does to sessions: resuming, copying, labelling, sharing and taking in."""

import re
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pytest
from agents import ClaudeSession
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect
from porting.sessions import KEY

from viewer.launches import launched, own_project
from viewer.test_viewer import AXE, VISUAL_RULES

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with own_project(tmp_path_factory.mktemp("acting")) as desk, launched(desk.machine) as viewer:
        desk.viewer = viewer
        yield desk


@pytest.fixture
def page(browser, desk):
    with browser.new_context(base_url=desk.viewer.origin) as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.token = desk.viewer.token
        yield page
        assert faults == []


def open_at(page, path, **query):
    return page.goto(f"{path}?{urlencode({**query, 'token': page.token}, doseq=True)}")


def press(page, name, role="button"):
    with page.expect_navigation():
        page.get_by_role(role, name=name).click()


def archived(desk, *sessions):
    for session in sessions:
        session.save()
    desk.machine.scan()
    return sessions[0]


def claude_files(desk):
    return set((desk.machine.home / ".claude").rglob("*.jsonl"))


def test_a_session_gives_its_resume_command_and_a_deleted_one_is_restored_first(page, desk):
    session = archived(desk, desk.session().turn("Prune the pears."))
    command = f"cd {desk.path} && claude --resume {session.id.partition(':')[2]}"
    open_at(page, f"/session/{session.id}")
    press(page, "Resume", "link")
    expect(page.locator(".copyable code")).to_have_text(command)

    original = session.path.read_bytes()
    session.path.unlink()
    open_at(page, f"/resume/{session.id}")
    expect(page.locator(".copyable code")).to_contain_text("threadline resume")
    assert not session.path.exists()
    press(page, "Restore it")
    expect(page.locator(".copyable code")).to_have_text(command)
    assert session.path.read_bytes() == original


def test_a_session_is_ported_to_another_agent(page, desk):
    session = archived(desk, desk.session().turn("Stake the plums."))
    open_at(page, f"/resume/{session.id}")
    press(page, "Port the conversation", "link")
    assert not list(desk.machine.home.glob(".codex/**/*.jsonl"))
    press(page, "Write the new session")
    expect(page.locator(".copyable code")).to_contain_text("codex resume")
    [copy] = desk.machine.home.glob(".codex/sessions/**/*.jsonl")
    assert "Stake the plums." in copy.read_text()


def test_a_session_is_starred_named_and_tagged_in_place(page, desk):
    session = archived(desk, desk.session().turn("Thin the apples."))
    desk.run("label", session.id, "--tag", "old")
    open_at(page, f"/session/{session.id}")
    page.get_by_role("button", name="Star", exact=True).click()
    expect(page.locator("#star")).to_have_attribute("aria-pressed", "true")
    desk.run("label", session.id, "--tag", "meanwhile")
    page.get_by_text("Name and tags").click()
    page.get_by_label("Name", exact=True).fill("<b>apples</b>")
    page.get_by_label("Tags").fill("x" * 60)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("A tag is one word")
    page.get_by_label("Tags").fill("#fruit, june")
    page.keyboard.press("Enter")
    expect(page.locator("#labels .tag").first).to_have_text("<b>apples</b>")
    stored = desk.machine.session(session.id)
    assert (stored["starred"], stored["name"]) == (True, "<b>apples</b>")
    assert sorted(stored["tags"]) == ["fruit", "june", "meanwhile"]


@pytest.mark.parametrize("form", ["html", "md"])
def test_a_shared_file_holds_no_secret_and_no_users_name(page, desk, form):
    listing = f"-rw-r--r--@ 1 adalove  staff  220 Mar  1 10:00 seeds.txt\n{KEY}"
    session = archived(desk, desk.session().prompt("List the seeds.").shell("ls -l", listing))
    open_at(page, f"/share/{session.id}")
    page.get_by_label("Format").select_option(form)
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    text = Path(saved.value.path()).read_text()
    assert saved.value.suggested_filename.endswith(f".{form}")
    assert "1 [USER]  staff" in text and "adalove" not in text and KEY not in text


def test_the_handoffs_preview_follows_the_goal_and_is_what_is_written(page, desk):
    session = archived(desk, desk.session().turn("Mulch the beds."))
    goal = r"Fix __init__.py, src/*.py and lib/*.py, *all* of a\.b"
    open_at(page, f"/handoff/{session.id}")
    page.get_by_label("Goal").fill(goal)
    expect(page.locator("#handoff")).to_contain_text(goal)
    previewed = page.inner_text("#handoff")
    press(page, "Write it")
    assert page.inner_text("#handoff") == previewed
    assert goal in Path(re.search(r"Read (\S+) and", page.inner_text(".copyable"))[1]).read_text()
    page.get_by_label("Goal").fill("Something else")
    expect(page.locator(".copyable")).to_have_count(0)


def test_a_splice_is_written_once_until_another_copy_is_asked_for(page, desk):
    session = archived(desk, desk.session().turn("Water the figs."))
    before = claude_files(desk)
    form = {"span": f"{session.id}:0..1", "to": "claude"}
    open_at(page, "/splice", **form)
    # What a double click sends, without the browser's chance to drop one.
    page.evaluate(
        """(form) => Promise.all([1, 2].map(() => fetch(`/splice?token=${localStorage.token}`,
            { method: "POST", body: new URLSearchParams(form) })))""",
        form,
    )
    press(page, "Write the new session")
    first = page.inner_text("[data-spliced] a")
    page.reload(wait_until="commit")
    expect(page.locator("[data-spliced] a")).to_have_text(first)
    assert len(claude_files(desk) - before) == 1
    page.wait_for_load_state()
    press(page, "Write another copy")
    assert len(claude_files(desk) - before) == 2


def test_a_splice_outlives_a_missing_agent_a_forgotten_pick_and_an_unticked_one(page, desk):
    sessions = [desk.session().turn(f"Net row {number}.") for number in range(3)]
    archived(desk, *sessions)
    desk.run("forget", sessions[0].id, "--yes")
    spans = [f"{one.id}:0..1" for one in sessions]
    assert open_at(page, "/splice", span=spans, to="opencode").status == 200
    expect(page.get_by_role("alert")).to_contain_text("not on PATH")
    expect(page.locator("[data-gone]")).to_contain_text("left out")
    page.get_by_role("checkbox").first.uncheck()
    page.get_by_role("combobox").select_option("claude")
    expect(page).to_have_url(re.compile("to=claude"))
    before = claude_files(desk)
    press(page, "Write the new session")
    expect(page.get_by_role("checkbox")).to_have_count(2)
    expect(page.get_by_role("checkbox").first).not_to_be_checked()
    [written] = claude_files(desk) - before
    assert "Net row 2." in written.read_text() and "Net row 1." not in written.read_text()


def drop(page, *files):
    transfer = page.evaluate_handle(
        """(files) => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files) {
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            }
            return transfer;
        }""",
        [[file.name, list(file.read_bytes())] for file in files],
    )
    with page.expect_navigation():
        page.dispatch_event("body", "drop", {"dataTransfer": transfer})


def test_every_dropped_file_is_read_and_adding_them_says_what_it_did(page, tmp_path):
    zips = []
    for name in ("quince", "sloe", "damson"):
        theirs = ClaudeSession(tmp_path / name).turn(f"Graft the {name}.").save()
        zips.append(Path(shutil.make_archive(tmp_path / name, "zip", theirs.home / ".claude")))
    (tmp_path / "notes.zip").write_text("not a zip")
    open_at(page, "/")
    drop(page, zips[0], tmp_path / "notes.zip", zips[1])
    expect(page.locator(".banner b")).to_have_text("quince.zip, sloe.zip")
    expect(page.locator("#status")).to_contain_text("notes.zip holds no history")
    page.wait_for_load_state()
    drop(page, zips[2])
    expect(page.locator(".row")).to_have_count(3)
    press(page, "Add it to the archive")
    expect(page.get_by_text("1 session added")).to_have_count(3)
    expect(page.get_by_role("link", name="Graft the sloe.")).to_be_visible()

    drop(page, zips[0])
    expect(page.locator(".banner b")).to_have_text("quince.zip")
    page.wait_for_load_state()
    press(page, "Add it to the archive")
    expect(page.locator("h1")).to_have_text("Nothing was added")
    expect(page.get_by_text("1 already in the archive")).to_be_visible()


def test_two_sessions_older_than_the_latest_hundred_are_compared(page, desk):
    old = [desk.session(minutes_ago=9000).turn(f"Sow the {one}.") for one in ("leeks", "kale")]
    archived(desk, *old, *(desk.session(minutes_ago=500).turn(f"Hoe {n}.") for n in range(100)))
    open_at(page, "/compare")
    page.get_by_label("Find the first one").fill("leeks")
    press(page, "Sow the leeks.", "link")
    page.get_by_label("Find the second one").fill(old[1].id)
    press(page, "Sow the kale.", "link")
    expect(page.locator(".side h2")).to_have_text(["Sow the leeks.", "Sow the kale."])


def test_the_pages_pass_axe_and_fit_a_phone(page, desk):
    session = archived(desk, desk.session().turn("Rake the leaves."))
    for view in ("resume", "port", "share"):
        open_at(page, f"/{view}/{session.id}")
        page.get_by_text("Name and tags").click()
        page.evaluate(AXE_SCRIPT)
        for scheme, width, rules in (("dark", 375, {"runOnly": VISUAL_RULES}), ("light", 1200, {})):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert (view, scheme, page.evaluate(AXE, rules), fits) == (view, scheme, [], True)


def test_the_empty_page_suggests_only_what_fills_it(browser, machine):
    with launched(machine) as viewer, browser.new_context() as context:
        page = context.new_page()
        page.goto(viewer.url)
        expect(page.locator(".empty")).to_contain_text("drop a zip")
        assert "demo" not in page.inner_text(".empty")


def test_a_decision_in_the_brain_keeps_every_character(page, desk):
    archived(desk, desk.session().turn("Plan the hedge."))
    decision = r"Keep __init__.py out of src/*.py and lib/*.py, *test* and <a> in a\.b"
    desk.run("brain", "decide", decision)
    open_at(page, "/project", repo=desk.path)
    expect(page.locator("main")).to_contain_text(decision)


def test_the_two_finders_of_compare_can_be_told_apart_when_stacked(page, desk):
    open_at(page, "/compare")
    for which in ("first", "second"):
        expect(page.get_by_placeholder(f"find the {which}")).to_be_visible()


def test_a_port_counts_the_results_that_were_never_recorded(page, desk):
    session = desk.session().prompt("Water the beds.")
    for bed in ("north", "south"):
        session.call("Bash", {"command": f"water {bed}"})
    open_at(page, f"/port/{archived(desk, session).id}")
    expect(page.locator("#outcome")).to_contain_text("2 unrecorded results")
