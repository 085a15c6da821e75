"""Tells when two shell commands are the same run, and which only look around."""

import re

_SETUP = re.compile(r"^(?:(?:cd|source|\.) [^&;\n]+(?:&&|;)\s*|timeout \S+ |time |sudo )*")
_PLUMBING = re.compile(r"\s*2>&1|\s*\|\s*(?:tail|head|less|cat|tee)\b.*|\s+(?:-q|-v+|-x|--verbose|--quiet)\b")
_QUOTED = re.compile(r"(['\"]).*?\1")
# After any of these, a command can fail, or never run, while the whole line passes.
_UNCHAINED = re.compile(r"\|\||[;\n(#`]|(?<![&>])&(?![&>])")
# These look around. When they fail, nothing is broken.
LOOKS = re.compile(
    r"(?:ls|cat|head|tail|grep|rg|find|fd|sed -n|wc|which|pwd|echo|printf|test|\[|diff|tree|stat|file|du|df|nl|awk"
    r"|jq|sleep|date|env|type"
    r"|command -v|mkdir|touch|cp|mv|rm|cd|ps|git (?:status|diff|log|show|branch|blame|grep|rev-parse|ls-files|remote"
    r"|add))(?:\s|$)"
)


def plain_command(command: str) -> str:
    """The same for two runs that differ only in how their output is shown."""
    return _PLUMBING.sub("", _SETUP.sub("", command.strip())).strip()


def proven_by(command: str) -> list[str]:
    """What passed if this did: itself, and each link of a simple chain with &&. All are plain."""
    bare = _QUOTED.sub("", command.strip())
    is_chain = bare.count("&&") == command.count("&&") and not _UNCHAINED.search(bare)
    return [plain_command(one) for one in (command, *(command.split("&&") if is_chain else ()))]
