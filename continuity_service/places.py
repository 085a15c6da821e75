"""A place comes as it is from a caller, and masked from the archive.

Both spellings mean the same place.
"""

from functools import lru_cache

from threadline.redaction import redact
from threadline.system import folder_names
from threadline.v1.work_pb2 import Place


@lru_cache(maxsize=1024)
def masked_name(name: str) -> str:
    return redact(name)


def is_same(one: str, other: str) -> bool:
    """Whether two names are the same, masked or not.

    Of two folders, branches or remotes. Two that are both unmasked are told apart by their secrets
    too.
    """
    if one == other:
        return True
    key = folder_names.key
    return key(one) in (key(other), key(masked_name(other))) or key(masked_name(one)) == key(other)


def masked(place: Place) -> Place:
    return Place(**{field.name: masked_name(name) for field, name in place.ListFields()})
