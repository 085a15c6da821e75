"""Claude Code's workflow runs. Below the session's folder:

    workflows/scripts/NAME-RUN.js            written at the launch
    subagents/workflows/RUN/journal.jsonl    a line as each agent starts and ends
    workflows/RUN.json                       written when the run ends, and again after a resume

The `Workflow` call returns at once, and its result names the run.
"""

import json
import re
from functools import partial
from textwrap import dedent
from typing import Any

from msgspec import Struct

from ingest_worker.provider_kit.json_values import (
    Json,
    as_count,
    as_object,
    as_objects,
    as_text,
    as_time,
)
from ingest_worker.provider_kit.session_log import SessionLog
from ingest_worker.provider_kit.source_reader import Reading
from threadline.store.workflows import Worker, Workflow, merged
from threadline.text import clean

_JOURNAL = re.compile(r"subagents/workflows/([^/]+)/journal\.jsonl")
_REPORT = re.compile(r"workflows/([^/]+)\.json")
_FRAME = re.compile(r"(\[Workflow harness\b[^\n]*follows:)\n(.*)", re.DOTALL)
_STATES = {"done": "done", "result": "done", "error": "failed", "failed": "failed"}
# Far more than is shown, because a result is masked before it is cut.
_RESULT_KEPT = 25_000


class Launch(Struct):
    task: str = ""
    script_read: bool = False
    report_read: bool = False


Launches = dict[str, Launch]


def note_launch(log: SessionLog, call_id: str, details: Json, launches: Launches) -> None:
    if (run := _text(details.get("runId"))) and log.called(call_id)[0] == "Workflow":
        launches[run] = Launch(as_text(details.get("taskId")))
        name, summary = _text(details.get("workflowName")), _text(details.get("summary"))
        log.workflow(
            run, Workflow(name, summary, clean(call_id), "unfinished", started_at=log.at or 0)
        )


def unframed(prompt: str) -> tuple[str, str]:
    """The notice that the harness puts before a script's task, and the task."""
    found = _FRAME.fullmatch(prompt)
    return (found[1], dedent(found[2])) if found else ("", prompt)


def read_side_files(reading: Reading, log: SessionLog, folder: str, launches: Launches) -> None:
    """Read the reports of workflow runs.

    A report is large, so an append to the session does not read it again.
    """
    names = [name.removeprefix(f"{folder}/") for name in reading.names() if "workflows/" in name]
    for found in filter(None, map(_JOURNAL.fullmatch, names)):
        reading.records(f"{folder}/{found[0]}", partial(_journal_line, log, clean(found[1])))
    for found in filter(None, map(_REPORT.fullmatch, names)):
        run = clean(found[1])
        launch = launches.setdefault(run, Launch())
        report = {} if launch.report_read else as_object(reading.document(f"{folder}/{found[0]}"))
        if report:
            told = _reported(report)
            # Until a resumed run ends, the report is that of the attempt before.
            launch.report_read = launch.task in ("", as_text(report.get("taskId")) or launch.task)
            launch.script_read = launch.script_read or (launch.report_read and bool(told.script))
            log.workflow(run, told if launch.report_read else Workflow(phases=told.phases))
    for run, launch in launches.items():
        if not launch.script_read:
            for name in (name for name in names if name.endswith(f"-{run}.js")):
                log.workflow(run, Workflow(script=clean(reading.include(f"{folder}/{name}") or "")))
                launch.script_read = True


def _journal_line(log: SessionLog, run: str, line: Json) -> None:
    if agent := _text(line.get("agentId")):
        state = _STATES.get(as_text(line.get("type")), "")
        result = _result(line.get("result") or line.get("error"))
        worker = Worker(_text(line.get("label")), _text(line.get("phase")), state, result)
        log.workflow(run, Workflow(workers={agent: worker}))


def _reported(report: Json) -> Workflow:
    run = Workflow(
        name=_text(report.get("workflowName")),
        summary=_text(report.get("summary")),
        status=_text(report.get("status")),
        script=_text(report.get("script")),
        result=_result(report.get("error") or report.get("result")),
        started_at=as_time(report.get("startTime")) or 0,
        duration_ms=as_count(report.get("durationMs")),
        phases={
            _text(one.get("title")): _text(one.get("detail"))
            for one in as_objects(report.get("phases"))
        },
    )
    for one in as_objects(report.get("workflowProgress")):
        if one.get("type") == "workflow_phase":
            run = merged(run, Workflow(phases={_text(one.get("title")): ""}))
        elif agent := _text(one.get("agentId")):
            # Its `resultPreview` is cut, perhaps inside a secret, so the journal's result stands.
            state, error = _STATES.get(as_text(one.get("state")), ""), _result(one.get("error"))
            run.workers[agent] = Worker(
                _text(one.get("label")), _text(one.get("phaseTitle")), state, error
            )
    return run


def _result(value: Any) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return clean(text[:_RESULT_KEPT])


def _text(value: Any) -> str:
    return clean(as_text(value))
