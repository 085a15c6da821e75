"""Claude Code's tool calls and their results."""

import re
from collections.abc import Callable

from ingest_worker.provider_kit import questions, refusals, tools
from ingest_worker.provider_kit.json_values import Json, as_object, as_text
from ingest_worker.provider_kit.questions import Answer
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.providers.claude.prompts import tagged
from ingest_worker.providers.formats import content
from threadline.model import Action, Edit, Outcome, Todo

_ACTIONS = {
    name: action
    for action, names in {
        Action.SHELL: "bash powershell",
        Action.READ: "read notebookread",
        Action.EDIT: "write edit multiedit notebookedit",
        Action.SEARCH: "grep glob ls",
        Action.WEB: "webfetch websearch web_search web_fetch",
        Action.DELEGATE: "task agent workflow sendmessage",
        Action.PLAN: (
            "todowrite todoread taskcreate taskupdate tasklist taskget enterplanmode exitplanmode"
        ),
    }.items()
    for name in names.split()
}
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
_BACKGROUND_EXIT_CODE = re.compile(r"exit code (-?\d{1,10})\)?$")
_SPILL_PATH = re.compile(r"Full output saved to: ([^\n]+)")
_LAUNCHED_AGENT = re.compile(r"^agentId: (\w+)", re.MULTILINE)

Tasks = dict[str, Todo]


def add_call(log: SessionLog, block: Json, tasks: Tasks) -> None:
    name = as_text(block.get("name"))
    call_id = as_text(block.get("id"))
    arguments = block.get("input")
    action, given = _ACTIONS.get(name.lower(), Action.OTHER), as_object(arguments)
    path = as_text(given.get("file_path") or given.get("notebook_path"))
    log.call(
        call_id,
        name,
        action,
        arguments,
        command=tools.shell_script(given.get("command")) if action == Action.SHELL else "",
        paths=[path] if action in (Action.READ, Action.EDIT) else [],
        todos=_todos(name, call_id, given, tasks),
    )


def add_result(
    log: SessionLog, block: Json, record: Json, tasks: Tasks, spilled: Callable[[str], str | None]
) -> None:
    """Add a tool result.

    `record` holds the block, and is empty if it holds others.

    Its `toolUseResult` is a string after an error.
    """
    call_id, failed = as_text(block.get("tool_use_id")), block.get("is_error") is True
    body, details = block.get("content"), as_object(record.get("toolUseResult"))
    text = content.text_of(body) or " ".join(
        as_text(b.get("tool_name")) for b in content.blocks(body)
    )
    action = log.called(call_id)[1]
    exit_code = _exit_code(text, failed, details) if action == Action.SHELL or failed else None
    if "<persisted-output>" in text[:100]:
        named = _SPILL_PATH.search(text)
        path = as_text(details.get("persistedOutputPath")) or (named[1].strip() if named else "")
        kept = "\n".join(
            filter(None, [as_text(details.get("stdout")), as_text(details.get("stderr"))])
        )
        text = spilled(re.split(r"[/\\]", path)[-1]) or (f"{kept}\n{text}" if kept else text)
    edits = _edits(details) if action == Action.EDIT and not failed else []
    outcome = _stated_outcome(record, details)
    answers = _answers(log.asked(call_id), record, details)
    log.result(
        call_id,
        text.rstrip(" "),
        exit_code,
        failed,
        edits,
        content.attachments(body),
        outcome,
        answers,
    )
    if call_id in tasks and (task_id := as_object(details.get("task")).get("id")) is not None:
        renamed = {str(task_id) if key == call_id else key: todo for key, todo in tasks.items()}
        tasks.clear()
        tasks.update(renamed)
    launched = _LAUNCHED_AGENT.search(text) if action == Action.DELEGATE else None
    if agent := as_text(details.get("agentId")) or (launched[1] if launched else ""):
        log.delegated(agent, call_id)


def note_background_exit(log: SessionLog, notification: str) -> None:
    """Give a background command its exit code.

    A background command's exit code comes later, in a notification.
    """
    call_id, summary = tagged(notification, "tool-use-id"), tagged(notification, "summary")
    if found := _BACKGROUND_EXIT_CODE.search(summary):
        log.amend_result(call_id, exit_code=int(found[1]))
    elif tagged(notification, "status") == "killed":
        log.amend_result(call_id, outcome=Outcome.INTERRUPTED)


def _stated_outcome(record: Json, details: Json) -> Outcome | None:
    if record.get("toolDenialKind"):
        return Outcome.REFUSED
    if details.get("interrupted"):
        return Outcome.INTERRUPTED
    if details.get("backgroundTaskId"):
        return Outcome.UNKNOWN
    # Such as "No matches found" or "Files differ".
    if details.get("returnCodeInterpretation") or details.get("exitMeaning"):
        return Outcome.PASSED
    return None


def _answers(asked: list[questions.Question], record: Json, details: Json) -> list[Answer]:
    if feedback := refusals.typed(as_text(record.get("userFeedback"))):
        return [Answer(feedback)] if record.get("toolDenialKind") else []
    if not asked:
        return []
    answers = []
    for question, chosen in as_object(details.get("answers")).items():
        notes = as_object(as_object(details.get("annotations")).get(question)).get("notes")
        answers.append(Answer(questions.words_of([questions.words_of(chosen), notes]), question))
    return answers


def _exit_code(text: str, failed: bool, details: Json) -> int | None:
    if failed:
        found = _EXIT_CODE.match(text.removeprefix("<error>"))
        return int(found[1]) if found else None
    # Claude Code flags every non-zero exit, except these, whose code it does not record.
    unknown = ("backgroundTaskId", "interrupted", "returnCodeInterpretation", "exitMeaning")
    return (
        None
        if any(map(details.get, unknown)) or text.startswith("Command running in background")
        else 0
    )


def _edits(details: Json) -> list[Edit]:
    if not (path := as_text(details.get("filePath"))):
        return []
    if details.get("type") == "create":
        return [Edit(path, "add", tools.whole_file_diff(as_text(details.get("content"))))]
    return [Edit(path, "update", tools.structured_diff(details.get("structuredPatch")))]


def _todos(name: str, call_id: str, given: Json, tasks: Tasks) -> list[Todo]:
    subject, status = as_text(given.get("subject")), as_text(given.get("status"))
    if name == "TaskCreate":
        tasks[call_id] = Todo(subject, "pending")  # Its own id comes with the result.
    elif name == "TaskUpdate":
        task_id = str(given.get("taskId"))
        before = tasks.get(task_id, Todo(f"Task {task_id}", "pending"))
        tasks[task_id] = Todo(subject or before.text, status or before.status)
        if status == "deleted":
            del tasks[task_id]
    else:
        return tools.todos(given.get("todos")) if name == "TodoWrite" else []
    return list(tasks.values())
