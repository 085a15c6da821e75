from datetime import datetime

import pytest
from agents import ClaudeSession
from hypothesis import given
from hypothesis import strategies as st

from properties.strategies import any_text, examples, gaps, words
from threadline.errors import ThreadlineError
from threadline.v1 import history_pb2
from threadline.v1 import search_pb2 as pb

NOISE = "warning: line 17 of the build log says nothing\n" * 3000
PLACES = {
    "prompt": lambda session, text: session.prompt(f"Look: {text}"),
    "reply": lambda session, text: session.say(text),
    "command": lambda session, text: session.shell(text, "ok"),
    "deep in output": lambda session, text: session.shell("make", f"{NOISE}{text}\n{NOISE}"),
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@examples(12)
@given(
    st.lists(st.tuples(words, gaps), min_size=1, max_size=6),
    st.sampled_from(list(PLACES)),
    st.data(),
)
def test_any_run_of_whole_words_is_found(archive, home, spaced, place, data):
    def joined(pairs):
        return "".join(word + gap for word, gap in pairs)

    def is_found(query, **flags):
        request = pb.SearchRequest(query=query, session=session.id, exact=True, raw=True, **flags)
        return any(hit.seq and not hit.in_title for hit in archive.search.Search(request).hits)

    text = joined(spaced)
    session = PLACES[place](ClaudeSession(home).prompt("Begin."), text).save()
    archive.scan(session)
    session.remove()
    runs = [
        joined(spaced[first:end])
        for first in range(len(spaced))
        for end in range(first + 1, len(spaced) + 1)
    ]
    assert [run for run in runs if not is_found(run)] == []
    start = data.draw(st.integers(0, len(text) - 1))
    part = text[start : start + data.draw(st.integers(1, 40))]
    # The index holds no token over 255 bytes, so nothing leads to the middle of one.
    if part.strip() and all(len(word.encode()) < 128 for word, _ in spaced):
        assert is_found(part, substring=True)


@pytest.fixture(scope="module")
def corpus(second_archive, tmp_path_factory):
    session = ClaudeSession(tmp_path_factory.mktemp("corpus")).turn(
        "Why did ab fail in parseHTTPReply? 数据库连接池"
    )
    session.shell("make ab", "TypeError: привет is not defined", 2).edit("ab.py", "a", "b").shell(
        "make ab", "ok"
    )
    second_archive.scan(session.compact("It works.").save())
    return second_archive, session


def rarely(strategy):
    return st.integers(0, 5).flatmap(lambda throw: strategy if throw == 5 else st.none())


_DATES = (
    "in",
    "last",
    "on",
    "since",
    "ago",
    "yesterday",
    "week",
    "February",
    "31",
    "9999",
    "0",
    "2026-13-45",
    "days",
)
_CHINESE_DATES = ("上个月", "天前", "13月", "0000年", "99999999999", "三", "²")
QUERIES = any_text | st.lists(
    st.sampled_from([*_DATES, *_CHINESE_DATES, "ab", "fail", "TypeError:", "连接"]) | words
).map(" ".join)
MOMENTS = rarely(st.datetimes(datetime(1, 1, 2), datetime(9999, 12, 30)))
FILTERS = st.builds(
    pb.SessionFilter,
    providers=rarely(st.lists(st.sampled_from(["claude", "codex", "?"]))),
    repo=rarely(
        st.builds(pb.RepoRef, name=any_text) | st.builds(pb.RepoRef, path=any_text, remote=any_text)
    ),
    host=rarely(any_text),
    since=MOMENTS,
    until=MOMENTS,
)
REQUESTS = st.builds(
    pb.SearchRequest,
    query=QUERIES,
    filter=FILTERS,
    kinds=rarely(st.lists(st.sampled_from([*history_pb2.Kind.values(), 99]))),
    origins=rarely(st.lists(st.sampled_from([*history_pb2.Origin.values(), 99]))),
    tools=rarely(st.lists(st.just("shell") | any_text)),
    file=rarely(st.just("ab.py") | any_text),
    session=rarely(st.just("claude:") | any_text),
    limit=rarely(st.sampled_from([1, -1, 2**31 - 1])),
    cursor=rarely(any_text),
    **dict.fromkeys(
        ("exact", "substring", "lexical", "semantic", "failed", "raw"), rarely(st.just(True))
    ),
)


@examples(60)
@given(REQUESTS, st.sampled_from(["Search", "Search", "Recall", "Fix"]))
def test_a_query_is_answered_or_refused_with_a_reason(corpus, request_, method):
    try:
        reply = getattr(corpus[0].search, method)(request_)
    except ThreadlineError as error:
        assert error.kind in ("usage", "not_found", "not_enabled", "ambiguous") and error.fix
    else:
        assert [
            notice.kind for notice in reply.notices if notice.kind in ("index_unusable", "budget")
        ] == []
