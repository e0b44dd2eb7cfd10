"""Serving under a path prefix, whether or not the proxy strips it.

`Gate` removes the prefix before anything looks at the path, so access checks, error shapes and routes all see
the same one. ASGI's own `root_path` stays empty: Starlette would remove the prefix a second time, after the
access check.
"""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit, urlunsplit


class RootPath:
    def __init__(self, prefix: str, routes: Iterable[str]) -> None:
        """`routes` are templates, such as /models/{ref}."""
        self.prefix = prefix
        self._is_route = re.compile("|".join(re.sub(r"{\w+}", "[^/]+", route) for route in routes)).fullmatch

    def removed_from(self, path: str) -> str:
        if not f"{path}/".startswith(f"{self.prefix}/"):
            return path
        rest = path.removeprefix(self.prefix)
        # Under the prefix /models, the path /models/churn comes from a proxy that has stripped it already.
        if not self._is_route(rest) and self._is_route(path):
            return path
        return rest or "/"

    def added_to(self, location: bytes) -> bytes:
        """With no scheme or host. Behind a proxy, only the client knows those."""
        url = urlsplit(location)
        return urlunsplit((b"", b"", self.prefix.encode() + url.path, url.query, url.fragment))
