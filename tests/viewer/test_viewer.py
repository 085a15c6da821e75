import re
import shutil
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest
from agents import ClaudeSession
from axe_playwright_python.base import AXE_SCRIPT
from harness import prompts
from playwright.sync_api import expect
from porting.sessions import KEY, PROMPTS

from gateway_cli.viewer.renderer import within

expect.set_options(timeout=60_000)


def views(site, session):
    return [
        *(f"/{view}/{session.id}" for view in ("session", "changes", "structure", "handoff")),
        *(
            "/",
            "/?q=script",
            "/projects",
            f"/project?repo={quote(str(site.path))}",
            "/activity",
            "/stats",
            "/standup",
            "/lessons",
            "/secrets",
            "/sources",
        ),
        *(
            f"/compare?a={site.worked.id}&b={site.hostile.id}",
            f"/splice?span={session.id}",
            "/session/none",
        ),
    ]


def visit(page, path):
    """Opens an address as from a bookmark, and returns the reply that came once the browser had
    added its token.
    """
    with page.expect_response(
        lambda reply: reply.request.is_navigation_request() and reply.status != 401
    ) as answered:
        page.goto(path, wait_until="commit")
    page.wait_for_selector("main", state="attached")
    page.wait_for_load_state()
    return answered.value


def go(control):
    """A page shows its controls before its script has loaded."""
    with control.page.expect_navigation():
        control.click()


def test_from_a_search_by_keyboard_to_the_transcript_and_a_copied_handoff(page, site):
    page.goto(site.url)
    assert "token" not in page.url
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("probe two reads")
    expect(page.locator("mark").first).to_have_text("probe two reads")
    expect(page.locator(".row .tag")).to_have_text("exact")
    assert page.url.endswith("/?q=probe+two+reads")
    page.keyboard.press("ArrowDown")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.locator(".wanted .failed")).to_contain_text(
        re.compile(r"make test\s+exit 3.*probe two reads 0", re.S)
    )
    expect(page.locator(".diff .added")).to_have_text("+30")
    expect(page.locator(".t-k").first).to_have_text("def")
    expect(page.locator(".prose").get_by_text("Ponder quietly")).to_be_hidden()
    assert KEY not in page.content() and "Forty trees" not in page.content()
    page.get_by_text("1 other sub-agent").click()
    page.locator(".subagent > summary").click()
    expect(page.locator(".subagent .assistant")).to_contain_text("Forty trees.")
    go(page.get_by_role("link", name="What lay before"))
    expect(page.locator(".event").last).to_contain_text("One fails.")

    go(page.get_by_role("link", name="Hand off"))
    page.get_by_label("Budget").select_option("compact")
    expect(page.get_by_text("of 2,000 tokens")).to_be_visible()
    assert (
        PROMPTS[1] in page.inner_text("#handoff") and not (site.machine.data / "handoffs").exists()
    )
    go(page.get_by_role("button", name="Write it"))
    page.get_by_role("button", name="Copy the command").click()
    command = page.evaluate("navigator.clipboard.readText()")
    assert command.startswith(f"cd {site.path} && codex ")
    assert PROMPTS[1] in Path(re.search(r"Read (\S+) and", command)[1]).read_text()


@pytest.mark.slow
def test_a_long_session_comes_a_page_at_a_time_and_can_be_searched(page, site):
    visit(page, f"/session/{site.long.id}")
    assert page.locator(".event").count() <= 80
    page.keyboard.press("/")
    page.keyboard.type("row 100 is")
    expect(page.locator(".wanted")).to_contain_text("Row 100 is dry.")
    expect(page.get_by_label("Find in this session")).to_have_value("row 100 is")
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#events").get_by_text("Check row 60.")).to_be_attached()
    page.keyboard.press("Escape")
    page.keyboard.press("End")
    expect(page.get_by_text("Row 149 is dry.")).to_be_attached()
    seqs = page.locator(".event").evaluate_all("events => events.map(one => +one.dataset.first)")
    assert seqs == list(range(seqs[0], seqs[-1] + 1)) and len(seqs) > 160


@pytest.mark.slow
def test_a_followed_call_takes_in_its_result_and_the_feed_shows_what_is_new(page, site):
    live = site.session(minutes_ago=1).prompt("Guard the cherries.")
    call = live.call("Bash", {"command": "make nets"})
    live.save()
    site.machine.scan()
    visit(page, f"/session/{live.id}")
    page.get_by_label("Follow live").check()
    with page.context.new_page() as feed:
        visit(feed, "/activity")
        live.result(call, "Exit code 4\nno twine", is_error=True).turn("Net the cherries.").save()
        for one in (page, feed):
            expect(
                one.locator(":is(#events, #feed)").get_by_text("Net the cherries.")
            ).to_have_count(1)
    expect(page.locator(".tool")).to_have_text([re.compile(r"make nets\s+exit 4.*no twine", re.S)])


@pytest.mark.slow
def test_pages_join_calls_to_results_and_reach_the_end_of_large_events(page, site):
    every_call = [re.compile(rf"Bash\s+weigh {number}\s") for number in range(41)]
    calls = page.locator(".tool").filter(has_not_text="cat ledger")
    visit(page, f"/session/{site.heavy.id}?before=80")
    page.get_by_role("button", name="Later events").dispatch_event("click")
    expect(calls).to_have_text(every_call)
    expect(page.locator(".failed")).to_contain_text("weigh 39")
    visit(page, f"/session/{site.heavy.id}?end=1")
    assert "All weighed." in page.locator(".event").last.text_content()
    assert not page.get_by_role("button", name="Later events").count()
    page.evaluate("scrollTo(0, 0)")
    expect(calls).to_have_text(every_call)


@pytest.mark.slow
def test_a_hit_in_the_middle_of_a_long_output_is_marked_and_in_sight(page, site):
    visit(page, "/?q=bruised+quince")
    go(page.locator(".hit"))
    seen = """() => [...CSS.highlights.get("sought")].map((range) => {
        const { x, y } = range.getBoundingClientRect();
        return [range.toString(), document.elementFromPoint(x + 2, y + 2)?.className];
    })"""
    assert page.evaluate(seen) == [["bruised quince", "output"]]


@pytest.mark.slow
def test_controls_show_what_the_address_asked_for(page, site):
    visit(page, f"/handoff/{site.worked.id}?budget=3k")
    expect(page.get_by_label("Budget")).to_have_value("3k")
    visit(page, f"/compare?b={site.worked.id[:15]}")
    expect(page.get_by_label("Second session")).to_have_value(site.worked.id)
    assert visit(page, f"/session/{site.worked.id}?whole=999").status == 404


@pytest.mark.slow
def test_paths_lose_only_the_sessions_own_folder():
    assert [within("/a/b/a/c.py", folder) for folder in ("/a", "/b", "")] == [
        "b/a/c.py",
        *["/a/b/a/c.py"] * 2,
    ]


@pytest.mark.slow
def test_spans_from_two_sessions_are_spliced(page, site):
    for session, first, last in ((site.worked, 0, 0), (site.long, 3, 2)):
        visit(page, f"/session/{session.id}")
        for seq in (first, last):
            page.locator(f'.event[data-first="{seq}"] [data-pick]').click()
    page.get_by_role("link", name="Splice them").click()
    page.get_by_role("button", name="Write the new session").click()
    written = page.locator("[data-spliced] a").inner_text()
    assert prompts(site.machine.events(written), inherited=True) == [PROMPTS[0], "Check row 1."]
    expect(page.locator(".copyable")).to_contain_text("claude --resume")


@pytest.mark.slow
def test_a_dropped_zip_is_explored_and_joins_the_archive_only_when_asked(page, site, tmp_path):
    theirs = ClaudeSession(tmp_path / "theirs").turn("Graft the medlar.").save()
    theirs.path.with_name("broken.jsonl").write_text("{broken\n")
    packed = Path(
        shutil.make_archive(tmp_path / "laptop", "zip", theirs.home / ".claude")
    ).read_bytes()

    def drop(name, data):
        files = (
            "([name, bytes]) => { const d = new DataTransfer();"
            " d.items.add(new File([new Uint8Array(bytes)],"
            " name)); return d }"
        )
        page.dispatch_event(
            "body", "drop", {"dataTransfer": page.evaluate_handle(files, [name, list(data)])}
        )

    visit(page, "/")
    drop("notes.zip", b"not a zip")
    expect(page.locator("#status .error b")).to_have_text(
        re.compile(r"^notes\.zip holds no history")
    )
    # Its worker logs the failure, after the first drop's folder has gone.
    drop("cut.zip", packed[:-40])
    expect(page.locator("#status .error b")).to_have_text(re.compile(r"^cut\.zip is a damaged"))
    drop("laptop.zip", packed)
    expect(page.locator(".banner")).to_contain_text("laptop.zip")
    expect(page.locator(".row")).to_have_count(1)
    expect(page.locator(".notice").first).to_contain_text("broken.jsonl")
    page.get_by_role("link", name="Graft the medlar.").click()
    expect(page.locator(".event.user")).to_contain_text("Graft the medlar.")
    assert site.machine.found("medlar") == []
    page.get_by_role("button", name="Add it to the archive").click()
    expect(page.locator(".banner")).to_have_count(0)
    assert site.machine.found("medlar") == [theirs.id]


def is_inert(page):
    live = page.locator(
        'main :is(script, img, style, iframe, [onerror], a[href^="javascript" i])'
    ).count()
    return not live and page.title() != "ran"


@pytest.mark.slow
def test_hostile_text_stays_text_in_every_view(page, site):
    for view in views(site, site.hostile):
        assert visit(page, view).status == (404 if view.endswith("none") else 200) and is_inert(
            page
        ), view
    visit(page, f"/session/{site.hostile.id}")
    expect(page.locator(".event.user")).to_contain_text('<script>document.title="ran"</script>')


@pytest.mark.slow
def test_the_two_files_work_offline_and_are_masked(page, site, tmp_path):
    files = {name: tmp_path / f"{name}.html" for name in ("share", "hostile", "raw", "dashboard")}
    site.run("share", site.worked.id, "--out", files["share"])
    site.run("share", site.hostile.id, "--out", files["hostile"])
    site.run("share", site.worked.id, "--no-redact", "--out", files["raw"])
    site.run("dashboard", "--repo", ".", "--out", files["dashboard"])
    assert [name for name, file in files.items() if KEY in file.read_text()] == ["raw"]
    requests = []
    page.goto("about:blank")
    page.on("request", note := lambda one: requests.append(one.url))
    for name, shown in (
        ("share", "Forty trees."),
        ("hostile", "<script>"),
        ("dashboard", "By model"),
    ):
        page.goto(files[name].as_uri())
        assert (
            shown in page.text_content("main")
            and is_inert(page)
            and not page.locator("script, link").count()
        )
        assert "default-src 'none'" in page.get_attribute(
            'meta[http-equiv="Content-Security-Policy"]', "content"
        )
        assert page.evaluate("getComputedStyle(document.body).margin") == "0px"
    page.remove_listener("request", note)
    assert requests == [files[name].as_uri() for name in ("share", "hostile", "dashboard")]


def test_only_this_launchs_token_from_the_viewers_own_pages_gets_in(site):
    address, token = urlsplit(site.url).netloc, site.url.partition("token=")[2]

    def status(path="/", method="GET", **headers):
        connection = HTTPConnection(address)
        connection.request(
            method, path, headers={name.replace("_", "-"): value for name, value in headers.items()}
        )
        return connection.getresponse().status

    key = {"Authorization": f"Bearer {token}"}
    assert (status(), status("/?token=wrong"), status("/static/../"), status("/drop", "POST")) == (
        401,
    ) * 4
    assert status(**key) == status(f"/?token={token}") == status(Origin=site.origin, **key) == 200
    assert (
        status(Host="evil.example", **key) == status(f"/?token={token}", Host="evil.example") == 403
    )
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
        assert status("/sources", "POST", Origin=origin, **key) == 403
    assert status(Sec_Fetch_Site="same-site", **key) == 403
    assert status(f"/session/{site.worked.id}?at=x", **key) == status("/?since=soon", **key) == 400


AXE = """async (options) =>
    (await axe.run({ ...options, preload: false, resultTypes: ["violations"] })).violations
    .filter((one) => ["serious", "critical"].includes(one.impact)).map((one) => [one.id, \
one.nodes[0].html])"""
# Only these depend on the colours or the width.
VISUAL_RULES = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]


@pytest.mark.slow
def test_axe_finds_nothing_serious_and_nothing_overflows(page, site):
    for view in views(site, site.worked):
        assert visit(page, view).status == (404 if view.endswith("none") else 200), view
        page.evaluate(AXE_SCRIPT)
        for scheme, width, rules in (("dark", 380, {"runOnly": VISUAL_RULES}), ("light", 1200, {})):
            page.emulate_media(color_scheme=scheme)
            page.set_viewport_size({"width": width, "height": 800})
            fits = page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert (view, scheme, page.evaluate(AXE, rules), fits) == (view, scheme, [], True)


@pytest.mark.slow
def test_an_error_names_the_field_and_no_flag(page):
    visit(page, "/?q=row&since=whenever")
    expect(page.get_by_role("alert").locator("b")).to_have_text(
        "since cannot read 'whenever' as a time."
    )


@pytest.mark.slow
def test_a_refusal_is_shown_with_the_persons_words_and_is_no_failure(page, site):
    visit(page, f"/session/{site.refusing.id}")
    expect(page.locator(".tool .tag").first).to_have_text("refused")
    expect(page.locator(".event.user").last).to_contain_text(
        re.compile(r"Refused: rm -r seeds\s+Keep them.")
    )
    assert page.locator(".failed").count() == 0


@pytest.mark.slow
def test_a_hidden_failure_and_a_missing_result_do_not_look_like_success(page, site):
    visit(page, f"/structure/{site.piped.id}")
    expect(page.locator(".hit .bad")).to_have_text("failed")
    visit(page, f"/session/{site.refusing.id}")
    expect(page.locator(".tool .tag").last).to_have_text("no result")


@pytest.mark.slow
def test_the_project_page_shows_a_brain_that_needed_no_set_up(site, page):
    address = f"/project?repo={quote(str(site.path))}"
    card = page.locator("section.card", has=page.get_by_role("heading", name="Brain", exact=True))
    visit(page, address)
    expect(card).to_contain_text("Recent request")
    site.run("brain", "decide", "Drip lines only")
    visit(page, address)
    expect(card).to_contain_text("Drip lines only")
