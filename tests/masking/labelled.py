"""Reads the model-labelled cases in data/. Run it to print each file's score and its failures.

A line is a case, and `## ` opens a kind. ⏎ is a line break, «…» marks a secret, and <hex:32> stands
for random characters. These are drawn when the file is read, so that the repository holds nothing
like a live key.
"""

import random
import re
import string
import uuid
from dataclasses import dataclass
from pathlib import Path

from threadline.redaction import find_secrets

DATA = Path(__file__).parent / "data"
_BASE62 = string.ascii_letters + string.digits
_ALPHABETS = {
    "b62": _BASE62,
    "b64": _BASE62 + "+/",
    "url": _BASE62 + "-_",
    "hex": "0123456789abcdef",
    "num": string.digits,
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + "234567",
}
_RANDOM_PART = re.compile(rf"<(?:pw|uuid|({'|'.join(_ALPHABETS)}):(\d+))>")
_WORDS = ("maple", "Harbor", "quartz", "Falcon", "tundra", "Pepper", "violet", "Comet")


@dataclass
class Case:
    kind: str
    text: str
    secrets: list[tuple[int, int]]

    def is_right(self, find=find_secrets):
        """Every character of a secret must be masked, and none of a harmless text."""
        found = find(self.text)
        if not self.secrets:
            return not found
        return all(
            any(start <= first and last <= end for start, end in found)
            for first, last in self.secrets
        )


def cases(name, seed=0):
    kind, found = "", []
    for line in (DATA / f"{name}.txt").read_text("utf-8").splitlines():
        if line.startswith("## "):
            kind = line[3:]
        else:
            found.append(_case(kind, line, random.Random(f"{seed} {line}")))
    return found


def _case(kind, line, chance):
    filled = _RANDOM_PART.sub(lambda part: _draw(part, chance), line).replace("⏎", "\n")
    text, secrets = "", []
    for number, piece in enumerate(re.split("[«»]", filled)):
        if number % 2:
            secrets.append((len(text), len(text) + len(piece)))
        text += piece
    return Case(kind, text, secrets)


def _draw(part, chance):
    if part[0] == "<uuid>":
        return str(uuid.UUID(int=chance.getrandbits(128), version=4))
    if part[0] == "<pw>":
        return _password(chance)
    return "".join(chance.choices(_ALPHABETS[part[1]], k=int(part[2])))


def _password(chance):
    """As a generator makes one, or as a person does."""
    first, second = chance.sample(_WORDS, 2)
    number = chance.randrange(10, 3000)
    generated = "".join(chance.choices(_BASE62, k=chance.randrange(10, 22)))
    with_sign = f"{generated[:5]}{chance.choice('!#%*^+')}{generated[5:]}"
    return chance.choice(
        [
            generated,
            with_sign,
            f"{first}{number}",
            f"{first}{number}!",
            f"{first}-{second}-{number}",
        ]
    )


if __name__ == "__main__":
    for path in sorted(DATA.glob("*.txt")):
        every = cases(path.stem)
        wrong = [case for case in every if not case.is_right()]
        print(f"{path.stem}: {len(every) - len(wrong)} of {len(every)} right")
        for case in wrong:
            print(f"    {case.text[:150]!r}")
