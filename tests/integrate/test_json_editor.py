"""Edits to JSON with comments change what was asked, and nothing else."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway_cli.install.editors import jsonc
from gateway_cli.install.editors.entry import Unexpected

GAPS = st.sampled_from(["", "", " ", "\n  ", "\r\n\t", ' // note, "]\n', "/* note } */"])
WORDS = st.text(alphabet='a/*"\\,]}漢', max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def spelled(draw, value):
    if isinstance(value, dict):
        items = [
            f"{json.dumps(key)}{draw(GAPS)}:{draw(GAPS)}{spelled(draw, item)}"
            for key, item in value.items()
        ]
    elif isinstance(value, list):
        items = [spelled(draw, item) for item in value]
    else:
        return json.dumps(value)
    inside = ",".join(draw(GAPS) + item + draw(GAPS) for item in items)
    inside += draw(st.sampled_from(["", ","] if items else [""])) + draw(GAPS)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


@settings(max_examples=50)
@given(st.data(), st.dictionaries(WORDS, VALUES, max_size=2), st.lists(VALUES, max_size=3))
def test_adding_and_deleting_keep_every_other_value_and_comment(data, others, items):
    value = {**others, "list": items}
    text = data.draw(GAPS) + spelled(data.draw, value) + data.draw(GAPS)
    assert jsonc.load(text) == value
    added = jsonc.put(jsonc.append(text, ("list",), {"ours": [1]}), ("new", "deep"), "x")
    assert jsonc.load(added) == {**others, "list": [*items, {"ours": [1]}], "new": {"deep": "x"}}
    back = jsonc.delete(
        jsonc.prune(jsonc.delete(added, ("new", "deep")), ("new",), text), ("list", len(items))
    )
    assert jsonc.load(back) == value
    assert re.sub(r"[\s,]", "", back) == re.sub(r"[\s,]", "", text)
    for position in range(len(items)):
        rest = items[:position] + items[position + 1 :]
        assert jsonc.load(jsonc.delete(text, ("list", position))) == {**others, "list": rest}


def test_a_new_key_follows_the_files_indent_and_leaves_a_comment_on_its_line():
    text = '{\n\t"a": 1 // why\n}\n'
    added = jsonc.put(text, ("b",), [2])
    assert added == '{\n\t"a": 1, // why\n\t"b": [\n\t\t2\n\t]\n}\n'
    assert jsonc.delete(added, ("b",)) == text


@pytest.mark.parametrize(
    "text", ["{,}", '{"a": [1,,]}', '{"a": 1} x', "{} /* open", "{'a': 1}", '{"a": {}, "a": {}}']
)
def test_what_is_not_json_or_is_ambiguous_is_refused(text):
    with pytest.raises(Unexpected):
        jsonc.put(text, ("a", "b"), 1)
