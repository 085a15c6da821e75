"""Reading a long session in the viewer. These tests have an archive of their own, which grows."""

import json
import re

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from continuity.workbench import Project
from harness import Machine
from playwright.sync_api import expect
from porting.sessions import KEY

from viewer.test_viewer import AXE, go, visit

slow = pytest.mark.slow

MARKS = """() => [...(CSS.highlights.get("sought") ?? [])].map((range) => {
    const { x, y } = range.getClientRects()[0] ?? { x: -9, y: -9 };
    const isSeen = document.elementFromPoint(x + 2, y + 4)?.contains(range.startContainer);
    return isSeen ? range.toString() : "out of sight";
})"""


def write_long(shelf):
    """Turn N has the events 4N to 4N + 3."""
    session = shelf.session(minutes_ago=900)
    for row in range(250):
        session.prompt(f"Check row {row}.")
        session.shell(f"probe {row}", "dry", row in (3, 200))
        session.say("A wasp is here." if row in (5, 120, 240) else f"Row {row} is fine.")
    return session.save()


def write_parallel(shelf, before):
    session = shelf.session(minutes_ago=50)
    for number in range(before):
        session.prompt(f"Wait {number}.")
    calls = [session.call("Bash", {"command": f"pick {number}"}) for number in range(30)]
    for number, call in reversed(list(enumerate(calls))):
        session.result(call, f"basket {number} full")
    return session.say("Picked.").save()


def write_odd(shelf):
    session = shelf.session(minutes_ago=40).prompt("Order the Crème Brûlée at the Straße.")
    session.tool("Bash", {"command": "make", "description": "Rebuild the trellis"}, "ok")
    session.shell("grep -r 'red currant' beds", f"token {KEY}")
    rows = ["sound fruit"] * 40_000
    rows[20_000] = "a bruised medlar"
    session.shell("cat ledger", "\n".join(rows))
    for number in range(30):
        session.turn(f"Rest {number}.")
    return session.save()


def start_subagent(parent, task):
    call = parent.call("Task", {"description": task, "prompt": task})
    child = parent.subagent(task).say("Counting.").save()
    child.path.with_suffix(".meta.json").write_text(json.dumps({"toolUseId": call}))
    return child


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("reading"), "services")
    shelf = Project(machine)
    shelf.long = write_long(shelf)
    shelf.odd = write_odd(shelf)
    shelf.fork = shelf.odd.fork().turn("Another trellis, then.").save()
    shelf.parallel = write_parallel(shelf, before=60)
    shelf.parallel_late = write_parallel(shelf, before=480)
    shelf.parent = shelf.session(minutes_ago=200)
    for number in range(60):
        shelf.parent.turn(f"Plan {number}.")
    shelf.child = start_subagent(shelf.parent, "Count the hives.")
    shelf.unlinked = shelf.parent.subagent("Count the frames.").say("Nine.").save()
    shelf.parent.say("Both are counting.").shell("ls", "hives").save()
    for number in range(80):
        shelf.session(minutes_ago=1000 + number).turn(f"Sow parsnip {number}.").save()
    machine.scan()
    with machine.popen("ui", "--no-open", "--port", "0", "--json") as viewer:
        try:
            shelf.url = json.loads(viewer.stdout.readline())["url"]
            yield shelf
        finally:
            viewer.terminate()
    machine.run("services", "stop")


@pytest.fixture
def reader(browser, shelf):
    with browser.new_context(base_url=shelf.url.partition("/?")[0]) as context:
        context.set_default_timeout(60_000)
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(shelf.url)
        yield page
    assert faults == []


def event(page, seq):
    return page.locator(f'#events > [data-first="{seq}"]')


def expect_at(page, seq):
    expect(page.locator("#events > .wanted")).to_have_attribute("data-first", str(seq))
    expect(event(page, seq)).to_be_in_viewport()


def expect_top(locator, top):
    near = "([one, top]) => Math.abs(one.getBoundingClientRect().top - top) < 2"
    locator.page.wait_for_function(near, arg=[locator.element_handle(), top])


@pytest.mark.slow
def test_a_question_mark_on_the_start_page_shows_the_keys(page, site):
    page.goto(site.url)
    box = page.get_by_role("searchbox")
    expect(box).to_be_focused()
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next and previous prompt")
    page.keyboard.press("Escape")
    box.press_sequentially("why?")
    expect(box).to_have_value("why?")


@slow
def test_the_outline_and_the_keys_reach_prompts_and_failures_on_any_page(reader, shelf):
    visit(reader, f"/session/{shelf.long.id}")
    outline = reader.get_by_role("navigation", name="Prompts")
    outline.get_by_role("link", name="Check row 40.").click()
    expect_at(reader, 160)
    for key, seq in (("p", 164), ("P", 160), ("f", 801), ("P", 800), ("F", 13)):
        reader.keyboard.press(key)
        expect_at(reader, seq)
        expect(outline.locator("[aria-current]")).to_have_text(f"Check row {seq // 4}.")
    reader.keyboard.press("F")
    expect(reader.locator("#status")).to_have_text("There is no earlier failure.")
    assert reader.url.endswith("?at=13")


@slow
def test_the_conversation_view_folds_a_run_across_pages_into_one_line(reader, shelf):
    visit(reader, f"/session/{shelf.parallel.id}")
    reader.keyboard.press("c")
    reader.keyboard.press("End")
    line = reader.locator(".run")
    expect(line).to_have_text("30 tool calls: Bash ×30")
    expect(reader.locator(".tool:visible")).to_have_count(0)
    line.press("Enter")
    expect(reader.locator(".tool:visible")).to_have_count(30)
    visit(reader, f"/session/{shelf.long.id}?view=conversation")
    expect(line.nth(3)).to_have_text("1 tool call, 1 failed: Bash")
    reader.keyboard.press("f")
    expect_at(reader, 13)


@slow
def test_show_all_unfolds_in_place(reader, shelf):
    visit(reader, f"/session/{shelf.odd.id}")
    ledger = reader.locator(".event", has_text="cat ledger")
    ledger.locator("summary").click()
    expect(ledger).not_to_contain_text("bruised")
    address = reader.url
    ledger.get_by_role("link", name="Show all").click()
    expect(ledger.locator(".output")).to_contain_text("a bruised medlar")
    expect(ledger.locator(".output")).to_be_in_viewport()
    assert reader.url == address and event(reader, 0).count()


@slow
def test_earlier_events_come_on_scrolling_and_move_nothing(reader, shelf):
    visit(reader, f"/session/{shelf.long.id}?at=800")
    seq, top = reader.evaluate("""() => {
        scrollTo(0, 0);
        const first = document.querySelector("#events > .user");
        return [+first.dataset.first, first.getBoundingClientRect().top];
    }""")
    expect(event(reader, seq - 40)).to_be_attached()
    expect_top(event(reader, seq), top)


@slow
def test_find_counts_and_steps_in_reading_order(reader, shelf):
    visit(reader, f"/session/{shelf.long.id}")
    found, box = reader.locator("#found"), reader.get_by_label("Find in this session")
    box.fill("wasp")
    for key, number, seq in (("Enter", 1, 23), ("Enter", 2, 483), ("Enter", 3, 963), ("", 1, 23)):
        expect(found).to_have_text(f"{number} of 3 events")
        expect_at(reader, seq)
        box.press(key or "Shift+Enter")
    expect_at(reader, 963)
    box.fill("here wasp")
    expect(found).to_have_text("3 of 3 events with all the words")
    box.fill("hornet")
    expect(found).to_have_text("Not found")

    # These results were recorded last to first, and are shown under their calls.
    visit(reader, f"/session/{shelf.parallel.id}")
    box.fill("basket")
    expect_at(reader, 60)


@slow
def test_find_searches_what_a_fork_inherited_and_no_secret(reader, shelf):
    visit(reader, f"/session/{shelf.fork.id}")
    box = reader.get_by_label("Find in this session")
    box.fill("trellis")
    expect(reader.locator("#found")).to_have_text("1 of 2 events")
    expect(reader.locator(".wanted .address")).to_contain_text("inherited")
    box.fill(KEY[:-3])
    expect(reader.locator("#found")).to_have_text("Not found")


@slow
@pytest.mark.parametrize(
    ("typed", "marked"),
    [
        ("creme brulee", "Crème Brûlée"),
        ("strasse", "Straße"),
        ("rebuild the trellis", "Rebuild the trellis"),
        ("bruised medlar", "bruised medlar"),
        ("grep -r 'red", "grep -r 'red"),
    ],
)
def test_a_hit_is_marked_and_in_sight(reader, shelf, typed, marked):
    reader.get_by_role("searchbox").fill(typed)
    reader.wait_for_url(re.compile(r"\?q="))
    go(reader.locator(".hit").first)
    expect(reader.locator("#found")).to_have_text("1 of 1 event")
    assert reader.evaluate(MARKS) == [marked]


@slow
def test_back_returns_to_the_place_in_a_transcript(reader, shelf):
    visit(reader, f"/session/{shelf.long.id}")
    while not event(reader, 200).count():
        last = reader.locator("#events > .event").last.get_attribute("data-last")
        reader.evaluate("scrollTo(0, document.body.scrollHeight)")
        expect(reader.locator("#events > .event").last).not_to_have_attribute("data-last", last)
    event(reader, 201).locator("summary").click()
    top = event(reader, 200).bounding_box()["y"]
    go(event(reader, 201).get_by_role("link", name="#201"))
    reader.go_back(wait_until="commit")
    expect(event(reader, 201).locator(".output")).to_be_in_viewport()
    expect_top(event(reader, 200), top)


@slow
def test_back_returns_to_the_place_in_search_results(reader, shelf):
    reader.get_by_role("searchbox").fill("parsnip")
    reader.wait_for_url(re.compile(r"\?q=parsnip"))
    rows = reader.locator("#results .row")
    for last in (24, 49):
        rows.nth(last).scroll_into_view_if_needed()
    row = rows.nth(70)
    row.evaluate("one => one.scrollIntoView({ block: 'center' })")
    expect(rows).to_have_count(80)
    top, title = row.bounding_box()["y"], row.locator(".title").inner_text()
    go(row.locator(".hit").first)
    reader.go_back(wait_until="commit")
    expect(row).to_be_focused()
    expect(row.locator(".title")).to_have_text(title)
    expect_top(row, top)


@slow
def test_parallel_calls_keep_their_results_at_a_pages_edge(reader, shelf, tmp_path):
    pairs = [re.compile(rf"pick {number}\s.*basket {number} full", re.S) for number in range(30)]
    visit(reader, f"/session/{shelf.parallel.id}?before=80")
    expect(reader.locator(".tool")).to_have_text(pairs[:20])
    reader.get_by_role("button", name="Later events").click()
    expect(reader.locator(".tool")).to_have_text(pairs)
    visit(reader, f"/session/{shelf.parallel.id}?at=120")
    reader.evaluate("scrollTo(0, 0)")
    expect(event(reader, 30)).to_be_attached()
    expect(reader.locator(".tool")).to_have_text(pairs)

    shelf.run("share", shelf.parallel_late.id, "--out", tmp_path / "shared.html")
    reader.goto((tmp_path / "shared.html").as_uri())
    expect(reader.locator(".tool")).to_have_text(pairs)


@slow
def test_a_subagents_link_opens_its_parent_at_the_call(reader, shelf):
    # For the second, no call is recorded.
    for child in (shelf.child, shelf.unlinked):
        sessions = shelf.machine.sessions()
        visit(reader, f"/session/{next(one for one in sessions if child.native_id in one)}")
        go(reader.get_by_role("link", name="subagent of another session"))
        expect_at(reader, 120)


@slow
def test_following_survives_a_backlog_and_shows_a_running_subagent(reader, shelf):
    live = shelf.session(minutes_ago=30).turn("Guard the cherries.").save()
    shelf.machine.scan()
    visit(reader, f"/session/{live.id}")
    reader.get_by_label("Follow live").check()
    for number in range(200):
        live.turn(f"Net {number}.", f"Netted {number}.")
    live.save()
    expect(reader.get_by_text("Netted 199.")).to_be_in_viewport()
    expect(reader.locator(".totals")).to_contain_text("402 events")

    call = live.call("Task", {"description": "Count birds", "prompt": "Count the birds."})
    live.save()
    expect(event(reader, 402)).to_contain_text("no result")
    child = live.subagent("Count the birds.").say("One so far.").save()
    reader.locator(".subagent > summary").click()
    expect(reader.locator(".subagent")).to_contain_text("One so far.")
    child.say("Two in all.").save()
    expect(reader.locator(".subagent")).to_contain_text("Two in all.")
    expect(reader.locator(".subagent > summary")).to_contain_text("3 events")
    live.result(call, "Two birds.", details={"agentId": child.native_id}).save()
    expect(event(reader, 402)).to_contain_text("Two birds.")
    expect(reader.locator(".subagent")).to_have_count(1)
    expect(event(reader, 402).get_by_text("Two in all.")).to_be_visible()


@slow
def test_the_header_gives_the_cost(reader, shelf):
    priced = shelf.session().prompt("Price the pears.")
    usage = {"input_tokens": 100_000, "output_tokens": 0}
    priced.say("Dear.", model="claude-sonnet-4-20250514", usage=usage).save()
    shelf.machine.scan()
    visit(reader, f"/session/{priced.id}")
    expect(reader.locator(".totals")).to_contain_text("$0.30")


@slow
def test_the_outline_and_the_folded_view_pass_axe_on_a_phone(reader, shelf):
    reader.set_viewport_size({"width": 375, "height": 700})
    visit(reader, f"/session/{shelf.long.id}?view=conversation&q=wasp")
    reader.get_by_role("button", name="Outline").click()
    reader.evaluate(AXE_SCRIPT)
    for scheme in ("dark", "light"):
        reader.emulate_media(color_scheme=scheme)
        assert reader.evaluate(AXE, {}) == []
    assert reader.evaluate("document.documentElement.scrollWidth <= innerWidth")
    reader.get_by_role("link", name="Check row 30.").click()
    expect_at(reader, 120)
    expect(reader.locator("#outline")).to_be_hidden()


@slow
@pytest.mark.parametrize("width", [375, 1200])
def test_resume_and_the_tabs_are_at_hand_in_the_middle_of_a_session(reader, shelf, width):
    reader.set_viewport_size({"width": width, "height": 700})
    visit(reader, f"/session/{shelf.long.id}?at=480")
    expect_at(reader, 480)
    resume = reader.locator("#menu").get_by_role("link", name="Resume")
    reader.keyboard.press("m")
    expect(resume).to_be_in_viewport(ratio=1)
    reader.evaluate(AXE_SCRIPT)
    assert reader.evaluate(AXE, {}) == []
    reader.keyboard.press("Escape")
    expect(resume).to_be_hidden()
    reader.get_by_text("Resume…").click()
    expect_at(reader, 480)
    go(resume)
    expect(reader.locator("#outcome")).to_contain_text("claude --resume")
    reader.go_back(wait_until="commit")
    expect_at(reader, 480)
