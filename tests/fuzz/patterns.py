"""Looks for regular expressions that backtrack, by giving each one long runs of its own parts.

A fuzzer seldom finds these: a run must be long, and of the right text, before it costs anything.
"""

import ast
import importlib
import pkgutil
import re
import signal
from pathlib import Path
from re import _constants, _parser

from ingest_worker import providers
from ingest_worker.provider_kit import calls, tools
from threadline import markers, redaction, text
from threadline.redaction.detector import RULES
from threadline.redaction.rules import Expression

_SHARED = (calls, tools, markers, text)
_LENGTH = 60_000
# Linear matching takes a tenth of this, and quadratic ten times as much.
_SECONDS = 0.25
_RUNS = (" ", "\n", "a", "1", "-", "\n ", "a\n", "/", "`")
_SEARCHES = {"search", "finditer", "findall", "sub", "subn", "split"}


class _Slow(Exception):
    pass


def slow_patterns():
    """Each one's name, with the opening and the repeated text that make it slow."""

    def interrupt(*_):
        raise _Slow

    signal.signal(signal.SIGVTALRM, interrupt)
    for name, pattern, searches in [*_patterns(), *_masking_patterns()]:
        parts = [part for part in _literals(_parser.parse(pattern.pattern, pattern.flags)) if part][
            :10
        ]
        openings = list(
            dict.fromkeys(
                gap.join(parts[:end]) for end in range(len(parts) + 1) for gap in ("", "a", "\n")
            )
        )
        pumps = [(opening, run) for opening in [*openings, *parts] for run in _RUNS]
        pumps += [("", run + end) for run in [*openings, *parts] for end in ("", "\n", "a>") if run]
        pumps += [
            (opening, part + end)
            for opening in openings[3:10]
            for part in parts
            for end in ("", "\n")
        ]
        for opening, run in dict.fromkeys(pumps):
            given = opening + run * (_LENGTH // len(run)) + "\0"
            signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
            try:
                pattern.findall(given) if searches else pattern.match(given)
            except _Slow:
                yield name, opening, run
                break
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _patterns():
    """Those that a module names, and those that it gives to `re` as a literal."""
    inner = pkgutil.walk_packages(providers.__path__, f"{providers.__name__}.")
    for module in [*(importlib.import_module(one.name) for one in inner), *_SHARED]:
        nodes = [*ast.walk(ast.parse(Path(module.__file__).read_text("utf-8")))]
        methods = [
            node
            for node in nodes
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        ]
        searching = [call for call in methods if call.func.attr in _SEARCHES]
        searched = {ast.unparse(call.func.value) for call in searching}
        for name, value in vars(module).items():
            for pattern in value if isinstance(value, list) else [value]:
                if isinstance(pattern, re.Pattern) and isinstance(pattern.pattern, str):
                    yield (
                        f"{module.__name__}.{name}",
                        pattern,
                        name in searched or pattern is not value,
                    )
        for call in searching:
            if ast.unparse(call.func.value) == "re" and isinstance(call.args[0], ast.Constant):
                yield (
                    f"{module.__name__}:{call.lineno}",
                    re.compile(call.args[0].value, re.MULTILINE),
                    True,
                )


def _masking_patterns():
    """Those that a module of the package names, and those that its rules are built from."""
    for one in pkgutil.iter_modules(redaction.__path__, f"{redaction.__name__}."):
        module = importlib.import_module(one.name)
        source = Path(module.__file__).read_text("utf-8")
        for name, value in vars(module).items():
            if isinstance(value, Expression):
                yield f"{one.name}.{name}", value.re, f"{name}.re.finditer(text." in source
    for rule in RULES:
        # A program's second expression reads only one command, which has a bounded length.
        for argument in getattr(rule.find, "args", ())[:1]:
            yield f"the masking rule for {rule.cue}", argument.re, True


def _literals(parsed):
    """The pattern's runs of plain characters, in order.

    A counted character is given its least count.
    """
    run = ""
    for operation, argument in parsed:
        if operation is _constants.LITERAL:
            run += chr(argument)
        elif (
            operation is _constants.IN and len(parsed) == 1 and argument[0][0] is _constants.LITERAL
        ):
            run += chr(argument[0][1])
        elif operation is _constants.MAX_REPEAT and argument[0] > 1:
            run += "".join(_literals(argument[2])) * argument[0]
        else:
            yield run
            run = ""
            for item in argument if isinstance(argument, tuple) else ():
                for inner in item[:2] if isinstance(item, list) else [item]:
                    yield from _literals(inner) if isinstance(inner, _parser.SubPattern) else ()
    yield run
