"""Splits a shell line into its simple commands, with tree-sitter's grammar of bash."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# Recovering from syntax errors takes quadratic time: at this length, under a second.
_LONGEST = 8000
_DEEPEST = 100
# The grammar's scanner keeps the delimiters of open here-documents in a buffer of 1,024 bytes.
_DELIMITER_ROOM = 900
_DELIMITER_LINE = re.compile(r"(?=<<-?\s*+((?:\\.|[^\n]){0,900}+))", re.DOTALL)
_SEQUENCES = ("program", "subshell", "compound_statement", "do_group")
_BRANCHES = (
    "if_statement",
    "elif_clause",
    "else_clause",
    "case_statement",
    "case_item",
    "negated_command",
)
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments", "declaration_command")
_STATEMENTS = (
    *_SEQUENCES,
    *_BRANCHES,
    *_LOOPS,
    *_ASSIGNMENTS,
    "command",
    "test_command",
    "list",
    "pipeline",
)
_NO_FILE = re.compile(r"\d+|-|/dev/\w+|\$null")


@dataclass(slots=True)
class Command:
    words: list[str]
    """Without quotes, leading assignments and redirections."""
    script: str = ""
    """Its here-document."""
    writes: bool = False
    """Its output is redirected to a file."""
    reads_pipe: bool = False
    feeds_pipe: bool = False
    is_passed_over: bool = False
    """The line goes on whatever its status: it stands before `;` or `||`, in a condition, or in the
    background.
    """
    variables: list[str] = field(default_factory=list, compare=False)
    """Its leading assignments."""
    text: str = field(default="", compare=False)
    """As it was written, up to its first redirection. Empty if it could not be parsed."""

    @property
    def is_hidden(self) -> bool:
        """Whether it can fail while the line exits with 0."""
        return self.feeds_pipe or self.is_passed_over


@dataclass(slots=True)
class _Walk:
    line: str
    commands: list[Command] = field(default_factory=list)

    def visit(self, node: "Node", depth: int = 0) -> list[Command]:
        """Add the commands within a node, and return them."""
        if depth > _DEEPEST:
            raise RecursionError
        start = len(self.commands)
        if node.type == "command":
            self._command(node, depth)
        elif node.type == "test_command":
            self.commands.append(Command(["test", self._text(node)]))
        elif node.type == "redirected_statement":
            self._redirected(node, depth)
        elif node.type in _ASSIGNMENTS:
            self._substitutions(node, depth)
        elif node.type != "function_definition":
            self._parts(node, depth, [])
        return self.commands[start:]

    def _parts(self, node: "Node", depth: int, earlier: list[Command]) -> None:
        """Visits a node's children, and notes how operators join them.

        `earlier` are the commands to the left of the node's first operator.
        """
        start, is_piped = len(self.commands), False
        for child in node.children:
            if child.type in ("|", "|&"):
                is_piped = True
                # The grammar takes all of `a && b 2>&1` for the left of a pipe, where bash takes
                # only `b`.
                for command in earlier[-1:]:
                    command.feeds_pipe = True
            elif child.type in ("||", "&"):
                _pass_over(earlier)
            elif child.type in (*_STATEMENTS, "redirected_statement", "ERROR"):
                if node.type in _SEQUENCES:
                    _pass_over(earlier)
                goes_on = child.type == "pipeline" and not child.children[0].is_named
                if goes_on:
                    self._parts(child, depth + 1, earlier)
                    continue
                earlier = self.visit(child, depth + 1)
                if is_piped and earlier:
                    earlier[0].reads_pipe = True
        if node.type in (*_BRANCHES, *_LOOPS, "ERROR"):
            _pass_over(self.commands[start:])

    def _command(self, node: "Node", depth: int) -> None:
        self._substitutions(node, depth)
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        if words := [_unquoted(self._text(part)) for part in parts]:
            variables = [self._text(one) for one in node.children if one.type in _ASSIGNMENTS]
            self.commands.append(Command(words, variables=variables, text=self._text(node)))

    def _substitutions(self, node: "Node", depth: int) -> None:
        if "$(" not in self._text(node):
            return
        waiting = node.named_children[::-1]
        while waiting:
            child = waiting.pop()
            if child.type == "command_substitution":
                _pass_over(self.visit(child, depth + 1))
            else:
                waiting += child.named_children[::-1]

    def _redirected(self, node: "Node", depth: int) -> None:
        body = node.child_by_field_name("body")
        commands = self.visit(body, depth + 1) if body else []
        if not commands:
            return
        for redirect in node.children_by_field_name("redirect"):
            for part in (redirect, *redirect.named_children):
                if part.type == "heredoc_body":
                    commands[-1].script = self._text(part)
                elif part.type == "file_redirect":
                    commands[-1].writes |= self._is_to_file(part)
                    # The grammar takes the arguments after a redirection for more of its
                    # destinations.
                    later = part.children_by_field_name("destination")[1:]
                    commands[-1].words += [_unquoted(self._text(word)) for word in later]
            if redirect.type == "heredoc_redirect":
                # The rest of its line is parsed as part of it.
                self._parts(redirect, depth + 1, commands)

    def _is_to_file(self, redirect: "Node") -> bool:
        target = redirect.child_by_field_name("destination")
        return (
            target is not None
            and ">" in self._text(redirect)
            and not _NO_FILE.fullmatch(self._text(target))
        )

    def _text(self, node: "Node") -> str:
        return self.line[node.start_byte : node.end_byte]


def split(line: str) -> list[Command]:
    """The simple commands of a shell line.

    In the order in which they run. A line that cannot be parsed is one command, whose status may be
    hidden.
    """
    whole = [Command([line.strip()], feeds_pipe=True)]
    if (
        len(line) > _LONGEST
        or sum(len(rest) + 8 for rest in _DELIMITER_LINE.findall(line)) > _DELIMITER_ROOM
    ):
        return whole
    from tree_sitter import Parser

    # The scanner crashes on high code points.
    # With a byte for each character, offsets also fit the text.
    root = Parser(_bash()).parse(line.encode("ascii", "replace")).root_node
    walk = _Walk(line)
    try:
        walk.visit(root)
    except RecursionError:
        return whole
    return walk.commands or whole


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _pass_over(commands: list[Command]) -> None:
    for command in commands:
        command.is_passed_over = True


def _unquoted(word: str) -> str:
    if len(word) > 1 and word[0] == word[-1] and word[0] in "'\"":
        return word[1:-1]
    return word
