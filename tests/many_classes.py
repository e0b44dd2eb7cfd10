"""Short rows of many classes: small as text, and large once each has a probability per class."""

import json

import numpy as np
import pandas as pd


def table(n_rows, n_classes=100, n_levels=0, seed=0):
    """Two features, and a target `y` that the first of them tells something about."""
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows)
    first = (4 * y / n_classes + random.normal(size=n_rows)).round(3)
    second = random.normal(size=n_rows).round(2)
    if n_levels:
        second = np.char.add("level ", (random.permutation(n_rows) % n_levels).astype(str))
    return pd.DataFrame({"a": first, "b": second, "y": np.char.add("c", y.astype(str))})


def json_request(route, n_rows, row=(1, 2), **more):
    """httpx's arguments for posting so many copies of a row to the default model, in the route's own form."""
    if route.startswith("/v2"):
        tensor = {"name": "rows", "shape": [n_rows, len(row)], "datatype": "FP64", "data": row * n_rows}
        body = {"inputs": [tensor]}
    else:
        body = {"inputs" if route.startswith("/invocations") else "features": [row] * n_rows}
    content = json.dumps(body | more, separators=(",", ":"))
    return {"url": route, "content": content, "headers": {"content-type": "application/json"}}


def file_request(route, data, media_type="text/csv", **fields):
    if route.startswith("/invocations"):
        return {"url": route, "content": data, "headers": {"content-type": media_type}}
    return {"url": route, "files": {"file": ("rows", data)}, "data": fields}


def status_and_size(server, request):
    """Of the answer, which is not kept."""
    with server.stream("POST", **request) as reply:
        return reply.status_code, sum(map(len, reply.iter_raw()))
