"""Cursor"""

from typing import TYPE_CHECKING

from gateway_cli.agents import claude
from gateway_cli.install.declaration import (
    HOOK_SECONDS,
    Agent,
    Capabilities,
    Dialect,
    Setup,
    shared_skills,
)
from threadline.places import Places

if TYPE_CHECKING:
    from gateway_cli.install.program import Program

_EVENTS = {"sessionStart": "start", "preCompact": "compact", "sessionEnd": "end"}


def _setup(places: Places, program: "Program") -> Setup:
    from gateway_cli.install.editors.hooks import Hook, JsonHooks
    from gateway_cli.install.editors.servers import JsonServer

    # CURSOR_CONFIG_DIR moves the CLI's own settings and chats, not these files, which the editor
    # shares.
    home = places.home / ".cursor"
    hooks = [
        Hook(
            ("hooks", name),
            {
                "command": program.shell("hook", "cursor", event, powershell=True),
                "timeout": HOOK_SECONDS,
            },
        )
        for name, event in _EVENTS.items()
    ]
    return Setup(
        skills=home / "skills",
        other_skills=[
            places.home / ".claude/skills",
            places.home / ".codex/skills",
            shared_skills(places),
        ],
        mcp=JsonServer(home / "mcp.json", program),
        hooks=JsonHooks(home / "hooks.json", hooks, version=1),
    )


AGENT = Agent(
    "cursor",
    signs=lambda places: [
        places.home / ".cursor",
        places.desktop_apps / "Cursor",
        places.moved("CURSOR_CONFIG_DIR", ".cursor"),
    ],
    setup=_setup,
    capabilities=Capabilities("At session start", "Yes", "Yes", "Also runs Claude Code's hooks"),
    proven="",
    dialect=Dialect(
        lambda text: {"additional_context": text},
        borrows=True,
        borrower=claude.borrower,
        project_variable="CURSOR_PROJECT_DIR",
    ),
    rank=30,
)
