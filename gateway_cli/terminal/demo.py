"""The demo, shown as the commands that a person would type."""

from gateway_cli.operations.demo import Demo
from gateway_cli.terminal import output
from gateway_cli.terminal.collection import print_scan
from gateway_cli.terminal.hits import print_hits


def print_demo(demo: Demo) -> None:
    output.say(f"A made-up Claude Code and Codex history is in {demo.folder}\n")
    output.say(("$ threadline scan", "green"))
    print_scan(demo.scanned)
    output.say((f'\n$ threadline search "{demo.query}"', "green"))
    print_hits(demo.found.hits, demo.command)
    output.say((f"\n$ threadline handoff {demo.stopped} --to codex", "green"))
    output.say(demo.handoff.text.rstrip())
    output.say(
        f"\nLook around with `{demo.command} list`, or run `threadline setup` for your own history."
    )
