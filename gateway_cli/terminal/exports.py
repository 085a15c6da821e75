"""Reports on the files that were written: redacted copies, datasets and pages."""

from pathlib import Path
from typing import Any

from gateway_cli.operations.exports import Dataset, Redacted
from gateway_cli.terminal import output
from gateway_cli.terminal.output import note, say
from threadline.text import count

_SHOWN = 10


def print_redacted(reply: Redacted) -> None:
    for kind, events in reply.masked.items():
        seqs = [f"#{seq}" for seq in events[:_SHOWN]]
        if len(events) > _SHOWN:
            seqs.append("…")
        where = f" ({', '.join(seqs)})" if seqs else ""
        say(f"{kind.replace('_', ' ')}: {count(len(events), 'event')}{where}")
    note(f"Wrote {reply.path}")


def print_dataset(reply: Dataset) -> None:
    where = f" to {reply.path}" if reply.path else ""
    sessions = count(len(reply.session_ids), "session")
    note(f"Wrote {count(reply.message_count, 'message')} of {sessions}{where}.")


def print_page(out: Path, notices: list[dict[str, Any]], as_json: bool, **more: str) -> None:
    if as_json:
        output.print_json({**more, "path": str(out.absolute()), "notices": notices})
    else:
        output.say(str(out))
    output.remarks(notice["message"] for notice in notices)
