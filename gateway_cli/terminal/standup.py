"""A brief, for a terminal or as Markdown."""

from gateway_cli.operations.choices import BriefFormat
from gateway_cli.replies import standup
from gateway_cli.terminal import blocks
from gateway_cli.terminal.output import note, say
from threadline.v1.continuity_pb2 import BriefResponse


def print_brief(response: BriefResponse, form: BriefFormat, is_filtered: bool) -> None:
    if not (response.episodes or response.next_cursor):
        found = "No session passes these filters" if is_filtered else "No agent worked"
        note(f"{found} {standup.period(response)}. An earlier --since looks further back.")
    elif form == BriefFormat.md:
        say(standup.markdown(response))
    else:
        _print_text(response)
    blocks.more(response.next_cursor)


def _print_text(response: BriefResponse) -> None:
    say((f"Work {standup.period(response)}", "dim"))
    for chapter in standup.chapters(response):
        say()
        blocks.heading(chapter.title, [chapter.about])
        for section in chapter.sections:
            say((f"  {section.title}", "cyan"))
            for item in section.items:
                session = f"  {item.session}" if item.session else ""
                blocks.prose("  - ", item.text, (session, "dim"))
                if item.detail:
                    blocks.prose(("    → ", "green"), item.detail, indent=6)
    if total := standup.total(response):
        say()
        blocks.prose((total, "dim"))
