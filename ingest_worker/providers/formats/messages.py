"""Replies in the two common shapes: blocks, as Anthropic's API has them, and OpenAI's chat
messages.
"""

import re
from collections.abc import Iterable
from typing import Any

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import Json, as_count, as_object, as_objects, as_text
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.formats import content
from threadline.model import Tokens

_THINKING = ("thinking", "reasoning", "think")
_CALLS = ("tool_use", "server_tool_use", "tool-call", "toolCall", "tool_call")
_RESULTS = ("tool_result", "tool-result")
_SILENT = ("redacted_thinking", "redacted-reasoning", "redactedThinking")
CONTINUATION = "This session is being continued"
_CONTINUATION_FRAME = re.compile(
    rf"\A{CONTINUATION}[^\n]*\s*(Summary:\s*)?"
    r"|(?<!\n)\n++(Full verbatim rollouts of previous"
    r"|Please continue the conversation from where).*",
    re.DOTALL,
)


def add_reply(log: SessionLog, key: str, body: Any) -> list[str]:
    """Add an assistant's text, thinking, calls and results, in order.

    Returns the block types that it did not know.
    """
    unknown = []
    for block in content.blocks(body):
        kind = as_text(block.get("type")) or "text"
        if kind == "text":
            log.reply(key, as_text(block.get("text")))
        elif kind in _THINKING:
            log.thinking(key, as_text(block.get(kind) or block.get("text")))
        elif kind in _CALLS:
            arguments = next(
                (block[name] for name in ("input", "arguments", "args") if name in block), None
            )
            name = block.get("name") or block.get("toolName")
            calls.add_call(log, block.get("id") or block.get("toolCallId"), name, arguments)
        elif kind in _RESULTS:
            add_result_block(log, block)
        elif media := content.attachments(block):
            log.reply(key and f"{key}:media", "", media)
        elif kind not in _SILENT:
            unknown.append(kind)
    return unknown


def add_result_block(log: SessionLog, block: Json, flags_failure: bool = False) -> None:
    body = block.get("content", block.get("result"))
    calls.add_result(
        log,
        block.get("tool_use_id") or block.get("toolCallId"),
        calls.output_text(body),
        is_error=bool(block.get("is_error") or block.get("isError")),
        attachments=content.attachments(body),
        flags_failure=flags_failure,
    )


def add_chat_reply(log: SessionLog, key: str, message: Json) -> list[str]:
    """Add an assistant message whose reasoning and calls stand beside its content."""
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    log.thinking(key, as_text(as_object(reasoning).get("text") or reasoning))
    unknown = add_reply(log, key, message.get("content"))
    for call in as_objects(message.get("tool_calls") or message.get("toolCalls")):
        function = as_object(call.get("function")) or call
        calls.add_call(log, call.get("id"), function.get("name"), function.get("arguments"))
    return unknown


def tokens(
    sent: Any, cache_read: Any, cache_write: Any, output: Any, sent_includes_cache: bool = False
) -> Tokens:
    cached = as_count(cache_read), as_count(cache_write)
    return Tokens(
        max(as_count(sent) - sum(cached) * sent_includes_cache, 0), *cached, as_count(output)
    )


def tokens_in(usage: Json, names: Iterable[str], sent_includes_cache: bool = False) -> Tokens:
    """The token counts in a usage object.

    `names` are the keys of what was sent, read from the cache, written to it, and output.
    """
    sent, cache_read, cache_write, output = map(usage.get, names)
    return tokens(sent, cache_read, cache_write, output, sent_includes_cache)


def continuation_summary(text: str) -> str:
    """A compaction's summary, without the words that hand it to the model."""
    return _CONTINUATION_FRAME.sub("", text).strip() or text
