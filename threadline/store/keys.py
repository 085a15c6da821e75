"""The hashes that find stored things again. Archives depend on them never changing."""

from hashlib import blake2b


def fingerprint(*parts: object) -> int:
    """A 64-bit hash that SQLite stores as an integer."""
    return bytes_fingerprint("\0".join(map(str, parts)).encode("utf-8", "surrogatepass"))


def bytes_fingerprint(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)
