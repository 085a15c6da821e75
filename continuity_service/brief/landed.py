"""The commits and pull requests of several sessions, each once."""

from continuity_service.handoff import deliveries
from continuity_service.handoff.deliveries import Kind
from continuity_service.handoff.record import Record
from threadline.system.shell_commands import commands_of
from threadline.text import one_line
from threadline.v1 import continuity_pb2 as pb

_WIDTH = 200
_MERGE = ["gh", "pr", "merge"]


def commits_and_pull_requests(records: list[Record]) -> tuple[list[pb.Delivery], list[pb.Delivery]]:
    shown = [pair for record in records for pair in deliveries.of(record)]
    commits: list[pb.Delivery] = []
    pull_requests: dict[tuple[str, str], pb.Delivery] = {}
    rewound: set[str] = set()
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
            is_redone = entry.session_id in rewound
            _drop_replaced(commits, entry, _amends(step.moment.text), is_redone)
            commits.append(entry)
        elif one.kind == Kind.RAN and one.text.startswith(("git reset", "git rebase")):
            rewound.add(entry.session_id)
        elif one.kind == Kind.OPENED:
            pull_requests[entry.kind, entry.text] = entry
        elif _merges(words := one.text.split()):
            named = [word for word in words[3:4] if not word.startswith("-")]
            entry.kind, entry.text = "merged", one_line("".join(named), _WIDTH)
            pull_requests[entry.kind, entry.text or f"{entry.session_id}#{entry.seq}"] = entry
    return commits, list(pull_requests.values())


def _amends(line: str) -> bool:
    return any(
        command.words[:2] == ["git", "commit"] and "--amend" in command.words
        for command in commands_of(line)
    )


def _drop_replaced(
    commits: list[pb.Delivery], new: pb.Delivery, is_amendment: bool, is_redone: bool
) -> None:
    """An amendment replaces its session's last commit.

    So does the same subject once more, unless two hashes show two commits and none was undone.
    """
    last = next((one for one in reversed(commits) if one.session_id == new.session_id), None)
    if last is None or (last.seq == new.seq and last.text != new.text):
        return
    is_same_branch = last.branch == new.branch or not (last.branch and new.branch)
    is_another = bool(last.commit and new.commit) and last.commit != new.commit and not is_redone
    if is_same_branch and (is_amendment or (last.text == new.text and not is_another)):
        commits.remove(last)


def _merges(words: list[str]) -> bool:
    # With --auto, the command only asks for a merge once the checks have passed.
    return words[:3] == _MERGE and not {"--auto", "--disable-auto", "--help"} & set(words)
