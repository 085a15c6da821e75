"""Where each agent keeps its history."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from threadline.errors import usage
from threadline.text import as_utf8

# What a client sends to the worker. Only these, since the rest of an environment holds secrets.
VARIABLES = (
    *("APPDATA", "LOCALAPPDATA", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "FLATPAK_XDG_DATA_HOME"),
    *(
        "AIDER_CHAT_HISTORY_FILE",
        "AMP_DATA_DIR",
        "CLAUDE_CONFIG_DIR",
        "CLINE_DATA_DIR",
        "CLINE_DIR",
    ),
    *(
        "CLINE_SESSION_DATA_DIR",
        "CODEX_HOME",
        "CONTINUE_GLOBAL_DIR",
        "COPILOT_HOME",
        "CURSOR_CONFIG_DIR",
        "DSH_HOME",
    ),
    *(
        "GEMINI_CLI_HOME",
        "GOOSE_PATH_ROOT",
        "GROK_HOME",
        "HERMES_HOME",
        "KIMI_CODE_HOME",
        "KIMI_SHARE_DIR",
    ),
    *(
        "KIRO_HOME",
        "OPENCLAW_STATE_DIR",
        "OPENCODE_DB",
        "PI_CODING_AGENT_DIR",
        "PI_CODING_AGENT_SESSION_DIR",
    ),
    *("QWEN_HOME", "QWEN_RUNTIME_DIR", "ZCODE_SESSION_DB", "ZCODE_SESSION_DB_PATH"),
)
SESSION_VARIABLES = {
    "codex": "CODEX_THREAD_ID",
    "grok": "GROK_SESSION_ID",
    "claude": "CLAUDE_CODE_SESSION_ID",
}
AIDER_HISTORY = ".aider.chat.history.md"
# Stands for a provider where remembered imports are listed or scanned.
IMPORTS = "import"
_PLUGIN_GROUP = "threadline.providers"
PLATFORMS = ("linux", "darwin", "win32")
_VS_CODE = ("Code", "Code - Insiders", "VSCodium")
_VS_CODE_FORKS = (*_VS_CODE, "Cursor", "Windsurf")


def client_environment() -> dict[str, str]:
    """This process's home and agent-home variables, made absolute."""
    environment = {"HOME": str(Path.home())}
    for name in VARIABLES:
        if value := os.environ.get(name):
            path = Path(os.path.expanduser(value))  # noqa: PTH111 (pathlib raises on an unknown user)
            # OpenCode reads a relative one against its data folder.
            environment[name] = str(path if name == "OPENCODE_DB" else path.absolute())
    if "AIDER_CHAT_HISTORY_FILE" not in environment and (history := _aider_history_here()):
        environment["AIDER_CHAT_HISTORY_FILE"] = history
    return environment


def asking_sessions() -> list[str]:
    """The agent sessions that this process runs inside, as the agents tell their shell commands."""
    return [value for name in SESSION_VARIABLES.values() if (value := os.environ.get(name))]


def _aider_history_here() -> str | None:
    """aider keeps its history in the repository, so running a command there is what
    makes it known.
    """
    try:
        for folder in (Path.cwd(), *Path.cwd().parents):
            if folder == Path.home():
                break
            if (folder / AIDER_HISTORY).is_file() and not (folder / AIDER_HISTORY).is_symlink():
                return str(folder / AIDER_HISTORY)
            if (folder / ".git").exists():
                break
    except OSError:
        pass
    return None


class Places:
    """The standard folders of one client's environment."""

    def __init__(self, environment: Mapping[str, str], platform: str = sys.platform) -> None:
        self._environment = environment
        self.platform = platform
        self.home = Path(environment["HOME"])

    def variable(self, name: str) -> Path | None:
        return Path(value) if (value := self._environment.get(name)) else None

    def moved(self, name: str, default: str) -> Path:
        """The folder that a variable names, or else this one in the home."""
        return self.variable(name) or self.home / default

    @property
    def xdg_config(self) -> Path:
        return self.moved("XDG_CONFIG_HOME", ".config")

    @property
    def xdg_data(self) -> Path:
        return self.moved("XDG_DATA_HOME", ".local/share")

    @property
    def desktop_apps(self) -> Path:
        """Where Electron apps keep their data."""
        if self.platform == "darwin":
            return self.home / "Library/Application Support"
        return (
            self.moved("APPDATA", "AppData/Roaming")
            if self.platform == "win32"
            else self.xdg_config
        )

    @property
    def native_apps(self) -> Path:
        """Where other programs that follow the system's custom keep theirs."""
        if self.platform == "darwin":
            return self.desktop_apps
        return (
            self.moved("LOCALAPPDATA", "AppData/Local")
            if self.platform == "win32"
            else self.xdg_data
        )

    def editors(self, names: Iterable[str]) -> list[Path]:
        """The `User` folders of VS Code and its kin, and of its remote server."""
        return [
            *(self.desktop_apps / name / "User" for name in names),
            self.home / ".vscode-server/data/User",
        ]

    def named_in(self, file: Path, key: str = "") -> list[Path]:
        """The path that an agent's own settings give for a key, or that a file holds alone.

        The files may have comments, so the key is looked for and the rest is not parsed.
        """
        try:
            text = as_utf8(file.read_bytes()).decode("utf-8-sig") if file.is_file() else ""
            if key:
                found = re.search(
                    rf'^(?!\s*//).*?"{re.escape(key)}"\s*:\s*("(?:[^"\\]|\\.)*")',
                    text,
                    re.MULTILINE,
                )
                text = found[1] if found else ""
            text = json.loads(text) if text.lstrip().startswith('"') else text.strip()
        except (OSError, ValueError):
            return []
        if not text or "\0" in text:
            return []
        return [self.home / text[2:] if text[:2] in ("~/", "~\\") else file.parent / text]


def here() -> Places:
    """This process's own."""
    return Places(client_environment())


def _present(*paths: Path | None) -> list[Path]:
    return [path for path in paths if path]


def claude_desktop(places: Places) -> list[Path]:
    packaged = places.native_apps / "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"
    return [places.desktop_apps / "Claude", *[packaged] * (places.platform == "win32")]


def _claude(places: Places) -> list[Path]:
    homes = _present(places.variable("CLAUDE_CONFIG_DIR")) or [
        places.home / ".claude",
        places.xdg_config / "claude",
    ]
    return [*homes, *(app / "local-agent-mode-sessions" for app in claude_desktop(places))]


def _cline(places: Places) -> list[Path]:
    data = places.variable("CLINE_DATA_DIR") or places.moved("CLINE_DIR", ".cline") / "data"
    extensions = [
        user / "globalStorage/saoudrizwan.claude-dev" for user in places.editors(_VS_CODE_FORKS)
    ]
    return [data, *_present(places.variable("CLINE_SESSION_DATA_DIR")), *extensions]


def _cursor(places: Places) -> list[Path]:
    homes = [
        places.home / ".cursor",
        places.variable("CURSOR_CONFIG_DIR") or places.xdg_config / "cursor",
    ]
    return [places.desktop_apps / "Cursor/User", *homes]


def _gemini(places: Places) -> list[Path]:
    sandboxed = [places.home / ".cache/.gemini"] * (places.platform == "darwin")
    return [places.moved("GEMINI_CLI_HOME", "") / ".gemini", *sandboxed]


def _goose(places: Places) -> list[Path]:
    if root := places.variable("GOOSE_PATH_ROOT"):
        return [root / "data"]
    if places.platform == "win32":
        return [places.desktop_apps / "Block/goose/data"]
    others = ["Block/goose", *["Block.block.goose", "goose"] * (places.platform == "darwin")]
    return [places.xdg_data / "goose", *(places.native_apps / name for name in others)]


def _hermes(places: Places) -> list[Path]:
    return [
        places.moved("HERMES_HOME", ".hermes"),
        *[places.native_apps / "hermes"] * (places.platform == "win32"),
    ]


def _kiro(places: Places) -> list[Path]:
    users = (places.desktop_apps / "Kiro/User", places.home / ".kiro-server/data/User")
    ide = [user / "globalStorage/kiro.kiroagent" for user in users]
    return [places.moved("KIRO_HOME", ".kiro"), places.native_apps / "kiro-cli", *ide]


def _lmstudio(places: Places) -> list[Path]:
    pointed = places.named_in(places.home / ".lmstudio-home-pointer")
    return [*pointed, places.home / ".lmstudio", places.home / ".cache/lm-studio"]


def _openclaw(places: Places) -> list[Path]:
    earlier = [places.home / name for name in (".clawdbot", ".moltbot", ".kimi_openclaw")]
    return [places.moved("OPENCLAW_STATE_DIR", ".openclaw"), *earlier]


def _opencode(places: Places) -> list[Path]:
    data, database = places.xdg_data / "opencode", places.variable("OPENCODE_DB")
    return [data, *_present(database and data / database)]


def _pi(places: Places) -> list[Path]:
    return _present(
        places.moved("PI_CODING_AGENT_DIR", ".pi/agent"),
        places.variable("PI_CODING_AGENT_SESSION_DIR"),
    )


def _qwen(places: Places) -> list[Path]:
    home = places.moved("QWEN_HOME", ".qwen")
    moved = _present(places.variable("QWEN_RUNTIME_DIR")) or places.named_in(
        home / "settings.json", "runtimeOutputDir"
    )
    return [home, *moved]


def _roo(places: Places) -> list[Path]:
    users = places.editors(_VS_CODE_FORKS)
    moved = [
        root
        for user in users
        for root in places.named_in(user / "settings.json", "roo-cline.customStoragePath")
    ]
    extensions = [user / "globalStorage/rooveterinaryinc.roo-cline" for user in users]
    return [places.home / ".vscode-mock/global-storage", *extensions, *moved]


def _zcode(places: Places) -> list[Path]:
    home = places.home / ".zcode"
    named = _present(
        places.variable("ZCODE_SESSION_DB_PATH") or places.variable("ZCODE_SESSION_DB")
    )
    return [home, *(named or places.named_in(home / "cli/config.json", "sessionDbPath"))]


def _zed(places: Places) -> list[Path]:
    if places.platform in ("darwin", "win32"):
        return [places.native_apps / "Zed"]
    return [
        places.xdg_data / "zed",
        places.moved("FLATPAK_XDG_DATA_HOME", ".var/app/dev.zed.Zed/data") / "zed",
    ]


ROOTS: dict[str, Callable[[Places], list[Path]]] = {
    "claude": _claude,
    "codex": lambda places: [places.moved("CODEX_HOME", ".codex")],
    "aider": lambda places: _present(places.home, places.variable("AIDER_CHAT_HISTORY_FILE")),
    "amp": lambda places: _present(places.xdg_data / "amp", places.variable("AMP_DATA_DIR")),
    "antigravity": lambda places: [
        places.home / f".gemini/antigravity{kind}" for kind in ("", "-ide", "-cli")
    ],
    "cline": _cline,
    "continue": lambda places: [places.moved("CONTINUE_GLOBAL_DIR", ".continue")],
    "copilot": lambda places: [places.moved("COPILOT_HOME", ".copilot"), *places.editors(_VS_CODE)],
    "cursor": _cursor,
    "dsh": lambda places: [places.moved("DSH_HOME", ".dsh")],
    "gemini": _gemini,
    "goose": _goose,
    "grok": lambda places: [places.moved("GROK_HOME", ".grok")],
    "hermes": _hermes,
    "kimi": lambda places: [
        places.moved("KIMI_CODE_HOME", ".kimi-code"),
        places.moved("KIMI_SHARE_DIR", ".kimi"),
    ],
    "kiro": _kiro,
    "lmstudio": _lmstudio,
    "openclaw": _openclaw,
    "opencode": _opencode,
    "pi": _pi,
    "qwen": _qwen,
    "roo": _roo,
    "zcode": _zcode,
    "zed": _zed,
}
IMPORT_ONLY = ("chatgpt-export", "claude-export", "continuum-snapshot", "opensession")
BUILT_IN = (*ROOTS, *IMPORT_ONLY)


def plugins() -> dict[str, str]:
    """The providers that other packages add, each with its `module:Class`. Finding them is slow."""
    from importlib.metadata import entry_points

    named = {point.name: point.value for point in entry_points(group=_PLUGIN_GROUP)}
    return {
        name: named[name]
        for name in sorted(named)
        if name not in BUILT_IN and re.fullmatch(r"[a-z0-9_-]+", name)
    }


def check_providers(names: Iterable[str], others: Sequence[str] = ()) -> None:
    """`others` are also accepted: an archive keeps the sessions of a plugin that was removed."""
    for name in names:
        if name not in BUILT_IN and name not in others and name not in plugins():
            choices = ", ".join(sorted({*BUILT_IN, *others, *plugins()}))
            raise usage(f"There is no provider named {name!r}.", f"Choose from: {choices}.")
