"""Takes predictions straight to their handlers. Routing would cost as much as all the rest of one."""

import re
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from logitd.api.http.problems import answer_to
from logitd.api.routes import predict, v2
from logitd.common.errors import LogitdError

_NATIVE: dict[str, Callable[[Request], Awaitable[Response]]] = {
    "/predict": predict.predict,
    "/predict_proba": predict.predict_proba,
}
_INFER = re.compile(r"/v2/models/([^/]+)/infer")
_INFER_ROUTE = next(
    route for route in v2.router.routes if getattr(route, "path", "") == "/v2/models/{name}/infer"
)


class Shortcut:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"] if scope.get("method") == "POST" else ""
        if handler := _NATIVE.get(path):
            answer = handler(Request(scope, receive))
        elif match := _INFER.fullmatch(path):
            scope["route"] = _INFER_ROUTE
            answer = v2.infer(Request(scope, receive), match[1])
        else:
            return await self._app(scope, receive, send)
        try:
            response = await answer
        except (LogitdError, ClientDisconnect) as error:
            response = answer_to(path, error)
        return await response(scope, receive, send)
