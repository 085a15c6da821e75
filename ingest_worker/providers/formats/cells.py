"""JSON that a database holds in a cell, as TEXT or as a BLOB."""

from typing import Any

from ingest_worker.provider_kit.json_values import BadRecord, Json, as_text, decode


def as_bytes(cell: Any) -> bytes:
    return cell if isinstance(cell, bytes) else as_text(cell).encode()


def json_object(cell: Any) -> Json:
    """The JSON object in a cell. Raises BadRecord when the cell holds anything else."""
    if not isinstance(value := decode(as_bytes(cell))[0], dict):
        raise BadRecord("not a JSON object")
    return value


def optional_object(cell: Any) -> Json:
    """The JSON object in a cell. Empty when the cell holds anything else."""
    try:
        return json_object(cell)
    except BadRecord:
        return {}
