"""Long frames go by columns and short ones by rows, with the same answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_data import customers

import logitd

ROWS = customers(2500)
FRAME = ROWS.assign(
    age=ROWS.age.mask(ROWS.index % 11 == 0),
    region=ROWS.region.mask(ROWS.index % 13 == 0).astype("category"),
    vip=ROWS.index % 3 == 0,
    account=pd.array(np.resize(np.array([2**53 + 1, 2**53, None], object), 2500), "Int64"),
    size=np.resize(np.float32([0.5, 0.25]), 2500),
)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_long_and_short_frames_agree(server, convert):
    client, frame = logitd.Client(server.url, model="frames"), convert(FRAME)
    summary = client.train(frame, target="outcome", categorical=["account", "size"], activate=True)
    saved = logitd.load(summary["model"], models=server.models)
    uploaded = server.train(FRAME, target="outcome", categorical="account,size")
    assert list(summary["coefficients"].values()) == pytest.approx(list(uploaded["coefficients"].values()))
    by_rows = saved.predict_proba(frame[:40])
    assert saved.predict_proba(frame)[:40] == client.predict_proba(frame)[:40] == by_rows
