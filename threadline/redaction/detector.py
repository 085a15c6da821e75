"""Runs the rules. RE2 first finds every cue in a text, so most texts meet no rule at all."""

from functools import cache
from typing import Any

from threadline.redaction import assignments, commands, layouts, private_keys, protocols, vendors
from threadline.redaction.rules import Rule, Span, Text

RULES = [*vendors.RULES, *assignments.RULES, *layouts.RULES, *commands.RULES, *protocols.RULES, *private_keys.RULES]


def find_secrets(text: str) -> list[Span]:
    """Where the secrets are, in order and without overlaps."""
    views = Text(text)
    spans = [span for rule in _cued_rules(text) for span in rule.find(views)]
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _cued_rules(text: str) -> list[Rule]:
    encoded = text.encode("utf-8", "replace")
    return [rules[number] for cues, rules in _cue_sets() for number in cues.Match(encoded) or ()]


@cache
def _cue_sets() -> list[tuple[Any, list[Rule]]]:
    import re2

    # A cue that counts characters multiplies the states of every other in its set, which made one set 15 times slower.
    counting = [rule for rule in RULES if "{" in rule.cue]
    plain = [rule for rule in RULES if "{" not in rule.cue]
    sets = []
    for rules in (plain, counting):
        cues = re2.Set.SearchSet()
        for rule in rules:
            cues.Add(rule.cue)
        cues.Compile()
        sets.append((cues, rules))
    return sets
