"""Claude.ai's account export. Calls and their results are both inside the assistant's message."""

from ingest_worker.provider_kit import calls
from ingest_worker.provider_kit.json_values import Json, as_count, as_objects, as_text, as_time
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from ingest_worker.providers.formats import messages, trees
from ingest_worker.providers.formats.account_exports import FILE, AccountExport
from threadline.model import Attachment
from threadline.text import one_line


class ClaudeExport(AccountExport):
    messages_key, id_keys, title_key = "chat_messages", ("uuid",), "name"
    created_key, updated_key = "created_at", "updated_at"

    def read_messages(self, reading: Reading, conversation: Json) -> None:
        log = reading.session(reading.source.native_id)
        chat = as_objects(conversation["chat_messages"])
        log.facts.model = as_text(conversation.get("model"))
        undone = _undone(chat, as_text(conversation.get("current_leaf_message_uuid")))

        def add(message: Json) -> None:
            key = as_text(message.get("uuid"))
            log.at, log.abandoned = as_time(message.get("created_at")), key in undone
            if message.get("sender") == "human":
                _prompt(log, key, message)
            else:
                for kind in _reply(log, key, message):
                    reading.unknown(kind)

        reading.each(FILE, chat, add)


def _undone(chat: list[Json], tip: str) -> set[str]:
    parents = {
        as_text(one.get("uuid")): as_text(one.get("parent_message_uuid")) or None for one in chat
    }
    if not any(parent in parents for parent in parents.values()):
        return set()
    if tip not in parents:
        tip = as_text(
            max(reversed(chat), key=lambda one: as_time(one.get("created_at")) or 0).get("uuid")
        )
    return parents.keys() - set(trees.path_to(tip, parents))


def _prompt(log: SessionLog, key: str, message: Json) -> None:
    typed = "\n".join(
        filter(None, (as_text(block.get("text")) for block in as_objects(message.get("content"))))
    )
    pasted = as_objects(message.get("attachments"))
    media = [
        Attachment(
            one_line(as_text(one.get("file_type"))),
            one_line(as_text(one.get("file_name"))),
            as_count(one.get("file_size")),
        )
        for one in (*pasted, *as_objects(message.get("files")))
    ]
    log.prompt(key, typed or as_text(message.get("text")), media)
    for one in pasted:
        log.injected(key, as_text(one.get("extracted_content")))


def _reply(log: SessionLog, key: str, message: Json) -> list[str]:
    blocks = [
        block for block in as_objects(message.get("content")) if block.get("type") != "token_budget"
    ]
    if all(block.get("type") == "text" and not block.get("text") for block in blocks):
        blocks = [{"type": "text", "text": message.get("text")}]
    unknown: list[str] = []
    unanswered: list[tuple[object, str]] = []
    for number, block in enumerate(blocks):
        log.at = as_time(block.get("start_timestamp")) or log.at
        name = block.get("name")
        if block.get("type") == "tool_use":
            unanswered.append(
                (
                    name,
                    calls.add_call(
                        log, block.get("id") or f"{key}:{number}", name, block.get("input")
                    ),
                )
            )
        elif block.get("type") == "tool_result":
            # Older exports have no ids, so a result answers the first open call of its name.
            call = next((one for one in unanswered if one[0] == name), next(iter(unanswered), None))
            messages.add_result_block(
                log, block | {"tool_use_id": block.get("tool_use_id") or (call and call[1])}
            )
            unanswered = [one for one in unanswered if one is not call]
        elif block.get("type") == "voice_note":
            log.reply(key, as_text(block.get("text")))
        else:
            unknown += messages.add_reply(log, key, block)
    return unknown


PROVIDER = ClaudeExport
