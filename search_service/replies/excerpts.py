"""Takes the ends of a long text, masked, without masking all of it and without showing half a
secret.
"""

from collections.abc import Callable, Iterable

Mask = Callable[[str], str]
# Masking looks this far past a cut, which is more than any secret's length.
MASK_MARGIN = 20_000
# Room for the white space that goes when a text is made one line.
BLANKS = 2000


def masked_start(text: str, most: int, mask: Mask) -> str:
    """The first `most` characters of the masked text."""
    reach = most + MASK_MARGIN
    while True:
        masked = mask(text[:reach])
        # Masking shortens text, and the margin may end inside a secret, so all of the margin must
        # be left over.
        if reach >= len(text) or len(masked) >= most + MASK_MARGIN:
            return masked[:most]
        reach *= 2


def masked_end(text: str, most: int, mask: Mask) -> str:
    """The last `most` characters of the masked text."""
    reach = most + MASK_MARGIN
    while True:
        masked = mask(text[-reach:])
        if reach >= len(text) or len(masked) >= most + MASK_MARGIN:
            return masked[max(len(masked) - most, 0) :]
        reach *= 2


class Cutter:
    """Shares one allowance among an event's texts.

    Short ones stay whole, and the long ones get equal parts.
    """

    def __init__(self, mask: Mask, allowance: int | None, texts: Iterable[str]) -> None:
        self._mask = mask
        self._longest: int | None = None
        self._spare = allowance
        self.cut = False
        if allowance is None:
            return
        sizes = sorted(map(len, texts))
        for number, size in enumerate(sizes):
            part = allowance // (len(sizes) - number)
            if size > part:
                self._longest, allowance = part, 0
                break
            allowance -= size
        self._spare = allowance

    def admits(self, size: int) -> bool:
        """Whether something that cannot be cut fits beside the texts."""
        if self._spare is not None and size > self._spare:
            self.cut = True
            return False
        return True

    def fit(self, text: str) -> str:
        """The text, masked and cut to size.

        A long text keeps its two ends, since errors come last.
        """
        if self._longest is None or len(text) <= self._longest:
            return self._mask(text)
        head = masked_start(text, self._longest + 1, self._mask)
        if len(head) <= self._longest:  # Masking made it fit.
            return head
        self.cut = True
        half = self._longest // 2
        tail = masked_end(text, half, self._mask)
        return f"{head[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{tail}"
