"""uvicorn's HTTP/1.1, corrected to ignore a client's offer of another protocol (RFC 9110, section 7.8).

Java's HttpClient and `curl --http2` offer `Upgrade: h2c` with their requests. httptools takes every such offer
as accepted, and skips the request's body. So that request is parsed again, without the offer.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class HttpProtocol(HttpToolsProtocol):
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
