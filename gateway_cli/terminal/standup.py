"""A brief, for a terminal or as Markdown."""

import re

from gateway_cli.operations.choices import BriefFormat
from gateway_cli.replies import standup
from gateway_cli.terminal import blocks
from gateway_cli.terminal.output import note, say
from threadline.v1.continuity_pb2 import BriefResponse

# A code span or an address stays as it is. Outside them, these would be read as markup.
_MARKUP = re.compile(
    r"(?P<kept>(?<!`)(`+)(?!`).+?(?<!`)\2(?!`)|https?://[\w./#=?&%-]+)"
    r"|[\\`*\[\]<~$|]|&(?=#?\w+;)|(?<!\w)_+|_+(?!\w)|^[#>+-]|(?<= )#+$"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])")


def print_brief(response: BriefResponse, form: BriefFormat, is_filtered: bool) -> None:
    if not (response.episodes or response.next_cursor):
        found = "No session passes these filters" if is_filtered else "No agent worked"
        note(f"{found} {standup.period(response)}. An earlier --since looks further back.")
    elif form == BriefFormat.md:
        _print_markdown(response)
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


def _print_markdown(response: BriefResponse) -> None:
    say(f"# Work {standup.period(response)}")
    for chapter in standup.chapters(response):
        say(f"\n## {_as_text(chapter.title)}\n\n{_as_text(chapter.about)}")
        for section in chapter.sections:
            say(f"\n**{section.title}**\n")
            for item in section.items:
                say(f"- {_as_text(item.text)}")
                if item.detail:
                    say(f"  - {_as_text(item.detail)}")
    if total := standup.total(response):
        say(f"\n{_as_text(total)}")


def _as_text(line: str) -> str:
    escaped = _MARKUP.sub(lambda found: found["kept"] or "\\" + "\\".join(found[0]), line)
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)
