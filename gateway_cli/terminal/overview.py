"""The state of the work, for `status`."""

from gateway_cli.replies import labels
from gateway_cli.replies.cost_labels import quota_lines
from gateway_cli.terminal import blocks, output
from gateway_cli.terminal.sessions import print_session_rows
from gateway_cli.terminal.threads import describe_running, print_thread_notes, print_thread_rows
from threadline.text import count
from threadline.v1.continuity_pb2 import StatusResponse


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
