"""The fastest service that one would write by hand, and an empty application, which is uvicorn's limit.

`app` is FastAPI, orjson and NumPy. It checks nothing, counts nothing and logs nothing.
"""

from typing import Any

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response

app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
theta = np.load("theta.npy")
intercept, slopes = theta[0], theta[1:]
NAMES = [f"x{column}" for column in range(len(slopes))]


@app.post("/predict_proba")
async def predict_proba(request: Request) -> Response:
    rows = orjson.loads(await request.body())["features"]
    if isinstance(rows, dict):
        rows = [[rows[name] for name in NAMES]]
    positive = 1 / (1 + np.exp(-(np.array(rows) @ slopes + intercept)))
    answer = {"probabilities": np.column_stack([1 - positive, positive])}
    return Response(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


async def empty(scope: Any, receive: Any, send: Any) -> None:
    """Takes the body, and answers with a constant."""
    if scope["type"] == "http":
        while (await receive()).get("more_body"):
            pass
        headers = [(b"content-length", b"2"), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": b"{}"})
