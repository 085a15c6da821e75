"""Keeps a person's standing rules however old they are, and never without what took them back."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from continuity_service.handoff.passages import Passage
from continuity_service.handoff.pieces import Piece
from threadline import wording

# Rules grow as one passage of this weight, so that a person who writes many cannot fill the page
# with them.
_WEIGHT = 14.0
_FIRST_LEVEL = 2.0
# A word that stands in more sentences than this says little about which of them belong together.
_MOST_SENTENCES_OF_A_SUBJECT = 6
_SENTENCES_TYPED = 12
# Each of these is kept before its rule is, so more of them would crowd the rule out.
_CHANGES_OF_A_RULE, _MENTIONS_WEIGHED = 2, 50
_LINE_TOKENS = 6
_STEP = 1e-6


def protect(said: Sequence[Passage]) -> None:
    """Lowers the levels of standing rules, and of what may reverse them.

    `said` are the person's messages, oldest first.
    """
    messages = [[piece for piece in passage.pieces if not piece.is_pasted] for passage in said]
    rules = _promote(messages)
    holders: dict[str, list[Piece]] = defaultdict(list)
    terms = {piece: wording.terms(piece.text) for message in messages for piece in message}
    spread = Counter(term for own in terms.values() for term in own)
    changed_by = _likely_changes(messages, rules, terms)
    for number, message in enumerate(messages):
        for piece in message:
            subjects = [
                term for term in terms[piece] if spread[term] <= _MOST_SENTENCES_OF_A_SUBJECT
            ]
            shared = Counter(other for term in subjects for other in holders[term])
            may_reverse = wording.may_reverse(piece.text)
            # What is said later of a rule's subject may change the rule, in any words.
            earlier = [
                other
                for other, words in shared.items()
                if words + may_reverse + (other in rules) + (piece in rules)
                >= _signs_needed(message)
                and (may_reverse or other in rules)
            ]
            earlier += changed_by[piece]
            # "Actually, no" means the message before it.
            if may_reverse and number and piece is message[0]:
                earlier += messages[number - 1]
            piece.level = min([piece.level, *(other.level - _STEP for other in earlier)])
            for term in subjects:
                holders[term].append(piece)


def _likely_changes(
    messages: list[list[Piece]], rules: set[Piece], terms: dict[Piece, set[str]]
) -> dict[Piece, list[Piece]]:
    """The rules that each sentence may lift, even when their subject is an everyday word such as
    "commit".
    """
    changed_by: dict[Piece, list[Piece]] = defaultdict(list)
    later: dict[str, list[Piece]] = defaultdict(list)
    for message in reversed(messages):
        for rule in (piece for piece in message if piece in rules):
            subject = sorted(wording.subject_of(rule.text))
            shared = Counter(piece for term in subject for piece in later[term][:_MENTIONS_WEIGHED])
            for piece, _ in shared.most_common(_CHANGES_OF_A_RULE):
                changed_by[piece].append(rule)
        if len(message) <= _SENTENCES_TYPED:
            for piece in reversed(message):
                if wording.may_permit(piece.text) or wording.may_reverse(piece.text):
                    for term in terms[piece]:
                        later[term].append(piece)
    return changed_by


def _signs_needed(message: list[Piece]) -> int:
    """A long text, such as a pasted review, shares a word with anything by chance."""
    return 2 if len(message) <= _SENTENCES_TYPED else 4


def _promote(messages: list[list[Piece]]) -> set[Piece]:
    """Lowers the level of each sentence that may be a rule, and returns those.

    Short rules come first, and those of a message that is full of such wording last. A repeated one
    counts once.
    """
    latest: dict[str, tuple[float, Piece]] = {}
    for message in messages:
        own = [piece for piece in message if wording.may_be_a_rule(piece.text)]
        latest |= {piece.text.lower(): (piece.tokens * len(own), piece) for piece in own}
    spent = 0
    for _, piece in sorted(latest.values(), key=lambda entry: entry[0]):
        spent += piece.tokens + _LINE_TOKENS
        piece.level = min(piece.level, _FIRST_LEVEL + spent / _WEIGHT)
    return {piece for _, piece in latest.values()}
