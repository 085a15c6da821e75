"""Turns untrusted text into HTML that can run nothing and load nothing."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name

from gateway_cli.viewer import emphasis

# Some lexers, and Markdown itself, can take very long over a large odd text.
_LONGEST_HIGHLIGHTED, _LONGEST_RENDERED = 8000, 60_000
_FORMATTER = HtmlFormatter(nowrap=True, classprefix="t-")
# The services word their advice for the command line. A page has fields, or no such choice.
_WITHOUT_FLAGS = {
    r" Raise --limit(?:, or narrow the filters)?\.": "",
    r"^--(\w+)": r"`\1`",
    r"--(since|until)\b": r"`\1`",
    r"a larger --budget": "a larger budget",
    r"Repeat the request without --cursor": "Go back to the first page",
    r"Give the project's folder with --cwd": "Give the project's new place under Folder",
    r"`port --cwd DIR` moves it to the project's": "Give the project's new place under Folder",
    r"--copy-instructions copies": "`threadline port --copy-instructions` copies",
}
_SIGNS = {"+": "added", "-": "removed", "@": "hunk"}


def markdown(text: str, is_quoting: bool = False) -> Markup:
    if len(text) > _LONGEST_RENDERED:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_parser(is_quoting).render(text))


def quoting(text: str) -> Markup:
    """A document of ours that quotes people. Only its layout and its code spans are Markdown."""
    return markdown(text, is_quoting=True)


def brain_page(text: str) -> Markup:
    """brain.md, without the escapes that make it safe in other programs' previews."""
    return quoting(text.replace("&lt;", "<").replace("!\\[", "!["))


def code(text: str, language: str) -> Markup:
    lexer = _lexer(language.lower()[:30]) if len(text) <= _LONGEST_HIGHLIGHTED else None
    return Markup(highlight(text, lexer, _FORMATTER).removesuffix("\n")) if lexer else escape(text)


def advice(text: str) -> Markup:
    """A notice or an error, whose commands stand between backticks."""
    for flagged, plain in _WITHOUT_FLAGS.items():
        text = re.sub(flagged, plain, text)
    return code_spans(text)


def code_spans(text: str) -> Markup:
    """Plain text, in which only backticks are markup."""
    parts = re.split(r"`([^`]+)`", text)
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def diff(text: str) -> Markup:
    return Markup("").join(
        Markup('<span class="{}">{}\n</span>').format(_SIGNS.get(line[:1], "same"), line)
        for line in text.split("\n")
    )


def highlighted(snippet: str, spans: Sequence[dict[str, int]]) -> Markup:
    html, at = Markup(""), 0
    for span in spans:
        html += Markup("{}<mark>{}</mark>").format(
            snippet[at : span["start"]], snippet[span["start"] : span["end"]]
        )
        at = span["end"]
    return html + snippet[at:]


@cache
def _known_languages() -> frozenset[str]:
    return frozenset(
        alias for _, aliases, _, _ in get_all_lexers(plugins=False) for alias in aliases
    )


def _lexer(language: str) -> Lexer | None:
    """Asked for an unknown name, Pygments would search every installed package."""
    return get_lexer_by_name(language, stripnl=False) if language in _known_languages() else None


@cache
def _parser(is_quoting: bool) -> MarkdownIt:
    options = {
        "html": False,
        "breaks": True,
        # Markup would escape the tags that the parser puts around it.
        "highlight": lambda text, language, _: str(code(text, language)),
    }
    parser = (
        MarkdownIt("commonmark", options)
        .enable(["table", "strikethrough"])
        .disable(["image", "reference"])
    )
    parser.inline.ruler.at("emphasis", emphasis.at_edges_only)
    if is_quoting:
        parser.disable(["emphasis", "strikethrough", "escape", "entity", "link", "autolink"])
    parser.validateLink = lambda url: re.match(r"https?://", url, re.IGNORECASE) is not None  # type: ignore[method-assign]

    def opening(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
        token = tokens[at]
        if token.type == "link_open":
            token.attrs |= {
                "rel": "noreferrer noopener nofollow",
                "target": "_blank",
                "title": token.attrs["href"],
            }
        token.attrs.pop("style", None)  # The content security policy allows none.
        if token.type == "table_open":  # A wide one scrolls, which a keyboard must be able to do.
            token.attrs["tabindex"] = "0"
        if token.type.startswith("heading"):  # A message's headings must not pass for the page's.
            return '<p class="heading">' if token.nesting > 0 else "</p>"
        return str(renderer.renderToken(tokens, at, options, env))

    for kind in ("link_open", "table_open", "th_open", "td_open", "heading_open", "heading_close"):
        parser.add_render_rule(kind, opening)
    return parser
