"""A pack: its text, or where it was written as a session."""

from gateway_cli.operations.packs import Pack
from gateway_cli.terminal.output import say


def print_pack(pack: Pack) -> None:
    if pack.written:
        from gateway_cli.terminal.handoffs import print_port

        print_port(pack.written, as_json=False)
    elif pack.packed.relevant:
        say(pack.packed.text)
