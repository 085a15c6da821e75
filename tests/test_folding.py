"""The form in which text is indexed."""

from hypothesis import given
from hypothesis import strategies as st

from threadline.store import folding

_PIECES = ("aB3+" * 15, "aB3+" * 15 + "\n", "Zq" * 100, "f0" * 32, "\r\n", "=", " ", "é", "😀", "k")


@given(st.lists(st.sampled_from(_PIECES), max_size=30).map("".join))
def test_skipping_to_long_runs_blanks_what_a_search_of_the_whole_text_would(text):
    assert folding.without_base64(text) == folding._BASE64.sub(folding._blank_if_encoded, text)
