"""Tool calls written as tags in a reply.

Nothing in them is escaped, so an XML parser would not do.
"""

import re
from collections.abc import Iterator

from ingest_worker.provider_kit.json_values import Json

TOOLS = (
    "access_mcp_resource|act_mode_respond|apply_diff|apply_patch|ask_followup_question|"
    "attempt_completion"
    "|browser_action|codebase_search|condense|execute_command|fetch_instructions|generate_image|"
    "insert_content"
    "|list_code_definition_names|list_files|load_mcp_documentation|new_rule|new_task|"
    "plan_mode_respond"
    "|plan_mode_response|read_file|replace_in_file|report_bug|run_slash_command|"
    "search_and_replace|search_files"
    "|summarize_task|switch_mode|update_todo_list|use_mcp_tool|use_skill|use_subagents|"
    "web_fetch|web_search"
    "|write_to_file"
)
# A tool's tag that no other tag follows is only being talked about.
_OPENING = re.compile(rf"<(thinking|(?:{TOOLS})(?=>\s*<))>")
_PARAMETER = re.compile(r"<(\w+)>")
_FILE_TEXT = ("content", "diff")


def blocks(text: str) -> Iterator[Json]:
    """A reply's text as the blocks that a model with native calls would have sent."""
    at = 0
    while opening := _OPENING.search(text, at):
        yield {"type": "text", "text": text[at : opening.start()].strip()}
        name, closing = opening[1], f"</{opening[1]}>"
        end = found if (found := text.find(closing, opening.end())) >= 0 else len(text)
        body, at = text[opening.end() : end], end + len(closing)
        if name == "thinking":
            yield {"type": "thinking", "thinking": body.strip()}
        else:
            yield {"type": "tool_use", "name": name, "input": _arguments(body)}
    yield {"type": "text", "text": text[at:].strip()}


def _arguments(body: str) -> Json:
    arguments = _parameters(body)
    if files := [_parameters(file) for file in arguments.get("args", "").split("<file>")[1:]]:
        return files[0] if len(files) == 1 else {"files": files}
    return arguments


def _parameters(body: str) -> Json:
    parameters, at = {}, 0
    while opening := _PARAMETER.search(body, at):
        name, closing = opening[1], f"</{opening[1]}>"
        # A file's text may hold the very tag that ends it.
        found = (body.rfind if name in _FILE_TEXT else body.find)(closing, opening.end())
        end = found if found >= 0 else len(body)
        parameters[name], at = body[opening.end() : end].strip(), end + len(closing)
    return parameters
