"""Tool calls and results, by the names and argument spellings that most agents use."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from ingest_worker.provider_kit import tools
from ingest_worker.provider_kit.batch import fingerprint
from ingest_worker.provider_kit.json_values import (
    Json,
    as_list,
    as_object,
    as_objects,
    as_text,
    embedded_json,
)
from ingest_worker.provider_kit.questions import Answer
from ingest_worker.provider_kit.session_log import SessionLog
from threadline.model import Action, Attachment, Edit, Outcome

# In lower case and without underscores.
_NAMES = {
    Action.SHELL: "bash shell pwsh powershell terminal exec shellcommand executecommand"
    " executebash runcommand"
    " runcommands runshellcommand runterminalcommand runterminalcmd runinterminal",
    Action.READ: (
        "read readfile readfiles readmanyfiles readcode readmediafile view viewfile"
        " fsread notebookread"
    ),
    Action.EDIT: "edit editor editfile editexistingfile multiedit write writefile writetofile"
    " create createfile"
    " createnewfile fswrite patch applypatch applydiff replace strreplace strreplacefile"
    " strreplaceeditor texteditor"
    " searchreplace searchandreplace singlefindandreplace replaceinfile replacefilecontent"
    " multireplacefilecontent"
    " replacestringinfile multireplacestringinfile inserteditintofile insertcontent deletefile"
    " delete notebookedit",
    Action.SEARCH: "grep glob ls rg find tree search list listdir listfiles listdirectory"
    " grepsearch searchfiles"
    " searchfilecontent searchcodebase codebasesearch semanticsearch filesearch fileglobsearch"
    " globfilesearch"
    " ripgreprawsearch findpath findbyname",
    Action.WEB: "webfetch websearch webextract fetch fetchurl fetchwebcontent fetchwebpage"
    " fetchurlcontent searchweb"
    " googlewebsearch readurlcontent readwebpage browseraction",
    Action.DELEGATE: "task agent agentswarm subagent subagentfork spawnagent"
    " spawnsubagent invokeagent"
    " invokesubagent"
    " runsubagent usesubagents delegate delegatetask newtask sessionsspawn oracle librarian",
    Action.PLAN: "todo todowrite todoread todolist writetodos settodolist updatetodolist"
    " managetodolist updateplan"
    " checklist enterplanmode exitplanmode",
}
_ACTIONS = {name: action for action, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = (
    *(
        "file_path",
        "filePath",
        "filepath",
        "path",
        "target_file",
        "absolute_path",
        "notebook_path",
        "file",
    ),
    *("AbsolutePath", "TargetFile", "relativeWorkspacePath", "targetFile"),
)
_PATH_LISTS = ("paths", "files", "file_paths", "operations")
_REPLACEMENTS = (
    *(
        ("old_string", "new_string"),
        ("oldString", "newString"),
        ("old_str", "new_str"),
        ("oldStr", "newStr"),
    ),
    *(
        ("old_text", "new_text"),
        ("oldText", "newText"),
        ("old", "new"),
        ("before", "after"),
        ("search", "replace"),
    ),
    ("TargetContent", "ReplacementContent"),
)
_STOPS = {
    **dict.fromkeys(("rejected", "rejected-by-user", "denied", "declined"), Outcome.REFUSED),
    **dict.fromkeys(("cancelled", "canceled", "aborted", "interrupted"), Outcome.INTERRUPTED),
}
_CONTENT_KEYS = ("content", "contents", "file_text", "CodeContent")
_SEARCH_REPLACE = re.compile(tools.SEARCH_REPLACE, re.MULTILINE | re.DOTALL)
# Anchored to the ends of the output, since a program may print such words itself.
_EXIT_CODE_AT_START = re.compile(
    r"\W{0,3}(?:Error:? \(?)?(?:(?:The )?(?:command|process) (?:failed with|exited with) )?"
    r"(?:exit code|exit status|exit|(?<=with )code):? (-?\d{1,10})\b",
    re.IGNORECASE,
)
_EXIT_CODE_AT_END = re.compile(
    r"(?:^\W{0,2}exit code|(?:failed|exited"
    r"|completed) with (?:exit )?code):? (-?\d{1,10})\W{0,4}\Z",
    re.IGNORECASE | re.MULTILINE,
)


def action_of(name: str) -> Action:
    return _ACTIONS.get(re.sub(r"_v\d$|[_\W]", "", name.lower()), Action.OTHER)


def add_call(
    log: SessionLog, call_id: object, name: object, arguments: Any, action: Action | None = None
) -> str:
    """Add a call, with its command, paths, plan and edits. Returns its id, which is made up if the
    agent gave none.

    `arguments` may be JSON in a string. `action` is for a name that the table here lacks or gets
    wrong.
    """
    name, arguments = as_text(name), embedded_json(arguments)
    given = as_object(arguments)
    if name == "tool_call" and "name" in given:  # The wrapper of a tool that is loaded on demand.
        return add_call(log, call_id, given["name"], given.get("arguments"), action)
    action = action or action_of(name)
    if action == Action.EDIT and given.get("command") == "view":
        action = Action.READ
    edits = asked_edits(name, arguments) if action == Action.EDIT else []
    paths = (
        [*_paths(given), *(edit.path for edit in edits)]
        if action in (Action.READ, Action.EDIT)
        else []
    )
    plan = embedded_json(given.get("todos") or given.get("plan") or given.get("todoList"))
    call_id = (
        str(call_id)
        if call_id not in (None, "")
        else f"call-{fingerprint(name, arguments) % 2**48:x}"
    )
    command = _command(arguments) if action == Action.SHELL else ""
    log.call(
        call_id,
        name,
        action,
        arguments,
        command,
        paths,
        tools.todos(plan) if action == Action.PLAN else [],
        edits,
    )
    return call_id


def add_result(
    log: SessionLog,
    call_id: object,
    text: str,
    exit_code: int | None = None,
    is_error: bool = False,
    edits: Iterable[Edit] = (),
    attachments: Sequence[Attachment] = (),
    flags_failure: bool = False,
    outcome: Outcome | None = None,
    answers: Sequence[Answer] = (),
) -> None:
    """Add a result. A shell call's exit code, if not given, is looked for at the two ends of its
    text.

    `flags_failure` says that this agent marks every non-zero exit, so that an unmarked result means
    0. `outcome` and `answers` are for a record that has fields for them.
    """
    call_id = str(call_id if call_id is not None else "")
    if exit_code is None and log.called(call_id)[1] == Action.SHELL:
        exit_code = exit_code_in(text)
        if exit_code is None and flags_failure and not is_error:
            exit_code = 0
    log.result(call_id, text, exit_code, is_error, edits, attachments, outcome, answers)


def stop_of(status: object) -> Outcome | None:
    """The outcome that a call's recorded status states, if it was refused or cut short."""
    return _STOPS.get(as_text(status).lower())


def exit_code_in(text: str) -> int | None:
    found = _EXIT_CODE_AT_END.search(text[-200:].rstrip()) or _EXIT_CODE_AT_START.match(text)
    return int(found[1]) if found else None


def output_text(value: Any) -> str:
    """Any JSON that a tool returned, as text to read and search: strings as they are, without
    JSON's escapes.
    """
    if isinstance(value, list):
        return "\n".join(filter(None, map(output_text, value)))
    if isinstance(value, dict):
        if value.get("type") in ("text", "image"):
            return as_text(value.get("text"))
        return "\n".join(
            f"{key}: {text}" for key, item in value.items() if (text := output_text(item))
        )
    if value is None:
        return ""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def asked_edits(name: str, arguments: Any) -> list[Edit]:
    given = as_object(arguments)
    for text in map(
        as_text, (arguments, *(given.get(key) for key in ("patchText", "patch", "input")))
    ):
        if tools.PATCH_OPENING in text:
            return tools.patch_edits(text)
    if not (path := next(_paths(given), "")):
        return []
    if "delete" in name.lower():
        return [Edit(path, "delete")]
    several = embedded_json(
        given.get("edits") or given.get("edit") or given.get("ReplacementChunks")
    )
    pairs = [
        (as_text(step[old]), as_text(step.get(new)))
        for step in (given, as_object(several), *as_objects(several))
        for old, new in _REPLACEMENTS
        if step.get(old) is not None
    ]
    pairs += [
        (old, new)
        for old, new, closed in _SEARCH_REPLACE.findall(as_text(given.get("diff")))
        if closed
    ]
    if pairs:
        return [
            Edit(path, "update", "\n".join(tools.replacement_diff(old, new) for old, new in pairs))
        ]
    content = next((given[key] for key in _CONTENT_KEYS if isinstance(given.get(key), str)), None)
    return [Edit(path)] if content is None else [Edit(path, "add", tools.whole_file_diff(content))]


def _command(arguments: Any) -> str:
    given = as_object(arguments)
    if several := as_list(given.get("commands")):
        return "\n".join(as_text(as_object(one).get("command") or one) for one in several)
    return tools.shell_script(
        given.get("command") or given.get("cmd") or given.get("CommandLine") or arguments
    )


def _paths(given: Json) -> Iterator[str]:
    listed = [item for key in _PATH_LISTS for item in as_list(given.get(key))]
    for item in (given, *listed):
        named = (
            item
            if isinstance(item, str)
            else next(filter(None, map(as_object(item).get, _PATH_KEYS)), "")
        )
        if path := as_text(named):
            yield path
