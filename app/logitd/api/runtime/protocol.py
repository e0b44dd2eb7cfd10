"""uvicorn's HTTP/1.1, with a correction and a short way for small predictions."""

import math
from asyncio import TimerHandle
from time import monotonic
from typing import Any

import httptools
from fastapi import Response
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from logitd.api.runtime.direct import Answer, DirectRoutes


class _IgnoringUpgrades(HttpToolsProtocol):
    """Ignores a client's offer of another protocol (RFC 9110, section 7.8).

    Java's HttpClient and `curl --http2` offer `Upgrade: h2c` with their requests. httptools takes every such offer
    as accepted, and skips the request's body. So that request is parsed again, without the offer.
    """

    def _should_upgrade(self) -> bool:
        """uvicorn asks this only about a request with an offer. True keeps it from starting that request."""
        return True

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                break
            except httptools.HttpParserUpgrade as offer:
                if b"upgrade" not in dict(self.headers):  # the method CONNECT, which stops the parser too
                    break
                data = self._head_without_offer() + data[offer.args[0] :]
                # After `Connection: close`, the old parser would read nothing more.
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn sets it
        self.logger.warning(message := "Invalid HTTP request received.")
        return self.send_400_response(message)

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        headers = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([first, *headers, b"", b""])


class HttpProtocol(_IgnoringUpgrades):
    """Holds back from uvicorn a request that `DirectRoutes` accepts, and answers it once its body is whole.

    If it cannot be answered after all, uvicorn is told of it as if it had just arrived.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._direct: DirectRoutes = self.app.state["direct"]
        self._answer: Answer | None = None  # of the request that is held
        self._chunks: list[bytes] = []
        self._idle_until = math.inf  # finite from an answer of ours until more data arrives
        self._idle_timer: TimerHandle | None = None

    def data_received(self, data: bytes) -> None:
        self._idle_until = math.inf
        super().data_received(data)

    def on_headers_complete(self) -> None:
        if self._may_hold():
            self._answer = self._direct.accept(self.url, self.headers, self.client)
        self._idle_until = math.inf
        if not self._answer:
            super().on_headers_complete()

    def _may_hold(self) -> bool:
        """uvicorn keeps pipelined requests in order, and lets other connections have a turn between them."""
        parser = self.parser
        is_pipelined = self._idle_until < math.inf or (self.cycle and not self.cycle.response_complete)
        must_wait = is_pipelined or self.expect_100_continue or self.flow.write_paused
        return (
            parser.get_method() == b"POST"
            and not (must_wait or parser.should_upgrade())
            and (parser.get_http_version() == "1.1" or not parser.should_keep_alive())  # uvicorn closes 1.0
        )

    def on_body(self, body: bytes) -> None:
        if self._answer:
            self._chunks.append(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if self._answer and (response := self._answer(b"".join(self._chunks))):
            self._answer, self._chunks = None, []
            self._send(response)
        else:
            self._hand_over()
            super().on_message_complete()

    def shutdown(self) -> None:
        self._hand_over()  # so that it is waited for
        super().shutdown()

    def connection_lost(self, exc: Exception | None) -> None:
        self._hand_over()  # so that it is logged
        if self._idle_timer:
            self._idle_timer.cancel()
        super().connection_lost(exc)

    def _hand_over(self) -> None:
        if self._answer:
            body, self._answer, self._chunks = b"".join(self._chunks), None, []
            super().on_headers_complete()
            super().on_body(body)

    def _send(self, response: Response) -> None:
        headers = self.server_state.default_headers + response.raw_headers
        if not (keeps_alive := self.parser.should_keep_alive()):
            headers.append((b"connection", b"close"))
        lines = b"\r\n".join(map(b": ".join, headers))
        self.transport.write(b"".join((STATUS_LINE[response.status_code], lines, b"\r\n\r\n", response.body)))
        self._idle_until = monotonic() + self.timeout_keep_alive if keeps_alive else 0
        if not (keeps_alive and self._idle_timer):
            self._close_if_idle()

    def _close_if_idle(self) -> None:
        """One timer serves many requests, since setting one for each would add a tenth to their time."""
        if (seconds := self._idle_until - monotonic()) <= 0:
            self.transport.close()
        else:
            is_busy = seconds == math.inf
            self._idle_timer = None if is_busy else self.loop.call_later(seconds, self._close_if_idle)
