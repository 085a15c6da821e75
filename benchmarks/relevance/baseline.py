"""Plain per-event BM25: no stemming, any term may match, and a session ranks by its best event."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from harness import Machine

K1, B = 1.2, 0.75
# Underscores split words, as in the usual full-text tokenizers.
TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+")


def tokens(text: str) -> list[str]:
    return TOKEN.findall(text.lower())


class Baseline:
    def __init__(self, machine: Machine, session_ids: Iterable[str]) -> None:
        self.owners: list[str] = []
        self.lengths: list[int] = []
        self.postings: dict[str, dict[int, int]] = defaultdict(dict)
        for session_id in session_ids:
            for event in machine.events(session_id, "--full"):
                terms = tokens(event["text"])
                for term, count in Counter(terms).items():
                    self.postings[term][len(self.owners)] = count
                self.owners.append(session_id)
                self.lengths.append(len(terms))
        self.mean_length = sum(self.lengths) / len(self.lengths)

    def search(self, text: str, limit: int) -> list[str]:
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(tokens(text)):
            counts = self.postings.get(term, {})
            rarity = math.log(1 + (len(self.owners) - len(counts) + 0.5) / (len(counts) + 0.5))
            for event, count in counts.items():
                damping = K1 * (1 - B + B * self.lengths[event] / self.mean_length)
                scores[event] += rarity * count * (K1 + 1) / (count + damping)
        best_first = sorted(scores, key=lambda event: (-scores[event], event))
        return list(dict.fromkeys(self.owners[event] for event in best_first))[:limit]
