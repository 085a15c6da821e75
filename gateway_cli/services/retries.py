"""Repeats a call once when its service had idled out or was killed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gateway_cli.services.channels import Channels
from threadline.rpc.channels import Unreachable, Unresponsive, as_asking


class RetryingChannel:
    """A channel for a stub. It repeats no call that might then write twice."""

    def __init__(self, channels: Channels, name: str, asking: Sequence[str]) -> None:
        self._channels = channels
        self._name = name
        self._metadata = as_asking(asking)

    def unary_unary(self, method: str, **codecs: Any) -> Callable[[Any], Any]:
        def attempt(request: Any, again: bool) -> Any:
            send = self._channels.to(self._name, again).unary_unary(method, **codecs)
            return send(request, metadata=self._metadata)

        def call(request: Any) -> Any:
            try:
                return attempt(request, again=False)
            except Unresponsive:
                raise
            except Unreachable as gone:
                from threadline.rpc.access import only_reads

                if gone.began and not only_reads(method, request):
                    gone.fix = "It may have been done. Look before you run the command again."
                    raise
            return attempt(request, again=True)

        return call

    def unary_stream(self, method: str, **codecs: Any) -> Callable[[Any], Iterator[Any]]:
        def attempt(request: Any, again: bool) -> tuple[Any, Iterator[Any]]:
            send = self._channels.to(self._name, again).unary_stream(method, **codecs)
            replies = send(request, metadata=self._metadata)
            return next(replies, None), replies

        def call(request: Any) -> Iterator[Any]:
            try:
                first, rest = attempt(request, again=False)
            except Unresponsive:
                raise
            except Unreachable:
                first, rest = attempt(request, again=True)
            if first is not None:
                yield first
                yield from rest

        return call
