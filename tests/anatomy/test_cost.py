"""Expected dollars are worked out from the makers' price lists, as tokens times rate."""

import json
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from agents import ClaudeSession, CodexSession
from agents.base import START
from agents.copilot import CopilotEvents

from threadline.store import price_lists
from threadline.store.charges import TIER_STARTS
from threadline.store.schema import MIGRATIONS

OPUS = "claude-opus-4-7"
slow = pytest.mark.slow


def spend(session, model=OPUS, sent=0, read=0, written=0, hour=0, output=0, **fields):
    usage = {
        "input_tokens": sent,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_1h_input_tokens": hour},
        "output_tokens": output,
    }
    return session.prompt("Go on.").say("Done.", model=model, usage=usage, **fields)


def one_dollar(session):
    return spend(session, sent=100_000, output=20_000)


def rows(machine, *arguments, **options):
    return {row["key"]: row["usd"] for row in machine.json("cost", *arguments, **options)["rows"]}


def with_quota(session, used, resets_at):
    window = {"used_percent": used, "window_minutes": 300, "resets_at": resets_at}
    limits = {"primary": window, "plan_type": "plus"}
    return session.event("token_count", info=None, rate_limits=limits).save()


def test_each_kind_of_token_has_its_rate_and_every_command_gives_the_same_cost(machine):
    session = ClaudeSession(machine.home)
    spend(session, sent=1000, read=100_000, written=50_000, hour=40_000, output=2000).save()
    one_dollar(session.subagent("Look.")).save()
    machine.scan()
    own = (1000 * 5 + 100_000 * 0.5 + 10_000 * 6.25 + 40_000 * 10 + 2000 * 25) / 1e6
    report, stats = machine.json("cost", "--by", "session"), machine.json("stats")
    assert report["total_usd"] == stats["totals"]["usd"] == own + 1
    assert [row["usd"] for row in report["rows"]] == [1, own]
    assert report["rows"][1]["key"] == session.id
    for group in ("agents", "repos", "models", "days"):
        assert [share["totals"]["usd"] for share in stats[group]] == [own + 1]
    assert machine.sessions()[session.id]["usd"] == machine.session(session.id)["usd"] == own
    tree = machine.json("tree", session.id)
    assert (tree["totals"]["usd"], [node["usd"] for node in tree["nodes"]]) == (own + 1, [own, 1])
    for command in (["list"], ["show", session.id], ["tree", session.id]):
        assert "$0.57" in machine.run(*command).out
    for command in ("cost", "stats"):
        printed = machine.run(command).out
        assert "$1.57" in printed
        assert "not a subscription's bill" in printed


def test_a_request_is_priced_by_its_own_size_and_date(machine):
    # The surcharge for a long context ended on 13 March 2026.
    early = ClaudeSession(machine.home)
    spend(early, "claude-opus-4-6", sent=200_000)
    spend(early, "claude-opus-4-6", sent=200_000)
    spend(early, "claude-opus-4-6", sent=100_000, read=100_001).save()
    late = ClaudeSession(machine.home, start=datetime(2026, 3, 13, tzinfo=UTC))
    spend(late, "claude-opus-4-6", sent=300_000).save()
    machine.scan()
    assert rows(machine) == {"2026-03-13": 1.5, "2026-03-02": 3.100001}
    assert rows(machine, "--by", "month") == {"2026-03": 4.600001}
    assert machine.session(late.id)["usd"] == 1.5


def test_an_unknown_model_is_unpriced_until_the_settings_price_it(machine):
    unknown = spend(ClaudeSession(machine.home), "house-1.5", sent=1000, read=1000).save()
    machine.scan()
    report = machine.json("cost")
    assert (report["total_usd"], report["rows"][0]["usd"]) == (None, None)
    assert [one["model"] for one in report["unpriced"]] == ["house-1.5"]
    for command in (["cost"], ["list"], ["stats"], ["show", unknown.id], ["tree", unknown.id]):
        printed = machine.run(*command).out
        assert "unpriced" in printed
        assert "$" not in printed
    one_dollar(unknown).save().collect(machine)
    assert "$1.00+" in machine.run("list").out
    machine.configure(
        f'[prices."House-1.5"]\ninput = 2\noutput = 8\n[prices.{OPUS}]\ninput = 0\noutput = 0\n'
    )
    assert rows(machine, "--by", "model") == {"house-1.5": 0.004, OPUS: 0}
    assert machine.json("cost")["unpriced"] == []


def test_bad_groupings_and_prices_are_refused(machine):
    one_dollar(ClaudeSession(machine.home)).save().collect(machine)
    for by in ("colour", "day,week", "repo,repo", "repo,model,day"):
        assert machine.json("cost", "--by", by, status=2)["error"]["kind"] == "usage"
    for table in ("input = 1", "input = -1\noutput = 1", "input = nan\noutput = 1", "in = 1"):
        machine.configure(f"[prices.mine]\n{table}\n")
        assert machine.json("cost", status=2)["error"]["kind"] == "bad_setting"


def test_forks_count_once_and_what_is_forgotten_not_at_all(machine):
    session = one_dollar(ClaudeSession(machine.home)).save()
    fork = one_dollar(session.fork()).save()
    machine.scan()
    assert rows(machine, "--by", "session") == {session.id: 1, fork.id: 1}
    machine.run("forget", session.id, fork.id, "--yes")
    assert machine.json("cost")["total_usd"] == 0
    assert machine.sql("SELECT * FROM charges") == []


def test_the_latest_quota_is_in_cost_and_status(machine):
    in_an_hour = int(datetime.now(UTC).timestamp()) + 3600
    with_quota(CodexSession(machine.home).prompt("Go."), 10, 1_772_500_000).collect(machine)
    assert [one["has_reset"] for one in machine.json("cost")["quotas"]] == [True]
    later = CodexSession(machine.home, start=START + timedelta(1)).prompt("More.")
    with_quota(later, 85, in_an_hour).collect(machine)
    for command in ("cost", "status"):
        [quota] = machine.json(command)["quotas"]
        assert (quota["used_percent"], quota["has_reset"]) == (85, False)
        assert datetime.fromisoformat(quota["resets_at"]).timestamp() == in_an_hour
        assert "85% of 5h, resets" in machine.run(command).out


@slow
def test_a_port_costs_nothing_more(machine):
    session = one_dollar(ClaudeSession(machine.home, machine.home)).save()
    machine.scan()
    machine.run("port", session.id, "--to", "codex")
    machine.scan()
    assert len(machine.sessions()) == 2
    assert rows(machine, "--by", "agent") == {"claude": 1}


@slow
def test_the_agents_own_figure_stands_only_for_a_model_without_a_price(machine):
    session = spend(ClaudeSession(machine.home), "house-1", sent=10, costUSD=0.25)
    spend(session, "house-2", sent=10, costUSD=0)
    spend(session, sent=200_000, costUSD=9).save().collect(machine)
    assert rows(machine, "--by", "model") == {OPUS: 1, "house-1": 0.25, "house-2": None}


@slow
def test_two_groupings_in_the_askers_zone_and_the_filters(machine):
    sunday_night = datetime(2026, 5, 31, 23, tzinfo=UTC)
    first = one_dollar(ClaudeSession(machine.home, "/work/a", sunday_night)).save()
    second = ClaudeSession(machine.home, "/work/b", sunday_night - timedelta(hours=9))
    one_dollar(one_dollar(second)).save()
    machine.scan()
    india = {"env": {"TZ": "IST-5:30"}}
    assert rows(machine, "--by", "week") == {"2026-05-25": 3}
    assert rows(machine, "--by", "week", **india) == {"2026-06-01": 1, "2026-05-25": 2}
    assert list(rows(machine, "--by", "repo", "--by", "month", **india).items()) == [
        ("/work/b / 2026-05", 2),
        ("/work/a / 2026-06", 1),
    ]
    machine.run("label", first.id, "--tag", "client")
    assert rows(machine, "--tag", "client") == rows(machine, "--repo", "a") == {"2026-05-31": 1}
    assert rows(machine, "--provider", "codex") == {}
    cut = machine.json("cost", "--by", "repo", "--limit", 1)
    assert (cut["total_usd"], len(cut["rows"]), cut["notices"][0]["kind"]) == (3, 1, "truncated")


@slow
def test_any_period_costs_what_genai_prices_says_of_its_requests(machine):
    from genai_prices import Usage, calc_price

    noise, requests = random.Random(1), []
    # Their prices depend on the date, the size and the hour.
    models = ["claude-opus-4-6", "claude-sonnet-4-5", "gpt-5.4", "deepseek-chat"]
    for number in range(30):
        start = START + timedelta(minutes=noise.randrange(100 * 1440))
        session = ClaudeSession(machine.home, f"/work/{number % 3}", start)
        for _ in range(6):
            session.now += timedelta(minutes=noise.randrange(20))
            model = noise.choice(models)
            sent, read, written = (noise.randrange(150_000) for _ in range(3))
            spend(session, model, sent, read, written, written // 2, 500)
            usage = Usage(
                input_tokens=sent + read + written,
                cache_read_tokens=read,
                cache_write_tokens=written,
                cache_write_1h_tokens=written // 2,
                output_tokens=500,
            )
            price = calc_price(usage, model, genai_request_timestamp=session.now)
            requests.append((session.now, float(price.total_price)))
        session.save()
    machine.scan()
    times = sorted(at for at, _ in requests)
    periods = [sorted(noise.sample(times, 2)) for _ in range(12)]
    periods += [times[n : n + 2] for n in range(4)] + [[times[0], times[-1]]]
    for since, until in periods:
        expected = sum(usd for at, usd in requests if since <= at < until)
        period = ("--since", since.isoformat(), "--until", until.isoformat())
        for by in ("day,model", "repo", "session"):
            report = machine.json("cost", "--by", by, *period, env={"TZ": "NPT-5:45"})
            assert report["total_usd"] == pytest.approx(expected, abs=1e-4)
            assert sum(row["usd"] for row in report["rows"]) == pytest.approx(expected, abs=1e-4)


@slow
def test_an_archive_from_before_gains_costs_and_quotas_without_its_sources(machine):
    claude = one_dollar(ClaudeSession(machine.home)).save()
    codex = with_quota(CodexSession(machine.home).prompt("Go."), 40, 1_772_500_000)
    machine.scan()
    claude.remove()
    codex.remove()
    script = dict(MIGRATIONS)["0007_charges_and_quotas"]
    with closing(sqlite3.connect(machine.data / "history.db")) as db:
        for table in ("session_charges", "charges", "price_lists", "quotas"):
            db.execute(f"DROP TABLE {table}")
        db.executescript(script)
    assert machine.json("cost")["total_usd"] == 1
    machine.scan()
    assert [one["used_percent"] for one in machine.json("cost")["quotas"]] == [40]


@slow
def test_wrong_sums_are_found_and_repaired(machine):
    one_dollar(ClaudeSession(machine.home)).save().collect(machine)
    with closing(sqlite3.connect(machine.data / "history.db")) as db, db:
        db.execute("UPDATE charges SET output = 1")
    assert machine.run("db", "check", status=None).status
    machine.run("db", "repair", "--apply")
    assert machine.json("cost")["total_usd"] == 1


@slow
def test_reading_costs_does_not_import_the_price_package(machine):
    one_dollar(spend(ClaudeSession(machine.home), "house-1", sent=5)).save().collect(machine)
    for command in ("list", "cost", "scan"):
        process = machine.popen(command, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
        out, imports = process.communicate()
        assert "error" not in json.loads(out)
        assert "sqlite3" in imports
        assert "genai_prices" not in imports


def test_a_gateways_spelling_finds_the_model():
    for name in (f"anthropic/{OPUS}", f"{OPUS}[1m]", "openrouter/anthropic/claude-opus-4.7"):
        assert price_lists.published(name) == price_lists.published(OPUS) != []
    assert price_lists.published("us.anthropic.claude-sonnet-4-5-20250929-v1:0")
    assert price_lists.published("glm-4.6")


def test_the_archive_divides_requests_wherever_a_price_does():
    from genai_prices.data import providers

    for model in (model for provider in providers for model in provider.models):
        listed = model.prices
        for prices in [one.prices for one in listed] if isinstance(listed, list) else [listed]:
            for rate in vars(prices).values():
                assert {tier.start for tier in getattr(rate, "tiers", ())} <= set(TIER_STARTS)


def test_a_model_whose_name_only_starts_like_another_does_not_take_its_price():
    for name in (
        "deepseek-r1:8b",
        "deepseek-r1-distill-qwen-7b",
        "deepseek/deepseek-r1:free",
        "kimi-k2.5-free",
        "claude-opus-4-10",
    ):
        assert price_lists.published(name) == [], name
    for name in ("deepseek-r1-0528", "kimi-k2.5", "claude-opus-4-1-20250805", "ministral-8b"):
        assert price_lists.published(name), name


def test_a_label_takes_in_the_sub_agents_and_not_the_forks(machine):
    session = one_dollar(ClaudeSession(machine.home)).save()
    helper = one_dollar(session.subagent("Look.")).save()
    one_dollar(session.fork()).save()
    machine.scan()
    machine.run("label", session.id, "--tag", "client")
    assert rows(machine, "--by", "session", "--tag", "client") == {session.id: 1, helper.id: 1}
    machine.run("label", helper.id, "--tag", "client")
    assert rows(machine, "--tag", "client") == {"2026-03-02": 2}


def test_an_own_price_holds_however_the_model_is_spelled(machine):
    session = ClaudeSession(machine.home)
    expected = {
        "gpt-5": 1,
        "gpt-5.4": 2,
        "gpt-5.4-2026-03-05": 2,
        "claude-opus-4.7": 3,
        f"{OPUS}[1m]": 3,
        f"anthropic/{OPUS}": 3,
        f"house/{OPUS}": 4,
        f"{OPUS}-20260416": 3,
    }
    for model in expected:
        spend(session, model, sent=100_000)
    spend(session, "gpt-5.4-house", sent=5).save().collect(machine)
    # Without quotes, the second is a table inside the first.
    names = ["gpt-5", "gpt-5.4", OPUS, f'"house/{OPUS}"']
    machine.configure(
        "".join(f"[prices.{name}]\ninput = {n}0\noutput = 0\n" for n, name in enumerate(names, 1))
    )
    assert rows(machine, "--by", "model") == expected | {"gpt-5.4-house": None}


def test_a_wrong_price_is_named(machine):
    machine.configure('[prices.gpt-5.4]\ninput = "$1"\noutput = 1\n')
    error = machine.json("cost", status=2)["error"]
    assert error["kind"] == "bad_setting"
    assert "`gpt-5.4`" in error["message"]
    assert "`input`" in error["message"]
    machine.configure("[prices.qwen3:8b]\ninput = 0\noutput = 0\n")
    assert '[prices."qwen3:8b"]' in machine.json("cost", status=2)["error"]["fix"]


def test_a_sessions_total_is_not_priced_as_one_long_request(machine):
    session = CopilotEvents(machine.home).prompt("Weigh them.")
    model = "claude-sonnet-4.5"
    session.event("session.model_change", newModel=model)
    metrics = {"requests": {"count": 20}, "usage": {"inputTokens": 500_000}}
    session.event("session.shutdown", modelMetrics={model: metrics}).save().collect(machine)
    assert rows(machine, "--by", "model") == {model: 1.5}


def test_copilots_total_is_priced_model_by_model(machine):
    session = CopilotEvents(machine.home).prompt("Weigh them.")
    session.event("assistant.message", content="Ten.", model=OPUS, outputTokens=20_000)
    usage = {"inputTokens": 100_000, "outputTokens": 20_000}
    metrics = {model: {"usage": usage} for model in (OPUS, "claude-haiku-4.5", "house-1")}
    session.event("session.shutdown", modelMetrics=metrics).save().collect(machine)
    assert rows(machine, "--by", "model") == {OPUS: 1, "claude-haiku-4.5": 0.2, "house-1": None}
