"""The state of the work, for `status` and `brief`."""

from gateway_cli.replies import labels
from gateway_cli.replies.cost_labels import quota_lines
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.output import say
from gateway_cli.terminal.sessions import print_session_rows
from gateway_cli.terminal.threads import describe_running, print_thread_notes, print_thread_rows
from threadline.text import count
from threadline.v1.continuity_pb2 import BriefResponse, Episode, StatusResponse


def print_status(response: StatusResponse) -> None:
    if response.candidates:
        blocks.prose(
            ("AMBIGUOUS", "bold yellow"),
            ": several threads are active here. Give `continue` or `switch` one with --thread,"
            " or `threadline thread close` the others.",
        )
        print_thread_rows(response.candidates)
    elif response.HasField("thread"):
        print_thread_notes(response.thread)
        if response.HasField("comes_first"):
            output.say()
            output.say(
                "`threadline continue` would take this session, which is outside the thread:"
            )
            print_session_rows([response.comes_first], "branch")
    else:
        output.say(f"No thread is active in {labels.tilde(response.place.worktree)}.")
        if response.HasField("latest_session"):
            output.say(
                "`threadline continue` or `threadline switch AGENT` would take this session:"
            )
            print_session_rows([response.latest_session], "branch")
    for one in response.running:
        output.say(("Still running: ", "yellow"), describe_running(one))
    for line in quota_lines(response.quotas):
        blocks.prose(line, indent=2)
    if response.dormant:
        output.note(f"{count(response.dormant, 'dormant thread')}: see `threadline thread stale`.")


def print_brief(response: BriefResponse, is_filtered: bool) -> None:
    for number, episode in enumerate(response.episodes):
        if number:
            say()
        _print_episode(episode)
    if not (response.episodes or response.next_cursor):
        found = "No session passes these filters" if is_filtered else "No agent has worked"
        output.note(
            f"{found} since {labels.when(response.since)}. An earlier --since looks further back."
        )
    blocks.more(response.next_cursor)


def _print_episode(episode: Episode) -> None:
    session = episode.session
    about = [session.short_id, labels.folder_name(session.repo), labels.when(session.updated_at)]
    if episode.thread_id:
        about.append(f"thread {episode.thread_id}")
    if episode.is_running:
        about.append("running")
    is_the_title = episode.latest_request.startswith(session.title.rstrip("…"))
    blocks.heading(session.title, about)
    lines = {
        "asked": "" if is_the_title else episode.latest_request,
        "agent said": episode.last_words,
        "changed": ", ".join(episode.files),
        "open": "; ".join(episode.open_items),
        "failing": "; ".join(episode.unresolved_errors),
    }
    for label, text in lines.items():
        if text:
            blocks.prose((f"  {label}: ", "cyan"), text)
