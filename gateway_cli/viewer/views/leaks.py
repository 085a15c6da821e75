"""The secrets that have leaked into history. The page gives the command that scrubs one."""

from gateway_cli.operations.secrets import list_secrets
from gateway_cli.viewer.page import Json, Visit
from gateway_cli.viewer.views.search import choices

_PAGE = 50
_PATIENCE_SECONDS = 5


def leaks(visit: Visit) -> Json:
    found = list_secrets(
        visit.connection,
        visit.wanted(),
        guesses=bool(visit.text("all")),
        limit=_PAGE,
        cursor=visit.text("cursor"),
        patience=_PATIENCE_SECONDS,
    )
    return {
        "found": visit.took(found),
        "is_incomplete": any(notice.kind == "secrets_incomplete" for notice in found.notices),
        "only_reads": visit.connection.only_reads,
        "command": visit.connection.command,
        **choices(visit),
    }
