import os
from datetime import UTC, date, datetime, timedelta

import pytest
from agents import ClaudeSession
from agents.base import START

from gateway_cli.operations.periods import days_named

NEW_YORK = "EST5EDT,M3.2.0,M11.1.0"


def prompts_by_day(machine, *arguments, zone="UTC"):
    days = machine.json("stats", *arguments, env={"TZ": zone})["days"]
    return {day["name"]: day["totals"]["prompt_count"] for day in days}


def turn_at(session, *moment):
    session.now = datetime(*moment, tzinfo=UTC)
    return session.prompt("Dig.").shell("dig", "").say("Dug.")


def with_one_time(session, record, moment):
    session.records[record]["timestamp"] = moment.isoformat()
    return session.save()


@pytest.mark.parametrize("record", [0, 2, 5])
@pytest.mark.parametrize("year", [2001, 2093])
def test_one_wrong_time_moves_nothing(machine, record, year):
    session = ClaudeSession(machine.home).turn("One.").turn("Two.").turn("Three.")
    with_one_time(session, record, START.replace(year=year))
    later = ClaudeSession(machine.home, start=START + timedelta(days=20)).turn("Later.").save()
    machine.scan()
    for _ in range(2):
        assert list(machine.sessions()) == [later.id, session.id]
        assert list(machine.sessions("--since", "2026-03-03")) == [later.id]
        assert not machine.sessions("--until", "2026-03-01")
        assert prompts_by_day(machine) == {"2026-03-22": 1, "2026-03-02": 3}
        assert machine.json("db", "check")["ok"]
        machine.run("db", "reparse")


def test_a_time_later_than_its_file_stays_wrong_once_it_has_passed(machine):
    session = ClaudeSession(machine.home).turn("One.").turn("Two.")
    with_one_time(session, -1, START + timedelta(days=30))
    os.utime(session.path, (session.now.timestamp(),) * 2)
    machine.scan()
    assert prompts_by_day(machine) == {"2026-03-02": 2}
    turn_at(session, 2026, 3, 10).save()
    machine.scan()
    assert machine.session(session.id)["updated_at"].startswith("2026-03-10")
    assert prompts_by_day(machine) == {"2026-03-10": 1, "2026-03-02": 2}


def test_a_files_wrong_date_and_a_long_pause_change_no_time(machine):
    session = turn_at(turn_at(ClaudeSession(machine.home), 2024, 1, 5), 2026, 3, 2).save()
    os.utime(session.path, (315_532_800,) * 2)
    machine.scan()
    assert prompts_by_day(machine) == {"2026-03-02": 1, "2024-01-05": 1}


def test_a_period_chooses_the_sessions_with_events_in_it(machine):
    session = ClaudeSession(machine.home)
    for day in (2, 5, 9):
        turn_at(session, 2026, 3, day, 12)
    session.save().collect(machine)
    for day, expected in {2: 1, 3: 0, 5: 1, 8: 0, 9: 1}.items():
        period = ("--since", f"2026-03-0{day}", "--until", f"2026-03-0{day}")
        stats = machine.json("stats", *period)
        assert len(machine.sessions(*period)) == stats["totals"]["session_count"] == expected
        assert [one["totals"]["session_count"] for one in stats["days"] + stats["repos"]] == [
            1,
            1,
        ] * expected
    assert list(machine.sessions("--since", "2026-03", "--until", "2026-03")) == [session.id]
    assert not machine.sessions("--until", "2026-02")


@pytest.mark.slow
def test_days_are_the_askers_whatever_zone_the_services_have(services):
    session = ClaudeSession(services.home)
    # In New York, 8 March has 23 hours. Kathmandu's midnight is at 18:15.
    for moment in ((8, 4, 50), (8, 5, 10), (8, 18, 10), (8, 18, 20), (9, 3, 50), (9, 4, 10)):
        turn_at(session, 2026, 3, *moment)
    session.save().collect(services)
    assert prompts_by_day(services, zone=NEW_YORK) == {
        "2026-03-09": 1,
        "2026-03-08": 4,
        "2026-03-07": 1,
    }
    assert prompts_by_day(services, zone="NPT-5:45") == {"2026-03-09": 3, "2026-03-08": 3}
    period = ("--since", "2026-03-08", "--until", "2026-03-08", "--repo", "orch")
    tools = services.json("tools", *period, env={"TZ": NEW_YORK})
    assert ([one["tool_calls"] for one in tools["tools"]], tools["notices"]) == ([4], [])


@pytest.mark.parametrize(
    ("words", "first", "after"),
    [
        ("this month", "2027-01-01", "2027-02-01"),
        ("last month", "2026-12-01", "2027-01-01"),
        ("this week", "2027-01-04", "2027-01-11"),
        ("last week", "2026-12-28", "2027-01-04"),
        ("last year", "2026-01-01", "2027-01-01"),
        ("monday", "2027-01-04", "2027-01-05"),
        ("wednesday", "2027-01-06", "2027-01-07"),
        ("last wednesday", "2026-12-30", "2026-12-31"),
        ("2026-02", "2026-02-01", "2026-03-01"),
    ],
)
def test_periods_by_name(words, first, after):
    wednesday = date(2027, 1, 6)
    assert days_named(words, wednesday) == (date.fromisoformat(first), date.fromisoformat(after))
