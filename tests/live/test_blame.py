"""Two real agents, a person and a bot each commit to one file."""

import json
from contextlib import closing

from live.desk import Desk
from live.story import CLAUDE, CODEX
from live.wire import Reply

COMMIT = "git -c user.name=Dev -c user.email=dev@example.com commit -a"


def test_blame_names_the_agents_sessions_and_none_for_the_others(tmp_path):
    with closing(Desk(tmp_path, [CLAUDE, CODEX])) as desk:
        file = desk.repository / "cart.py"
        desk.commit({"cart.py": "CURRENCY = 'EUR'\n"})
        change = {
            "old_string": "'EUR'\n",
            "new_string": "'EUR'\ndef total(cart): return sum(cart)\n",
        }
        reading, editing = (
            Reply(tool=tool, arguments={"file_path": str(file), **more})
            for tool, more in (("Read", {}), ("Edit", change))
        )
        quiet = CLAUDE.shell(f"{COMMIT} -qm 'Add the total'")
        desk.ask(
            CLAUDE,
            "Add a total.",
            reading,
            editing,
            quiet,
            options=["--permission-mode", "acceptEdits"],
        )
        desk.commit({"cart.py": file.read_text() + "FREE_SHIPPING_FROM = 50\n"})
        hunk = "@@\n FREE_SHIPPING_FROM = 50\n+def tax(cart): return 0.2"
        patch = f"*** Begin Patch\n*** Update File: cart.py\n{hunk}\n*** End Patch"
        patching = Reply(
            tool="exec", arguments=f"text(await tools.apply_patch({json.dumps(patch)}));"
        )
        desk.ask(
            CODEX,
            "Add the tax.",
            patching,
            CODEX.shell(f"{COMMIT} -m 'Add the tax' && git log --oneline"),
        )
        desk.commit(
            {"cart.py": file.read_text() + "RATES_VERSION = '2026-12'\n"}, author="bump[bot]"
        )
        claude, codex = desk.only_session(CLAUDE), desk.only_session(CODEX)
        ranges = desk.json("blame", "cart.py")["ranges"]
        assert [(one["session_id"], one["match"], one["prompt"]) for one in ranges] == [
            (None, "none", ""),
            (claude, "exact", "Add a total."),
            (None, "none", ""),
            (codex, "exact", "Add the tax."),
            (None, "none", ""),
        ]
        assert {one["session_id"] for one in desk.json("touched", "cart.py")["touches"]} == {
            claude,
            codex,
        }
        assert "+def tax" in desk.json("diff", codex)["files"][0]["diff"]
        assert "+def total" in desk.json("diff", claude)["files"][0]["diff"]
