import shutil
from contextlib import contextmanager
from datetime import timedelta
from itertools import count

import pytest
from agents import writers
from agents.base import START
from agents.cursor import CursorCli
from hypothesis import example, given
from hypothesis import strategies as st

from gateway_cli.exports.session_exports import Export
from properties.strategies import examples, steps, told
from threadline import agents

_hours = count()


@contextmanager
def new_session(writer, folder):
    """Each example has the home to itself, so that a scan lists one session, and its own hour, so
    it is no fork.
    """
    try:
        yield writer(folder / "home", start=START + timedelta(hours=next(_hours)))
    finally:
        shutil.rmtree(folder / "home", ignore_errors=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("agents")


def collect(archive, session):
    return (
        archive.scan(session)
        if agents.is_scanned(session.provider)
        else archive.take_in(session.path)
    )


def cut_at(content, share, past_line_end):
    """At any byte, or else just before or after the next newline."""
    at = share * len(content) // 10_000
    return at if past_line_end is None else max(content.find(b"\n", at) + past_line_end, at)


CUTS = st.lists(
    st.tuples(st.integers(0, 10_000), st.sampled_from([None, None, 0, 1])), min_size=1, max_size=6
)


@examples(8)
@given(st.sampled_from([writer for writer in writers() if writer.appends]), steps, CUTS)
def test_scanning_in_pieces_equals_scanning_whole(
    archive, second_archive, folder, writer, steps, cuts
):
    with new_session(writer, folder) as session:
        content = told(session.prompt("Begin."), steps).say("End.").save().path.read_bytes()
        session.path.write_bytes(b"")
        for cut in sorted({*(cut_at(content, *cut) for cut in cuts), len(content)}):
            with session.path.open("ab") as file:
                file.write(content[file.tell() : cut])
            problems = archive.scan(session).problems
        second_archive.scan(session)
    assert list(problems) == []
    assert archive.shown(session.id) == second_archive.shown(session.id)


@examples(8)
@example(
    CursorCli, [[], []]
)  # Its events have no times, so the session starts when it was first seen.
@given(st.sampled_from(writers()), st.lists(steps, min_size=1, max_size=2))
def test_export_then_import_loses_nothing(archive, second_archive, folder, writer, sittings):
    with new_session(writer, folder) as session:
        for sitting in sittings:
            collect(archive, told(session.prompt("Begin."), sitting).say("End.").save())
        path = folder / f"{session.native_id}.json"
        with path.open("wb") as file:
            Export(archive.search, session.id, raw=True).write_json(file, every_generation=True)
        assert list(second_archive.take_in(path).problems) == []
        assert second_archive.shown(session.id) == archive.shown(session.id)
        assert second_archive.originals(session.id) == archive.originals(session.id)
