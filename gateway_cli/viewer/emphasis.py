"""A Markdown rule that tells emphasis from code, which agents and people often leave unquoted.

CommonMark takes the marks out of `__init__.py`, `src/*.py and lib/*.py` and `a*b*c`. Here they
make emphasis only at the edges of words.
"""

import re

from markdown_it.rules_inline import StateInline, emphasis

_RUN = re.compile(r"\*+|_+")
_BEFORE_CODE = re.compile(r"[A-Za-z0-9/\\.=$]")
_AFTER_CODE = re.compile(r"[A-Za-z0-9/\\]|\.\w")


def at_edges_only(state: StateInline, silent: bool) -> bool:
    run = _RUN.match(state.src, state.pos, state.posMax)
    if silent or not run:
        return False
    first = len(state.delimiters)
    emphasis.tokenize(state, silent)
    before = state.src[max(run.start() - 1, 0) : run.start()]
    after = state.src[run.end() : run.end() + 2]
    for delimiter in state.delimiters[first:]:
        delimiter.open = delimiter.open and _can_open(run[0], before, after)
        delimiter.close = delimiter.close and _can_close(run[0], before, after)
    return True


def _can_open(marks: str, before: str, after: str) -> bool:
    if marks.startswith("__") or _BEFORE_CODE.match(before) or after.startswith(("/", "\\")):
        return False
    # As in *.py, "*test*" and count(*).
    return len(marks) > 1 or not (after.startswith((".", ")", ",")) or before in ("'", '"'))


def _can_close(marks: str, before: str, after: str) -> bool:
    if marks.startswith("__") or before == "(":
        return False
    if len(marks) == 1:
        return not (_AFTER_CODE.match(after) or before in ("/", "\\"))
    return not after.startswith(("/*", "\\*"))
