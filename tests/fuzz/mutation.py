"""The fuzzer's input is a list of edits to a seed.

Its first byte chooses the seed, and each 8 more are one edit.
"""

import ast
import random
import struct
from pathlib import Path

from fuzz.trees import Verbatim, copied, slots

_EDIT = struct.Struct(">HBHHx")
_MOST_EDITS = 12
_ODD_VALUES = (
    *(
        None,
        True,
        False,
        0,
        -1,
        1,
        3,
        0.5,
        2**31,
        2**43,
        2**63 - 1,
        -(2**63),
        2**64,
        1e300,
        float("inf"),
        float("nan"),
    ),
    *(
        "",
        " ",
        "\0",
        "\ud83d",
        "\x1b[31m",
        "²",
        "9" * 5000,
        "..",
        "/",
        "~",
        "C:\\",
        "//[",
        "file://[x",
        "%ff",
        "İ",
        "{",
    ),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", b"", b"\xff", b"\x28\xb5\x2f\xfd"),
    *(
        [],
        [None],
        [[]],
        [{}],
        ["a", 1],
        {},
        {"": None},
        {"type": []},
        "[]",
        "{}",
        "null",
        '{"a": "\\ud83d"}',
    ),
    *(Verbatim("[" * depth + "]" * depth) for depth in (90, 300, 600, 900, 5000)),
    *(Verbatim('{"content":' * depth + "1" + "}" * depth) for depth in (90, 300, 600, 900)),
    *map(Verbatim, ("1e999", "9" * 400, "9" * 5000, '"', "")),
)


def words_in(modules):
    """The short strings in a provider's source: the keys and the types that it looks for."""
    trees = [ast.parse(Path(module.__file__).read_text("utf-8")) for module in modules]
    constants = {
        node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    }
    return sorted(word for word in constants if isinstance(word, str) and 0 < len(word) < 50)


def mutated(script, size, seed):
    """libFuzzer's mutator: a few more edits, at times in place of an earlier one."""
    chance = random.Random(seed)
    edits = [script[at : at + _EDIT.size] for at in range(1, len(script), _EDIT.size)]
    if not script or chance.random() < 0.05:
        script, edits = chance.randbytes(1), []
    if edits and chance.random() < 0.3:
        del edits[chance.randrange(len(edits))]
    edits += [chance.randbytes(_EDIT.size) for _ in range(chance.choice([1, 1, 2, 4]))]
    return (script[:1] + b"".join(edits[-_MOST_EDITS:]))[:size]


def edited(seed, script, words):
    """A changed copy of the seed's files."""
    files = copied(seed)
    for at in range(1, len(script) - _EDIT.size + 1, _EDIT.size):
        where, how, first, second = _EDIT.unpack_from(script, at)
        if not (places := slots(files)):
            break
        # Outer values are few, and a fault in one of them costs the most.
        holder, key = places[int((where / 2**16) ** 1.7 * len(places))]
        other, other_key = places[first % len(places)]
        odd, word, borrowed = (
            _ODD_VALUES[second % len(_ODD_VALUES)],
            words[first % len(words)],
            other[other_key],
        )
        value, is_record = holder[key], isinstance(holder, dict) and holder is not files
        match how % 12:
            case 0:
                del holder[key]
            case 1:
                holder[key] = word
            case 2:
                holder[key] = copied(borrowed)
            case 3 if is_record:
                holder[word] = copied(odd)
            case 4 if is_record:
                holder[word] = copied(value) if second % 2 else words[second % len(words)]
            case 5 if is_record:  # Ids that point at each other make cycles.
                alike = [one[name] for one, name in places if _is_alike(one[name], value)]
                holder[key] = alike[first % len(alike)] if alike else [copied(value)]
            case 3 | 4 | 5 if isinstance(holder, list):
                holder.insert(second % len(holder), copied(value))
            case 6 if isinstance(value, str):
                holder[key] = (
                    value[: second % (len(value) + 1)] + word + value[second % (len(value) + 1) :]
                )
            case 7 if isinstance(value, str):  # A pattern that backtracks shows only on a long run.
                run = (
                    word
                    if second % 2
                    else value[second % (len(value) + 1) :][: first % 20 + 1] or " "
                )
                holder[key] = value[: second % (len(value) + 1)] + run * (200_000 // len(run))
            case 8 if isinstance(value, str | bytes):
                holder[key] = value[: second % (len(value) + 1)]
            case _:
                holder[key] = copied(odd)
    return files


def _is_alike(one, other):
    return isinstance(one, str) and isinstance(other, str) and len(one) == len(other)
