"""Who may call what. All of it is decided from the headers, before a body is read."""

from functools import lru_cache
from hmac import compare_digest

from starlette.types import Scope

from logitd.api.http.responses import HttpError
from logitd.common.settings import Settings, is_loopback

Headers = dict[bytes, bytes]

_OPEN = {"/", "/health", "/ping", "/version", "/docs", "/openapi.json", "/favicon.ico"}
_OPEN_FOLDERS = ("/docs/", "/static/", "/v2/health/")
PREDICTION_PATHS = {"/predict", "/predict_proba", "/explain", "/score", "/invocations", "/v2"}

_NO_KEY = HttpError(
    401,
    "unauthorized",
    "The key is missing or wrong. Send the header Authorization: Bearer KEY.",
    {"WWW-Authenticate": "Bearer"},
)
_PREDICTS_ONLY = HttpError(403, "forbidden", "This key can only predict. Use the one in LOGITD_API_KEY.")
_CROSS_SITE = HttpError(
    403, "cross_site", "A page of another site made this request. Call from a server instead."
)
_NOT_LOCAL = HttpError(
    403,
    "loopback_only",
    "With no key, only this machine is served, at localhost or 127.0.0.1. Set LOGITD_API_KEY to serve others.",
)


def is_open(path: str) -> bool:
    return path in _OPEN or path.startswith(_OPEN_FOLDERS)


class Access:
    def __init__(self, settings: Settings) -> None:
        self._key = settings.api_key.get_secret_value().encode() if settings.api_key else None
        self._predict_key = settings.predict_key.get_secret_value().encode() if settings.predict_key else None
        self._has_key = bool(self._key or self._predict_key)
        self._local_only = settings.auth == "on" and not self._has_key

    def refusal(self, scope: Scope, headers: Headers) -> HttpError | None:
        if (b"origin" in headers or b"sec-fetch-site" in headers) and _is_cross_site(scope, headers):
            return _CROSS_SITE
        if self._local_only:
            client = scope["client"][0] if scope["client"] else "localhost"  # none on a Unix socket
            is_local = _is_local(client, headers.get(b"host"), headers.get(b"x-forwarded-for"))
            return None if is_local else _NOT_LOCAL
        if not self._has_key or is_open(path := scope["path"]):
            return None
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        given = given.strip() if scheme.lower() == b"bearer" else b""
        if self._key and compare_digest(given, self._key):
            return None
        if self._predict_key and compare_digest(given, self._predict_key):
            return None if path in PREDICTION_PATHS or path.startswith("/v2/") else _PREDICTS_ONLY
        return _NO_KEY


def _is_cross_site(scope: Scope, headers: Headers) -> bool:
    origin, site = headers.get(b"origin"), headers.get(b"sec-fetch-site")
    if origin is None and scope["method"] == "GET" and is_open(scope["path"]):
        return False  # a link to the page or the docs
    if site:  # the browser's own verdict, which holds behind a proxy too
        return site not in (b"same-origin", b"none")
    return origin is not None and origin.partition(b"://")[2].lower() != headers.get(b"host", b"?").lower()


@lru_cache(maxsize=64)
def _is_local(client: str, host: bytes | None, forwarded_for: bytes | None) -> bool:
    """Host must be local too, since a web page can point its own domain at loopback (DNS rebinding)."""
    authority = (host or b"localhost").decode("latin-1")
    name = authority[1:].partition("]")[0] if authority.startswith("[") else authority.partition(":")[0]
    relayed = forwarded_for.decode("latin-1").split(",") if forwarded_for else []
    return all(is_loopback(address.strip()) for address in (client, name, *relayed))
