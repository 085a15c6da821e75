"""The commits and pull requests of several sessions, each once."""

from continuity_service.handoff import deliveries
from continuity_service.handoff.deliveries import Kind
from continuity_service.handoff.record import Record
from threadline.text import one_line
from threadline.v1 import continuity_pb2 as pb

_WIDTH = 200
_MERGE = ["gh", "pr", "merge"]


def commits_and_pull_requests(records: list[Record]) -> tuple[list[pb.Delivery], list[pb.Delivery]]:
    shown = [pair for record in records for pair in deliveries.of(record)]
    commits: list[pb.Delivery] = []
    pull_requests: dict[tuple[str, str], pb.Delivery] = {}
    for step, one in sorted(shown, key=lambda pair: pair[0].moment.at.ToMilliseconds()):
        entry = pb.Delivery(
            kind=one.kind,
            text=one_line(one.text, _WIDTH),
            commit=one.commit,
            branch=one_line(one.branch),
            session_id=step.session.id,
            seq=step.moment.seq,
        )
        if one.kind == Kind.COMMITTED:
            _drop_replaced(commits, entry, is_amendment="--amend" in step.moment.text)
            commits.append(entry)
        elif one.kind == Kind.OPENED:
            pull_requests[entry.kind, entry.text] = entry
        elif _merges(words := one.text.split()):
            named = [word for word in words[3:4] if not word.startswith("-")]
            entry.kind, entry.text = "merged", one_line("".join(named), _WIDTH)
            pull_requests[entry.kind, entry.text or f"{entry.session_id}#{entry.seq}"] = entry
    return commits, list(pull_requests.values())


def _drop_replaced(commits: list[pb.Delivery], new: pb.Delivery, is_amendment: bool) -> None:
    """An amendment replaces its session's last commit, and so does the same subject once more."""
    last = next((one for one in reversed(commits) if one.session_id == new.session_id), None)
    if last is None or (last.seq == new.seq and last.text != new.text):
        return
    is_same_branch = last.branch == new.branch or not (last.branch and new.branch)
    if is_same_branch and (is_amendment or last.text == new.text):
        commits.remove(last)


def _merges(words: list[str]) -> bool:
    # With --auto, the command only asks for a merge once the checks have passed.
    return words[:3] == _MERGE and not {"--auto", "--disable-auto", "--help"} & set(words)
