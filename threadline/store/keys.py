"""The hashes that find stored things again. Archives depend on them never changing."""

from xxhash import xxh3_64_intdigest

_SIGN = 1 << 63


def fingerprint(*parts: object) -> int:
    """A 64-bit hash that SQLite stores as an integer.

    It tells things apart, and guards against no forgery.
    """
    text = "\0".join(map(str, parts))
    if not text.isascii():
        # Inside a list or a dict, `str` escapes the characters that this Python's Unicode version
        # lacks.
        text = "\0".join(
            ascii(part) if isinstance(part, dict | list | tuple) else str(part) for part in parts
        )
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) - _SIGN


def bytes_fingerprint(data: bytes) -> int:
    return xxh3_64_intdigest(data) - _SIGN
