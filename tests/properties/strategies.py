"""Made-up text and sessions.

THREADLINE_EXAMPLES=50 tries fifty times as many examples, from a new seed.
"""

import os
import string

from hypothesis import settings
from hypothesis import strategies as st

_TIMES = int(os.environ.get("THREADLINE_EXAMPLES") or 0)
_SCRIPTS = (
    string.ascii_letters + string.digits,
    "abAB01",
    "éÉñøßẞİıǅœſ" + "aeZ",
    "приветМИРёЁ",
    "οδόςΣΟΦΊΑ",
    "שלוםمرحبا٣",
    "नमस्तेहिंदी",
    "数据库连接池𠮷",
    "ひらがなカタカナー",
    "데이터베이스",
    "สวัสดีน้ำ",
    "ＡＢｃ１ｶﾅ²½ⅫⒶ",
    "e\u0301a\u0308\u0345",
)
_PUNCTUATION = string.punctuation + "，。・—…’“🚀→\u200d"


def examples(count):
    return settings(max_examples=count * (_TIMES or 1), derandomize=not _TIMES)


_plain_words = st.one_of([st.text(script, min_size=1, max_size=8) for script in _SCRIPTS])
_long_words = st.builds(
    lambda one, size: (one * size)[:size], _plain_words, st.sampled_from([81, 128, 255, 256, 900])
)
words = st.lists(
    st.one_of(
        _plain_words, _plain_words, st.text(_PUNCTUATION, min_size=1, max_size=3), _long_words
    ),
    min_size=1,
    max_size=3,
).map("".join)
gaps = st.sampled_from([" ", " ", "  ", "\n", "\t", "\u00a0", "\u3000"])
any_text = st.text() | st.lists(words | gaps).map("".join)

_said = st.sampled_from(["Go on.", "Done."]) | st.text('ab 梨🚀"\\\n{}\u2028', max_size=12).map(
    "x{}".format
)
steps = st.lists(
    st.one_of(
        st.tuples(st.sampled_from(["prompt", "say", "think", "inject", "compact"]), _said),
        st.tuples(st.just("shell"), _said, _said, st.sampled_from([0, 2])),
        st.tuples(st.just("edit"), st.sampled_from(["a.py", "src/b.py"]), _said, _said),
    ),
    max_size=8,
)


def told(session, steps):
    for name, *arguments in steps:
        if name != "compact" or session.has("compaction"):
            getattr(session, name)(*arguments)
    return session
