"""Calls a service through the client that openapi-python-client generated. Arguments: the URL, a CSV and a name.

It runs in the clients' own environment, beside the generated package `logitd_client`.
"""

import json
import sys
import time
from io import BytesIO
from pathlib import Path

from logitd_client import Client, models
from logitd_client.api.models import (
    compatibility,
    export,
    get_model,
    get_scorecard,
    list_models,
    schema,
    set_live,
)
from logitd_client.api.operations import drift, health
from logitd_client.api.predict import explain, predict, predict_proba, score
from logitd_client.api.quality import coefficients, effects, history, metrics, metrics_on_file
from logitd_client.api.train import get_job, preview, train
from logitd_client.types import File

url, path, name = sys.argv[1:]
client = Client(url, raise_on_unexpected_status=True)
cells = {"months": 3, "monthly_fee": 79.5, "support_calls": 4, "plan": "monthly"}
row = models.Row.from_dict(cells)


def call(operation, *arguments, **fields):
    return operation.sync(*arguments, client=client, **fields)


def table():
    return File(BytesIO(Path(path).read_bytes()), "rows.csv")


first = call(train, body=models.TrainBody(file=table(), name=name))
job = call(train, body=models.TrainBody(file=table(), name=name, expand="bins", wait=False))
while (job := call(get_job, job.id)).finished is None:
    time.sleep(0.02)
fields = {"penalty": models.TrainBodyPenalty.NONE, "interactions": "months:plan", "order": "no,yes"}
study = call(train, body=models.TrainBody(file=table(), name=name, **fields))
answers = {
    "first": first,
    "job": job,
    "live": call(set_live, name, body=models.Promotion(version=1)),
    "one_row": call(predict, body=models.PredictBody(features=row, model=name)),
    "one_list": call(predict, body=models.PredictBody(features=list(cells.values()), model=name)),
    "rows": call(
        predict_proba, body=models.PredictProbaBody(features=[row, list(cells.values())], model=name)
    ),
    "intervals": call(predict_proba, body=models.PredictProbaBody(features=row, model=name, interval=True)),
    "study": call(coefficients, study.model),
    "explained": call(explain, body=models.ExplainBody(features=row, model=name)),
    "refusal": call(predict, body=models.PredictBody(features=[1], model=name)),
    "metrics": call(metrics, model=name),
    "compared": call(
        metrics_on_file, body=models.MetricsOnFileBody(file=table(), model=name, against=job.model)
    ),
    "preview": call(preview, body=models.PreviewBody(file=table())),
    "scorecard": call(get_scorecard, job.model),
    "listing": call(list_models),
    "health": call(health),
} | {
    view.__name__: call(view, name)
    for view in (get_model, coefficients, effects, history, drift, schema, compatibility)
}
shown = {key: answer.to_dict() | {"class": type(answer).__name__} for key, answer in answers.items()}
shown["scored"] = call(score, body=models.ScoreBody(file=table(), model=name))
shown["exported"] = call(export, name).payload.read().hex()
print(json.dumps(shown))
