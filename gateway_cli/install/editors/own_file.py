"""A file that is wholly ours."""

from pathlib import Path

from gateway_cli.install.editors.entry import Entry, Unexpected

MARK = "Written by threadline"


class OwnFile(Entry):
    """A file that is wholly ours.

    The content carries MARK. A file without it is the person's, whatever its name.
    """

    def __init__(self, path: Path, template: str) -> None:
        self.path, self._template = path, template

    def content(self) -> str:
        return (Path(__file__).parent.parent / "templates" / self._template).read_text("utf-8")

    def state(self, text: str) -> str:
        if MARK not in text:
            return "absent"
        return "installed" if text == self.content() else "outdated"

    def added(self, text: str) -> str:
        if text and MARK not in text:
            raise Unexpected("was not written by threadline")
        return self.content()

    def removed(self, text: str, original: str) -> str:
        return "" if MARK in text else text
