"""Reads message content: a string, or blocks in Anthropic's or OpenAI's shape."""

from typing import Any

from ingest_worker.provider_kit.json_values import Json, as_object, as_text
from threadline.model import Attachment
from threadline.text import one_line

_MEDIA_BLOCKS = {
    "image",
    "document",
    "input_image",
    "input_file",
    "input_audio",
    "image_url",
    "imageUrl",
    "file",
}
_MEDIA_BLOCKS |= {"audio", "audio_url", "video", "video_url"}
_ADDRESSES = (
    "image_url",
    "imageUrl",
    "audio_url",
    "audioUrl",
    "video_url",
    "videoUrl",
    "file_data",
    "url",
)


def blocks(content: Any) -> list[Json]:
    items = content if isinstance(content, list) else [content]
    return [
        item if isinstance(item, dict) else {"type": "text", "text": item}
        for item in items
        if isinstance(item, dict | str)
    ]


def texts(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content] if content else []
    return [text for block in blocks(content) if (text := as_text(block.get("text")))]


def text_of(content: Any) -> str:
    return "\n".join(texts(content))


def attachments(content: Any) -> list[Attachment]:
    if isinstance(content, str):
        return []
    return [
        _attachment(block)
        for block in blocks(content)
        if as_text(block.get("type")) in _MEDIA_BLOCKS
    ]


def decoded_size(base64: str) -> int:
    return max(len(base64) * 3 // 4 - base64[-2:].count("="), 0)


def _attachment(block: Json) -> Attachment:
    source = as_object(block.get("source"))
    named = (
        part.get(key)
        for part in (source, block)
        for key in ("media_type", "mediaType", "mimeType", "mime")
    )
    media_type = next(filter(None, map(as_text, named)), "")
    data = as_text(source.get("data") or block.get("data"))
    name = as_text(block.get("title") or block.get("filename") or source.get("url"))
    address = next(filter(None, map(block.get, _ADDRESSES)), None)
    address = as_text(as_object(address).get("url") or address)
    if address.startswith("data:"):
        header, _, data = address.partition(",")
        media_type = header[5:].partition(";")[0]
    elif address:
        name = address
    return Attachment(one_line(media_type or block["type"]), one_line(name), decoded_size(data))
