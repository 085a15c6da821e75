"""The pages about the whole archive and about a project, and the dashboard file."""

import json
import re
from datetime import date, timedelta
from urllib.parse import parse_qs, quote, urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect
from porting.sessions import KEY

from viewer.conftest import HOSTILE
from viewer.farm import PLOTS, opened
from viewer.test_viewer import AXE, go, is_inert, visit

pytestmark = pytest.mark.slow
CHECKPOINTS = 6


@pytest.fixture(scope="module")
def farm(browser, tmp_path_factory):
    with opened(browser, tmp_path_factory.mktemp("farm")) as farm:
        farm.address = f"/project?repo={quote(str(farm.path))}"
        goal = f"Dry feet by spring {HOSTILE}"
        farm.run("thread", "create", "The pump", "--goal", goal, "--session", farm.failing.id)
        for number in range(CHECKPOINTS):
            label, step = f"Stage {number}", f"Tighten bolt {number}"
            farm.run("thread", "checkpoint", "create", "--label", label, "--next", step)
        farm.run("task", "open", f"Order a gasket {HOSTILE[:150]}", "--to", "codex", "--as", "ann")
        dropped = farm.json("task", "open", "Paint the shed", "--as", "ann")["task"]["id"]
        farm.run("task", "drop", dropped, "--why", "Rain", "--as", "ann")
        farm.run("board", "post", f"The well is low {HOSTILE}", "--as", "ann")
        yield farm


@pytest.fixture
def page(farm):
    farm.faults.clear()
    farm.page.set_viewport_size({"width": 1200, "height": 800})
    yield farm.page
    assert farm.faults == []


def card(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, level=2))


def table(page, title):
    """Its rows by their first cell, each as cells by heading."""
    rows = page.get_by_role("group", name=title).locator("tr")
    headings, *body = rows.evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )
    return {cells[0]: dict(zip(headings, cells, strict=True)) for cells in body}


def copied(page, button):
    page.get_by_role("button", name=button).click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_stats_has_every_row_and_the_figures_of_the_command(page, farm):
    visit(page, "/stats")
    stats = farm.json("stats")
    assert len(table(page, "By project")) == PLOTS + 1
    assert list(table(page, "By day")) == [one["name"] for one in stats["days"]]
    claude = table(page, "By agent")["claude"]
    assert (claude["Sessions"], claude["Sub-agents"], claude["Prompts"]) == ("15", "1", "17")
    [used] = [one["totals"]["tokens"] for one in stats["agents"] if one["name"] == "claude"]
    cells = page.get_by_role("group", name="By agent").get_by_role("row", name="claude")
    exact = cells.locator("td[title]").evaluate_all("cells => cells.map(cell => cell.title)")
    kinds = ("input", "cache_read", "cache_write", "output")
    assert exact[:4] == [f"{used[kind]:,}" for kind in kinds]
    [priced] = [one for one in stats["models"] if one["name"] == "claude-sonnet-4-5"]
    models = table(page, "By model")
    assert priced["totals"]["usd"] > 0
    assert models["claude-sonnet-4-5"]["Cost"] in ("<$0.01", f"${priced['totals']['usd']:.2f}")
    assert models["claude-test"]["Cost"] == "unpriced"
    assert visit(page, "/stats?measure=joy").status == 400


def test_stats_takes_any_dates_and_a_weeks_bar_names_its_days(page):
    visit(page, "/stats?since=7d&measure=sessions")
    page.get_by_label("From", exact=True).fill("2026-01-16")
    page.get_by_label("To", exact=True).fill("2026-05-16")
    go(page.get_by_role("button", name="Show"))
    days = list(table(page, "By day"))
    assert (days[0], days[-1], len(days)) == ("2026-05-16", "2026-01-16", PLOTS - 1)
    expect(page.get_by_text("Each bar is a week.")).to_be_visible()
    expect(page.locator(".columns title").nth(1)).to_have_text(
        "2026-01-26 to 2026-02-01, claude: 1 session"
    )
    with page.expect_navigation():
        page.get_by_label("When").select_option("7d")
    assert parse_qs(urlsplit(page.url).query) == {"since": ["7d"], "measure": ["sessions"]}


def test_dates_in_the_wrong_order_are_corrected_in_the_form(page):
    visit(page, "/stats?since=2026-01-01&until=2026-01-31")
    page.get_by_label("From", exact=True).fill("2026-03-01")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("[name=until]:invalid")).to_be_focused()
    page.locator("[name=until]").fill("2026-03-31")
    go(page.get_by_role("button", name="Show"))
    assert list(table(page, "By day")) == ["2026-03-27", "2026-03-17", "2026-03-07"]


def test_search_takes_a_range_of_dates(page):
    visit(page, "/?q=barley")
    expect(page.locator(".row")).to_have_count(PLOTS)
    page.get_by_label("From", exact=True).fill("2026-01-16")
    page.get_by_label("To", exact=True).fill("2026-01-26")
    expect(page.locator(".row")).to_have_count(2)
    visit(page, page.url)
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-01-16")
    expect(page.locator(".row")).to_have_count(2)


def test_the_stand_up_is_the_brief_and_its_markdown_can_be_copied(page, farm):
    since = date.today() - timedelta(days=3)
    visit(page, f"/standup?since={since}&repo=orchard")
    expect(card(page, "orchard")).to_contain_text("Mend the pump in __init__.py.")
    page.get_by_text("As Markdown").click()
    printed = farm.run("brief", "--since", since, "--repo", ".", "--format", "md").out
    assert copied(page, "Copy the Markdown") + "\n" == printed


def test_a_lesson_leads_to_its_evidence_and_its_line_can_be_copied(page, farm):
    visit(page, "/lessons")
    assert copied(page, "Copy the lines") == f"- {farm.json('lessons')['lessons'][0]['text']}"
    page.get_by_text("2 times in 2 sessions").click()
    go(page.locator(".row a").first)
    expect(page.locator(".wanted")).to_contain_text("Use uv, never pip")


def test_a_secret_is_listed_masked_with_the_command_that_scrubs_it(page, farm):
    [secret] = farm.json("secrets")["secrets"]
    visit(page, "/secrets")
    assert copied(page, "Copy the command") == f"threadline secrets scrub {secret['id']}"
    assert KEY not in page.content()
    go(page.locator(".row a"))
    expect(page.locator(".wanted")).to_contain_text("cat .env")


def test_a_project_tells_what_status_and_brief_do(page, farm):
    visit(page, farm.address)
    status = farm.json("status")
    expect(card(page, "Status")).to_contain_text(f"{status['thread']['title']} is active")
    expect(card(page, "Threads")).to_contain_text("Goal: Dry feet by spring <script>")
    # Seven sessions are newer than the one that failed.
    [failure] = farm.json("brief", "--repo", ".")["episodes"][-1]["unresolved_errors"]
    expect(card(page, "Open items")).to_contain_text(f"Failing: {failure.replace('`', '')}")
    assert is_inert(page)


def test_every_checkpoint_opens(page):
    visit(page, "/project?repo=orchard")
    expect(page.locator(".checkpoint")).to_have_count(CHECKPOINTS)
    oldest = page.locator(".checkpoint", has_text="Stage 0")
    oldest.locator("summary").click()
    expect(oldest.get_by_text("Tighten bolt 0")).to_be_visible()
    go(oldest.get_by_role("link"))
    expect(page.locator(".wanted")).to_contain_text("It still leaks.")


def test_a_project_shows_its_own_tasks_and_board(page, farm):
    visit(page, farm.address)
    expect(card(page, "Tasks").locator(".piece").first).to_contain_text(
        re.compile(r"Order a gasket.*open.*for codex", re.S)
    )
    page.get_by_text("Landed and dropped").click()
    expect(page.get_by_text("Paint the shed")).to_be_visible()
    expect(card(page, "Board")).to_contain_text("The well is low")
    visit(page, "/project?repo=plot1")
    expect(card(page, "Board")).to_contain_text("No notes.")


def test_the_brains_dates_are_local_and_a_damaged_one_is_not_called_empty(page, farm):
    farm.run("brain", "init")
    file = farm.path / ".threadline/brain.json"
    brain = json.loads(file.read_bytes())
    brain["decisions"] = [{"when": "2026-03-01T20:00:00Z", "decision": "Drip lines only"}]
    file.write_text(json.dumps(brain))
    visit(page, farm.address)
    expect(card(page, "Brain")).to_contain_text("2026-03-02 Drip lines only")
    file.write_text("{broken")
    file.with_name("state.json").unlink()
    visit(page, farm.address)
    expect(card(page, "Brain")).to_contain_text("brain.json is damaged: it is not JSON")
    expect(card(page, "Brain")).not_to_contain_text("empty")


def test_one_bad_file_hides_no_other_and_sources_counts_as_stats_does(page, farm):
    visit(page, "/sources")
    for plot in farm.plots[3:5]:
        expect(page.get_by_text(plot.path.name)).to_be_visible()
    expect(page.locator(".row").first).to_contain_text("15 sessions and 1 sub-agent")
    expect(card(page, "Health")).to_contain_text("22 sessions and 1 sub-agent")
    assert "15 sessions and 1 sub-agent" in farm.run("sources").out


def test_the_heatmap_is_walked_by_keyboard(page, farm):
    visit(page, "/activity")
    page.locator("#help").focus()
    page.keyboard.press("Tab")
    days = page.locator(".heatmap a")
    expect(days.last).to_be_focused()
    page.keyboard.press("Home")
    expect(days.first).to_be_focused()
    page.keyboard.press("End")
    expect(page.locator("#heatmap-day")).to_have_text(days.last.get_attribute("aria-label"))
    page.keyboard.press("ArrowUp")
    expect(days.nth(max(days.count() - 2, 0))).to_be_focused()
    day = page.inner_text("#heatmap-day").partition(":")[0]
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_label("From", exact=True)).to_have_value(day)
    expect(page.locator(".row").first).to_be_visible()


def test_tables_keep_words_whole_and_pages_fit_a_phone(page, farm):
    page.set_viewport_size({"width": 375, "height": 800})
    lines = """cell => {
        const range = new Range();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    }"""
    transcript = f"/session/{farm.plots[2].id}"
    for address, word in ((transcript, "Responsibility"), ("/stats", "Sessions")):
        visit(page, address)
        assert page.get_by_role("columnheader", name=word).first.evaluate(lines) == 1
    for address in (transcript, farm.address, "/stats", "/lessons", "/secrets", "/sources"):
        visit(page, address)
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        page.evaluate(AXE_SCRIPT)
        fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert (address, page.evaluate(AXE, {}), fits) == (address, [], True)


def test_the_dashboard_holds_the_work_and_states_and_obeys_its_filter(page, farm, tmp_path):
    def written(*options):
        file = tmp_path / "dashboard.html"
        farm.run("dashboard", "--out", file, *options)
        page.goto(file.as_uri())
        assert is_inert(page)
        return page.text_content("main")

    text = written()
    assert len(table(page, "By project")) == PLOTS + 1
    for part in ("No filter", "Dry feet", "Tighten bolt 0", "Failing:", farm.plots[4].path.name):
        assert part in text
    text = written("--repo", ".", "--provider", "claude", "--since", "2026-01-01")
    assert "Filter: project ~/orchard; agent claude; from 2026-01-01 00:00." in text
    assert "Dry feet" in text and "2 files not read in full" in text
    assert "plot" not in text and "Water row" not in text
    assert "Dry feet" not in written("--provider", "codex")
    assert "Dry feet" not in written("--until", "2026-02-01")
