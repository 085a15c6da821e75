from agents.base import Story, write, write_rows

TOKENS = {"input": 10, "output": 4, "reasoning": 3, "cache": {"read": 200, "write": 0}}
TABLES_1 = """
CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, revert, time_created, \
time_updated);
CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data)"""
TABLES_2 = """
CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, directory, title, revert, time_created, \
time_updated,
    fork_session_id);
CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_created, time_updated, \
data)"""


class OpenCodeStory(Story):
    provider, variable, folder = "opencode", "XDG_DATA_HOME", ".local/share"
    lacks = "branch"
    title = "New session - 2026-03-02T09:00:00.000Z"
    revert = None

    @property
    def data(self):
        return self.home / ".local/share/opencode"

    @property
    def path(self):
        return self.data / "opencode.db"

    def row(self):
        created, updated = (int(moment.timestamp() * 1000) for moment in (self.start, self.now))
        about = {
            "id": self.native_id,
            "directory": self.cwd,
            "title": self.title,
            "revert": self.revert,
        }
        parent = self.parent and self.parent.native_id
        return about | {"parent_id": parent, "time_created": created, "time_updated": updated}

    def info(self):
        row = self.row()
        time = {"created": row.pop("time_created"), "updated": row.pop("time_updated")}
        return {"parentID": row.pop("parent_id"), "time": time, **row}

    def tool(self, step):
        if step.kind == "shell":
            name, given, metadata = "bash", {"command": step.command}, {"exit": step.exit_code}
        else:
            name, given = (
                "edit",
                {"filePath": step.path, "oldString": step.old, "newString": step.new},
            )
            metadata = {
                "diff": (
                    f"Index: {step.path}\n--- a\n+++ b\n@@ -1,1 +1,1 @@\n-{step.old}\n+{step.new}\n"
                )
            }
        state = {"status": "completed", "input": given, "output": step.text, "metadata": metadata}
        return {"type": "tool", "callID": f"call_{step.id}", "tool": name, "state": state}

    def rendered(self, step):
        """The messages of a step, each as its data and its parts."""
        text, reply = (
            {"type": "text", "text": step.text},
            {"role": "assistant", "modelID": "pomologist"},
        )
        match step.kind:
            case "prompt" | "inject":
                return [
                    (
                        {"role": "user", "summary": {"diffs": []}},
                        [text | {"synthetic": step.kind == "inject"}],
                    )
                ]
            case "think":
                return [(reply, [{"type": "step-start"}, text | {"type": "reasoning"}])]
            case "say":
                return [
                    (reply | {"tokens": TOKENS}, [text, {"type": "step-finish", "tokens": TOKENS}])
                ]
            case "compact":
                asked = ({"role": "user"}, [{"type": "compaction", "auto": True}])
                return [asked, (reply | {"summary": True}, [text])]
            case "raw":
                return [(step.info, step.parts)]
        return [(reply, [self.tool(step)])]

    def messages(self):
        for step in self.steps:
            for number, (info, parts) in enumerate(self.rendered(step)):
                key = f"msg_{step.id}_{number}"
                with_ids = [{"id": f"prt_{key}_{at}"} | part for at, part in enumerate(parts)]
                yield {"id": key, "time": {"created": step.ms}} | info, with_ids

    def rows(self):
        tables = {"session": [self.row()], "message": [], "part": []}
        for info, parts in self.messages():
            at = info["time"]["created"]
            common = {
                "session_id": self.native_id,
                "time_created": at,
                "time_updated": at + len(str(parts)),
            }
            key = info.pop("id")
            tables["message"].append({"id": key, "data": info} | common)
            tables["part"] += [
                {"id": part.pop("id"), "message_id": key, "data": part} | common for part in parts
            ]
        return tables


class OpenCodeTables1(OpenCodeStory):
    has_text_files = False

    def save(self):
        write_rows(self.path, TABLES_1, **self.rows())
        return self


class OpenCodeTables2(OpenCodeStory):
    has_text_files = False
    forked_from = None

    def message(self, step):
        if step.kind == "raw":
            return step.type, step.data
        if step.kind in ("prompt", "inject"):
            return "user" if step.kind == "prompt" else "synthetic", {"text": step.text}
        if step.kind == "compact":
            return "compaction", {"status": "completed", "reason": "auto", "summary": step.text}
        [(info, parts)] = self.rendered(step)
        content = [part for part in parts if not part["type"].startswith("step")]
        if step.kind in ("shell", "edit"):
            state, name = parts[0]["state"], parts[0]["tool"].replace("bash", "shell")
            state["content"] = [{"type": "text", "text": state.pop("output")}]
            content = [{"type": "tool", "id": parts[0]["callID"], "name": name, "state": state}]
        return "assistant", {
            "model": {"id": "pomologist"},
            "content": content,
            "tokens": info.get("tokens"),
        }

    def save(self):
        rows = []
        for seq, step in enumerate(self.steps):
            kind, data = self.message(step)
            times = {"time_created": step.ms, "time_updated": step.ms}
            rows.append(
                {
                    "id": step.id,
                    "session_id": self.native_id,
                    "type": kind,
                    "seq": seq,
                    "data": data,
                }
                | times
            )
        session = self.row() | {"fork_session_id": self.forked_from}
        write_rows(self.path, TABLES_2, session_v2=[session], session_message=rows)
        return self


class OpenCodeTree(OpenCodeStory):
    lacks = "branch lone_import"

    @property
    def path(self):
        return self.data / f"storage/session/global/{self.native_id}.json"

    def folders(self):
        return self.data / "storage/message" / self.native_id, self.data / "storage/part"

    def save(self):
        write(self.path, self.info())
        messages, parts = self.folders()
        for info, its_parts in self.messages():
            write(messages / f"{info['id']}.json", info)
            for part in its_parts:
                write(parts / info["id"] / f"{part['id']}.json", part)
        return self


class OpenCodeProjectTree(OpenCodeTree):
    @property
    def path(self):
        return self.data / f"project/orchard/storage/session/info/{self.native_id}.json"

    def folders(self):
        return [self.path.parent.parent / kind / self.native_id for kind in ("message", "part")]


class OpenCodeExport(OpenCodeStory):
    @property
    def path(self):
        return self.data / f"exports/{self.native_id}.json"

    def save(self):
        write(
            self.path,
            {
                "info": self.info(),
                "messages": [{"info": i, "parts": p} for i, p in self.messages()],
            },
        )
        return self


WRITERS = [OpenCodeTables1, OpenCodeTables2, OpenCodeTree, OpenCodeExport]
