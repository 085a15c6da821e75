"""Kiro writes a placeholder where it has no title or no chosen model."""

from ingest_worker.provider_kit.json_values import as_text


def real_title(title: object) -> str:
    return "" if title == "New Session" else as_text(title)


def real_model(model: object) -> str:
    return "" if model in ("auto", "Auto") else as_text(model)
