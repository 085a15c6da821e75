"""ChatGPT's account export: each conversation is a tree, in which edits and retries
are siblings.
"""

import re
from collections import defaultdict

from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    as_time,
    embedded_json,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import trees
from ingest_worker.providers.formats.account_exports import FILE, AccountExport
from threadline.model import Action, Attachment
from threadline.text import one_line

_CITATIONS = re.compile("【[^【】†\n]{0,60}†[^【】\n]{0,200}】|\ue200[^\ue200\ue201]{0,2000}\ue201")
_TEXT_KEYS = (
    "title",
    "url",
    "text",
    "result",
    "user_profile",
    "user_instructions",
    "model_set_context",
)
_CONTEXT_TYPES = ("user_editable_context", "model_editable_context")
_WEB_TOOLS = ("web", "browser")


class ChatGptExport(AccountExport):
    messages_key, id_keys, title_key = "mapping", ("conversation_id", "id"), "title"
    created_key, updated_key = "create_time", "update_time"

    def read_messages(self, reading: Reading, conversation: Json) -> None:
        nodes = {name: as_object(node) for name, node in as_object(conversation["mapping"]).items()}
        parents = {name: as_text(node.get("parent")) or None for name, node in nodes.items()}
        times = {
            name: as_time(as_object(node.get("message")).get("create_time")) or 0
            for name, node in nodes.items()
        }
        tip = as_text(conversation.get("current_node"))
        if tip not in nodes:
            inner = set(parents.values())
            tip = max(
                reversed([name for name in nodes if name not in inner] or [*nodes]),
                key=times.__getitem__,
                default="",
            )
        live = set(trees.path_to(tip, parents))
        log, calls = reading.session(reading.source.native_id), dict[str, str]()
        default_model = as_text(conversation.get("default_model_slug"))
        log.facts.model = "" if default_model == "auto" else default_model

        def add(name: str) -> None:
            log.abandoned, log.at = name not in live, times[name] or None
            calls[name] = calls.get(parents[name] or "", "")
            if message := as_object(nodes[name].get("message")):
                calls[name] = _add(log, name, message, calls[name])

        reading.each(FILE, _in_order(parents, live, times), add)


def _in_order(parents: dict[str, str | None], live: set[str], times: dict[str, int]) -> list[str]:
    """A conversation's nodes in reading order.

    Depth first, with the branches that were left before the one that went on.
    """
    children = defaultdict(list)
    for name in sorted(parents, key=lambda one: (one in live, times[one]), reverse=True):
        children[parents[name] if parents[name] in parents else None].append(name)
    ordered, waiting = [], children[None]
    while waiting:
        ordered.append(waiting.pop())
        waiting += children[ordered[-1]]
    # Nodes in a cycle have no root to be reached from.
    return ordered + sorted(parents.keys() - set(ordered), key=lambda one: (times[one], one))


def _add(log: SessionLog, key: str, message: Json, call_id: str) -> str:
    """Add one message. Returns the id of the call that a following tool message answers."""
    author, content, details = (
        as_object(message.get(name)) for name in ("author", "content", "metadata")
    )
    role = author.get("role")
    kind = content.get("content_type")
    recipient = as_text(message.get("recipient"))
    text, media = _text(content), _attachments(content, details)
    hidden = details.get("is_visually_hidden_from_conversation") or details.get(
        "is_user_system_message"
    )
    if role == "assistant":
        log.facts.model = as_text(details.get("model_slug")) or log.facts.model
    if role == "tool":
        if text or media:
            log.result(call_id or key, text, is_error=kind == "system_error", attachments=media)
    elif kind in _CONTEXT_TYPES or (role == "user" and hidden):
        log.injected(key, text, media)
    elif role == "user":
        log.prompt(key, text, media)
    elif kind == "thoughts":
        thoughts = as_objects(content.get("thoughts"))
        log.thinking(
            key,
            "\n".join(
                filter(
                    None,
                    (as_text(one.get(part)) for one in thoughts for part in ("summary", "content")),
                )
            ),
        )
    elif role == "assistant" and recipient not in ("", "all"):
        action = Action.WEB if recipient.partition(".")[0] in _WEB_TOOLS else Action.OTHER
        log.call(key, recipient, action, embedded_json(text))
        return key
    elif role != "assistant" or hidden:
        log.notice(key, text)
    elif kind != "reasoning_recap":
        log.reply(key, _CITATIONS.sub("", text), media)
    return call_id


def _text(content: Json) -> str:
    parts = [
        part if isinstance(part, str) else as_object(part).get("text")
        for part in as_list(content.get("parts"))
    ]
    return "\n".join(filter(None, map(as_text, [*parts, *map(content.get, _TEXT_KEYS)])))


def _attachments(content: Json, details: Json) -> list[Attachment]:
    uploads = [
        Attachment(
            one_line(as_text(one.get("mime_type"))),
            one_line(as_text(one.get("name"))),
            as_count(one.get("size")),
        )
        for one in as_objects(details.get("attachments"))
    ]
    return uploads or [
        Attachment(
            "image", one_line(as_text(part.get("asset_pointer"))), as_count(part.get("size_bytes"))
        )
        for part in as_objects(content.get("parts"))
        if part.get("content_type") == "image_asset_pointer"
    ]


PROVIDER = ChatGptExport
