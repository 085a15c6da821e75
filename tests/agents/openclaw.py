import json

import zstandard

from agents.base import write, write_rows
from agents.pi import PiSession, text

SCHEMA = """
CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd, created_at, \
PRIMARY KEY (session_id, seq));
CREATE TABLE session_windows (session_id PRIMARY KEY, session_key, created_at, updated_at, \
spawned_by, display_name);
CREATE TABLE session_nodes (session_key PRIMARY KEY, current_session_id, label);
CREATE TABLE session_transcript_archives (session_id, generation, session_key, encoding, \
archive_blob, created_at);
CREATE TABLE session_transcript_cold_archives (session_id PRIMARY KEY, generation, archive_name, \
archive_blob)
"""


class OpenClawFileSession(PiSession):
    provider, variable, folder = "openclaw", "OPENCLAW_STATE_DIR", ".openclaw"
    lacks = "branch lone_import"  # Away from its folder, the file is pi's.

    @property
    def key(self):
        return f"agent:main:subagent:{self.native_id}" if self.parent else "agent:main:main"

    @property
    def path(self):
        return self.home / f".openclaw/agents/main/sessions/{self.native_id}.jsonl"

    def shell_result(self, step):
        return "exec", {
            "content": text(step.text),
            "isError": False,
            "details": {"exitCode": step.exit_code},
        }

    def save(self):
        index = self.path.with_name("sessions.json")
        item = {"sessionId": self.native_id, "spawnedBy": self.parent and self.parent.key}
        write(index, (json.loads(index.read_text()) if index.exists() else {}) | {self.key: item})
        return super().save()


class OpenClawSession(OpenClawFileSession):
    has_text_files = False
    appends = False
    version = 4

    @property
    def path(self):
        return self.home / ".openclaw/agents/main/agent/openclaw-agent.sqlite"

    def save(self):
        events = []
        for seq, entry in enumerate(map(json.dumps, self.entries())):
            payload = (
                {"event_zstd": zstandard.compress(entry.encode())}
                if seq % 2
                else {"event_json": entry}
            )
            events.append({"session_id": self.native_id, "seq": seq, **payload})
        window = {
            "session_id": self.native_id,
            "session_key": self.key,
            "spawned_by": self.parent and self.parent.key,
        }
        window |= {
            "created_at": self.start.timestamp() * 1000,
            "updated_at": self.now.timestamp() * 1000,
        }
        write_rows(self.path, SCHEMA, transcript_events=events, session_windows=[window])
        return self


WRITERS = [OpenClawSession, OpenClawFileSession]
