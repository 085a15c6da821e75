"""A brief as headings and lines, which the terminal, Markdown and the viewer lay out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.timestamp_pb2 import Timestamp

from gateway_cli.replies import cost_labels, labels
from threadline.system.folder_names import is_absolute
from threadline.text import count, one_line
from threadline.v1.continuity_pb2 import BriefResponse, Delivery, Episode

_FILES_NAMED = 5
_REQUEST_WIDTH = 80
_MIDNIGHT = " 00:00"
# A code span or an address stays as it is. Outside them, these would be read as markup.
_MARKUP = re.compile(
    r"(?P<kept>(?<!`)(`+)(?!`).+?(?<!`)\2(?!`)|https?://[\w./#=?&%-]+)"
    r"|[\\`*\[\]<~$|]|&(?=#?\w+;)|(?<!\w)_+|_+(?!\w)|^[#>+-]|(?<= )#+$"
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])")


class Item(NamedTuple):
    text: str
    session: str = ""
    """A short id."""
    detail: str = ""


class Section(NamedTuple):
    title: str
    items: list[Item]


class Chapter(NamedTuple):
    """One repository."""

    title: str
    about: str
    sections: list[Section]


def period(response: BriefResponse) -> str:
    since = labels.when(response.since)
    if not response.HasField("until"):
        return f"since {since.removesuffix(_MIDNIGHT)}"
    until = labels.when(response.until)
    if since.endswith(_MIDNIGHT) and until.endswith(_MIDNIGHT):
        since = since.removesuffix(_MIDNIGHT)
        until = labels.when(Timestamp(seconds=response.until.seconds - 1), "%Y-%m-%d")
    return f"on {since}" if since == until else f"from {since} to {until}"


def total(response: BriefResponse) -> str:
    """Empty when no agent recorded its tokens."""
    cost = cost_labels.cost_of(response)
    return cost and f"In all: {cost}. {cost_labels.LIST_PRICE}"


def chapters(response: BriefResponse) -> Iterator[Chapter]:
    by_id = {episode.session.id: episode for episode in response.episodes}
    names = [labels.folder_name(work.repo) for work in response.repositories]
    for work, name in zip(response.repositories, names, strict=True):
        episodes = [by_id[one] for one in work.session_ids]
        agents = ", ".join(dict.fromkeys(one.session.provider for one in episodes))
        sessions = f"{count(len(episodes), 'session')} of {agents}"
        sections = [
            Section("Asked", [item for one in episodes for item in _asked(one)]),
            Section("Commits", [_commit(one) for one in work.commits]),
            Section("Pull requests", [_pull_request(one) for one in work.pull_requests]),
            Section("Files edited", _files(episodes)),
            Section("Still open", [item for one in episodes for item in still_open(one)]),
        ]
        title = name if names.count(name) == 1 else labels.tilde(work.repo)
        yield Chapter(
            title or "No repository",
            " · ".join(filter(None, [sessions, cost_labels.cost_of(work)])),
            [section for section in sections if section.items],
        )


def markdown(response: BriefResponse) -> str:
    lines = [f"# Work {period(response)}"]
    for chapter in chapters(response):
        lines += ["", f"## {_as_text(chapter.title)}", "", _as_text(chapter.about)]
        for section in chapter.sections:
            lines += ["", f"**{section.title}**", ""]
            for item in section.items:
                lines.append(f"- {_as_text(item.text)}")
                if item.detail:
                    lines.append(f"  - {_as_text(item.detail)}")
    if in_all := total(response):
        lines += ["", _as_text(in_all)]
    return "\n".join(lines)


def _as_text(line: str) -> str:
    escaped = _MARKUP.sub(lambda found: found["kept"] or "\\" + "\\".join(found[0]), line)
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def _asked(episode: Episode) -> Iterator[Item]:
    for number, one in enumerate(episode.exchanges):
        session = "" if number else episode.session.short_id
        yield Item(one.asked or "(Went on with an earlier request.)", session, one.answer)
    if episode.exchanges_left_out:
        yield Item(f"(And {count(episode.exchanges_left_out, 'smaller request')}.)")


def _commit(commit: Delivery) -> Item:
    branch = f"({commit.branch})" if commit.branch else ""
    return Item(" ".join(filter(None, [commit.commit, commit.text, branch])))


def _pull_request(request: Delivery) -> Item:
    name = f"#{request.text}" if request.text.isdecimal() else request.text
    return Item(f"{request.kind.capitalize()} {name or 'the pull request of the current branch'}")


def _files(episodes: list[Episode]) -> list[Item]:
    # Files outside the repository, such as an agent's plans and notes, come last.
    edited = dict.fromkeys(path for one in reversed(episodes) for path in one.files)
    files = sorted(edited, key=is_absolute)
    named = ", ".join(files[:_FILES_NAMED])
    return [Item(named + (", and others" if files[_FILES_NAMED:] else ""))] if files else []


def still_open(episode: Episode) -> Iterator[Item]:
    state = "The agent is still at work." if episode.is_running else episode.stopped
    # Markdown shows no session's id, so the request says which work this is.
    if state and (request := one_line(episode.goal or episode.latest_request, _REQUEST_WIDTH)):
        state = f"“{request}”: {state}"
    texts = [
        state,
        *(f"Failing: {text}" for text in episode.unresolved_errors),
        *(f"To do: {text}" for text in episode.open_items),
        episode.question and f"The agent asked: {episode.question}",
    ]
    return (Item(text, episode.session.short_id) for text in texts if text)
