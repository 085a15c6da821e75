"""Which sessions are running, stopped at a limit, or deleted."""

from agents import ClaudeSession


def states(machine):
    return {name: session["state"] for name, session in machine.sessions().items()}


def at_a_limit(session):
    notice = "You've hit your limit · resets 5pm"
    return session.prompt("Weed.").say(notice, model="<synthetic>", isApiErrorMessage=True)


def in_a_call(session):
    session.prompt("Weed.").call("Bash", {"command": "make weed"})
    return session


def test_a_state_follows_the_last_events_and_their_age(project):
    def begun(minutes_ago):
        return project.session(minutes_ago=minutes_ago)

    expected = [
        (begun(1).prompt("Weed."), "running"),
        (begun(1).prompt("Weed.").say("First the beds:"), "running"),
        (begun(1).prompt("Weed.").shell("make weed", "ok"), "running"),
        (begun(5).prompt("Weed.").shell("make weed", "ok"), None),
        (in_a_call(begun(5)), "running"),
        (in_a_call(begun(15)), None),
        (in_a_call(begun(1)).prompt("[Request interrupted by user]"), None),
        (begun(1).turn("Weed."), None),
        (begun(1).turn("Why 429?", "The rate limit exceeded comes from the loop."), None),
        (at_a_limit(begun(1)), "limit"),
        (at_a_limit(begun(60)).prompt("Go on."), "limit"),
        (at_a_limit(begun(1)).prompt("Go on."), "running"),
        (at_a_limit(begun(60)).turn("Go on."), None),
    ]
    for session, _ in expected:
        session.save()
    project.run("scan")
    found = states(project.machine)
    assert [found[session.id] for session, _ in expected] == [state for _, state in expected]


def test_a_list_names_the_states_as_they_change(project):
    session = in_a_call(project.session(minutes_ago=1))

    def listed():
        project.run("scan")
        return project.run("list").out

    session.save()
    assert "[running]" in listed()
    at_a_limit(session).save()
    assert "[stopped at a limit]" in listed()
    session.remove()
    assert "[source deleted]" in listed()


def test_sessions_of_an_older_format_gain_their_state_without_being_read_again(machine):
    session = at_a_limit(ClaudeSession(machine.home)).save()
    machine.scan()
    machine.sql("UPDATE sessions SET quiet_ms = NULL, at_limit = 0")
    machine.scan("--provider", "amp")
    assert states(machine) == {session.id: "limit"}
