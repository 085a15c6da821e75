"""Makes a tool of a typed function: its schema, and the checks of its arguments.

The SDK can derive schemas too, but adds titles, defaults and null branches that would double
what every agent has to read.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from gateway_cli.mcp.drafts import Draft
from gateway_cli.operations.choices import LARGEST_NUMBER
from gateway_cli.replies.plain_json import Json, Reply
from threadline.errors import ThreadlineError, usage
from threadline.text import one_line, well_formed

Function = Callable[..., Reply | Draft]
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


class About(NamedTuple):
    """What `Annotated` adds to an argument's type."""

    description: str = ""
    least: int = 0
    most: int = LARGEST_NUMBER
    is_work_tree: bool = False
    """The function gets a folder, also when it was given a repository's name."""


class Argument(NamedTuple):
    name: str
    parameter: str
    """The function's name for it, which ends in an underscore where Python has taken the word."""
    kind: type
    choices: tuple[str, ...]
    repeats: bool
    required: bool
    about: About

    @classmethod
    def of(cls, parameter: inspect.Parameter) -> "Argument":
        kind = parameter.annotation
        about = About()
        if get_origin(kind) is Annotated:
            kind, about = get_args(kind)
        if get_origin(kind) in (Union, UnionType):
            [kind] = [one for one in get_args(kind) if one is not NoneType]
        repeats = get_origin(kind) is list
        if repeats:
            [kind] = get_args(kind)
        choices = get_args(kind) if get_origin(kind) is Literal else ()
        return cls(
            name=parameter.name.removesuffix("_"),
            parameter=parameter.name,
            kind=str if choices else kind,
            choices=choices,
            repeats=repeats,
            required=parameter.default is parameter.empty,
            about=about,
        )

    @property
    def schema(self) -> Json:
        schema: Json = {"type": _JSON_TYPES[self.kind]}
        if self.choices:
            schema["enum"] = list(self.choices)
        if self.repeats:
            schema = {"type": "array", "items": schema}
        if self.about.description:
            schema["description"] = self.about.description
        return schema

    def read(self, given: object) -> Any:
        """Check a value. Models often mix up numbers and text, or send one item for a list."""
        if not self.repeats:
            return self._read_one(given)
        if not isinstance(given, list):
            given = [given]
        items = [self._read_one(one) for one in given]
        if self.choices:
            return [self._choice(word) for item in items for word in item.split(",")]
        return items

    def _read_one(self, given: Any) -> Any:
        if type(given) not in ((bool,) if self.kind is bool else (str, int)):
            raise self._refusal(f"must be of type {_JSON_TYPES[self.kind]}")
        if self.kind is bool:
            return given
        if self.kind is int:
            return self._number(given)
        if self.choices and not self.repeats:
            return self._choice(str(given))
        return well_formed(str(given))

    def _number(self, given: str | int) -> int:
        try:
            number = int(given)
        except ValueError:
            raise self._refusal("must be of type integer") from None
        if not self.about.least <= number <= self.about.most:
            raise self._refusal(f"must be from {self.about.least} to {self.about.most:,}")
        return number

    def _choice(self, given: str) -> str:
        word = given.strip().lower().replace("-", "_")
        if word not in self.choices:
            raise usage(
                f"`{self.name}` has no value {given!r}.", f"Choose from: {', '.join(self.choices)}."
            )
        return word

    def _refusal(self, rule: str) -> ThreadlineError:
        return usage(f"`{self.name}` {rule}.", "Correct the argument.")


@dataclass
class Tool:
    """A function of a connection and the tool's arguments. Its docstring describes the tool."""

    name: str
    function: Function
    command_line: str
    """The command that gives the same reply."""
    writes: bool = False

    @cached_property
    def arguments(self) -> dict[str, Argument]:
        _connection, *parameters = inspect.signature(self.function).parameters.values()
        return {argument.name: argument for argument in map(Argument.of, parameters)}

    @property
    def definition(self) -> Json:
        properties = {name: one.schema for name, one in self.arguments.items()}
        required = [name for name, one in self.arguments.items() if one.required]
        description = one_line(self.function.__doc__ or "")
        return _definition(self, description, properties, required)

    def read(self, given: Json) -> Json:
        """Check a call's arguments, and return them as the function's keywords."""
        if unknown := sorted(given.keys() - self.arguments.keys()):
            raise usage(
                f"{self.name} has no argument `{unknown[0]}`.",
                f"Choose from: {', '.join(self.arguments)}.",
            )
        keywords = {}
        for name, argument in self.arguments.items():
            if name in given:
                keywords[argument.parameter] = argument.read(given[name])
            elif argument.required:
                raise usage(f"{self.name} needs the argument `{name}`.", "Add it.")
        return keywords


@dataclass
class Toolset:
    """Several functions as one tool, which costs far less context. `action` chooses among them."""

    name: str
    group: str
    """The group of commands that give the same replies."""
    description: str
    """It stands in for the descriptions of the arguments."""
    writes: bool = False
    actions: dict[str, Tool] = field(default_factory=dict)

    def action(self, name: str) -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self.actions[name] = Tool(
                f"{self.name} {name}", function, f"{self.group} {name}", self.writes
            )
            return function

        return add

    def chosen(self, action: object) -> Tool:
        if not (isinstance(action, str) and action in self.actions):
            raise usage(
                f"{self.name} needs a known `action`.", f"Choose from: {', '.join(self.actions)}."
            )
        return self.actions[action]

    @property
    def command_line(self) -> str:
        return f"{self.group} {'|'.join(self.actions)}"

    @property
    def arguments(self) -> dict[str, Json]:
        schemas: dict[str, Json] = {"action": {"type": "string", "enum": list(self.actions)}}
        for tool in self.actions.values():
            schemas |= {name: one.schema for name, one in tool.arguments.items()}
        return schemas

    @property
    def definition(self) -> Json:
        return _definition(self, self.description, self.arguments, ["action"])


def _definition(
    tool: Tool | Toolset, description: str, properties: dict[str, Any], required: list[str]
) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": required}
    return {
        "name": tool.name,
        "description": description,
        "inputSchema": {key: value for key, value in schema.items() if value},
        # A client takes a tool that does not say so to be destructive.
        "annotations": {"destructiveHint": False} if tool.writes else {"readOnlyHint": True},
    }
