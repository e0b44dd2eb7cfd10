"""The app, in process."""

import asyncio
import gc
import json
from functools import partial

import httpx
import pandas as pd
import pytest
from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi_offline import FastAPIOffline
from harness import CHURN, CUSTOMER
from trained import trained

from logitd.api import app as factory
from logitd.api.protocols import mlflow, v2
from logitd.api.routes import predict
from logitd.common.errors import Conflict
from logitd.common.settings import Settings
from logitd.store.store import Store

TENSOR = {"name": "x", "shape": [1, 4], "datatype": "BYTES", "data": list(CUSTOMER.values())}
REQUESTS = {
    "/predict": {"features": CUSTOMER},
    "/predict_proba": {"features": CUSTOMER},
    "/explain": {"features": CUSTOMER},
    "/v2/models/default/infer": {"id": "a", "inputs": [TENSOR]},
    "/v2/models/default/versions/1/infer": {"id": "a", "inputs": [TENSOR]},
    "/invocations": {"inputs": [CUSTOMER]},
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("models"))
    Store(folder).publish("default", trained(pd.read_csv(CHURN), target="churned"), True)
    return folder


def direct_paths(models):
    direct = factory.create_app(Settings(models=models, trainers=0)).state["direct"]
    return [path for path in REQUESTS if direct.accept(path.encode(), [(b"content-length", b"9")], None)]


@pytest.fixture(scope="module")
def post(models):
    """Makes an app, and gives its replies to these bodies, by path."""

    async def send(bodies, headers):
        app = factory.create_app(Settings(models=models, trainers=0))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        async with app.router.lifespan_context(app), client:
            gc.unfreeze()  # a worker freezes its objects, which are pytest's here
            return [await client.post(path, json=body, headers=headers) for path, body in bodies.items()]

    return lambda bodies, headers=None: asyncio.run(send(bodies, headers))


def add_to_routes(monkeypatch, dependency):
    for module in (predict, v2, mlflow):
        router = APIRouter()
        for route in module.router.routes:
            router.add_api_route(route.path, route.endpoint, methods=route.methods, dependencies=[dependency])
        monkeypatch.setattr(module, "router", router)


def add_to_routers(monkeypatch, dependency):
    include = FastAPI.include_router
    monkeypatch.setattr(FastAPI, "include_router", lambda *given: include(*given, dependencies=[dependency]))


def add_to_app(monkeypatch, dependency):
    monkeypatch.setattr(factory, "FastAPIOffline", partial(FastAPIOffline, dependencies=[dependency]))


@pytest.mark.parametrize("add", [add_to_routes, add_to_routers, add_to_app])
def test_a_dependency_runs_on_every_prediction_route(post, models, monkeypatch, add):
    seen = []

    async def check(request: Request):
        seen.append(request.url.path)
        if "refuse" in request.headers:
            raise Conflict("refused", "The dependency refuses this request.")

    expected = [(200, reply.content) for reply in post(REQUESTS)]
    assert direct_paths(models) == list(REQUESTS)
    add(monkeypatch, Depends(check))
    assert direct_paths(models) == []
    assert [(reply.status_code, reply.content) for reply in post(REQUESTS)] == expected
    assert seen == list(REQUESTS)
    assert {reply.status_code for reply in post(REQUESTS, {"refuse": "yes"})} == {409}


def test_a_bug_is_a_500_that_names_the_request_and_is_logged(post, monkeypatch, capfd):
    monkeypatch.setattr(predict, "parse_with_arrays", lambda body: 1 / 0)
    [reply] = post({"/predict": {}}, {"X-Request-ID": "mine"})
    assert (reply.status_code, reply.json()["code"]) == (500, "internal_error")
    assert "request mine" in reply.json()["detail"]
    assert '"error":"ZeroDivisionError"' in capfd.readouterr().err


def test_over_v2_an_unknown_model_comes_before_a_bad_body(post):
    replies = post({f"/v2/models/{name}/infer": {} for name in ("absent", "default")})
    assert [reply.status_code for reply in replies] == [404, 400]


@pytest.mark.parametrize(
    "changes", [{}, {"months": None}, {"months": "3"}, {"months": "many"}, {"plan": 7}, {"extra": 1}], ids=str
)
def test_over_v2_one_row_of_columns_is_read_like_the_first_of_two(post, changes):
    def answer(n_rows):
        inputs = [
            {"name": name, "shape": [n_rows], "datatype": "BYTES", "data": [cell] * n_rows}
            for name, cell in (CUSTOMER | changes).items()
        ]
        reply = post({"/v2/models/default/infer": {"inputs": inputs}})[0].json()
        warnings = json.loads(reply.get("parameters", {}).get("warnings", "[]"))
        return reply.get("error") or (reply["outputs"][1]["data"][:2], [note["code"] for note in warnings])

    assert answer(1) == answer(2)
