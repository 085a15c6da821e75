"""Repeats a call once when its service had idled out or was killed."""

from collections.abc import Callable, Iterator
from typing import Any

from gateway_cli.services.channels import Channels
from threadline.rpc.channels import Unreachable, Unresponsive


class RetryingChannel:
    """A channel for a stub. It repeats no call that might then write twice."""

    def __init__(self, channels: Channels, name: str) -> None:
        self._channels = channels
        self._name = name

    def unary_unary(self, method: str, **codecs: Any) -> Callable[[Any], Any]:
        def attempt(request: Any, again: bool) -> Any:
            return self._channels.to(self._name, again).unary_unary(method, **codecs)(request)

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
            replies = self._channels.to(self._name, again).unary_stream(method, **codecs)(request)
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
