"""Leaked secrets, and what a scrub did."""

from datetime import UTC
from typing import TYPE_CHECKING

from gateway_cli.replies import labels
from gateway_cli.terminal.output import note, say
from threadline.text import count
from threadline.v1.secrets_pb2 import ListSecretsResponse, Secret

if TYPE_CHECKING:
    from gateway_cli.operations.scrubbing import Scrub


def print_secrets(reply: ListSecretsResponse, guesses: bool) -> None:
    if not reply.secrets:
        say("No secrets were found." if guesses else "No sure secrets. --all adds the guesses.")
        return
    for secret in reply.secrets:
        kind = secret.kind if secret.sure else f"{secret.kind} (a guess)"
        say((secret.id, "cyan"), "  ", (kind, "bold"), "  ", secret.preview)
        say(f"  {_days(secret)}  {_where(secret)}")
    if reply.next_cursor:
        note(f"More: --cursor {reply.next_cursor}")
    note("Rotate each, and then remove it from the archive: threadline secrets scrub ID")


def describe_scrub(scrub: "Scrub") -> str:
    response = scrub.response
    return f"{response.id} ({response.preview})"


def print_scrub(scrub: "Scrub") -> None:
    if scrub.dry_run:
        say(f"Would scrub {describe_scrub(scrub)} from the archive.")
    else:
        say(f"Scrubbed {describe_scrub(scrub)}. Later scans leave it out. Rotate it all the same.")
    say("What still holds it:")
    for holder in scrub.response.remains:
        where = f"{holder.where} on {holder.host}" if holder.host else labels.tilde(holder.where)
        say("  " + ": ".join(filter(None, [holder.note, where])))


def _days(secret: Secret) -> str:
    first, last = (
        moment.ToDatetime(UTC).astimezone().strftime("%Y-%m-%d")
        for moment in (secret.first_at, secret.last_at)
    )
    return first if first == last else f"{first} to {last}"


def _where(secret: Secret) -> str:
    first = f"{secret.session_ids[0]} #{secret.seq}"
    if secret.session_count == 1:
        return first
    return f"{first} and {count(secret.session_count - 1, 'other session')}"
