"""Axes and lookups, against pandas, and one row against many."""

import json

import numpy as np
import pandas as pd
import pytest
from made_data import tangled
from trained import packed, train, unpacked

from logitd.features.axes import Bins, Calendar, WholeNumbers
from logitd.model.file import npz


@pytest.fixture(scope="module")
def summary():
    return train(tangled(), expand="auto", columns={"at": "date"})


@pytest.mark.parametrize("part", ["hour", "weekday", "month"])
def test_calendar_parts_are_those_of_pandas(part):
    hours = np.random.default_rng(0).integers(-68 * 8760, 129 * 8760, 20_000)
    times = pd.to_datetime(np.concatenate([3600 * hours, 3600 * hours - 1, 86400 * (hours // 24)]), unit="s")
    days = ((times - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    wanted = {"hour": times.hour, "weekday": times.day_of_week, "month": times.month - 1}[part]
    assert (Calendar(feature=0, has_gaps=False, part=part).positions(days) == wanted).all()


@pytest.mark.parametrize("has_gaps", [False, True])
def test_edges_other_values_and_gaps(has_gaps):
    values = np.array([-1e100, 1, 1.5, 2, 7, 1e100, np.nan])
    bins = Bins(feature=0, has_gaps=has_gaps, edges=[1.5, 5], medians=[1, 2, 7])
    assert (bins.positions(values).tolist(), bins.size) == ([0, 0, 1, 1, 2, 2, 3], 3 + has_gaps)
    codes = WholeNumbers(feature=0, has_gaps=has_gaps, values=[1, 7])
    assert (codes.positions(values).tolist(), codes.size) == ([2, 0, 2, 2, 1, 2, 3], 3 + has_gaps)


@pytest.mark.parametrize("size", [1, 7, 64])
def test_a_few_rows_score_exactly_as_among_many(summary, size):
    rows = tangled(300, seed=1).drop(columns="y").astype({"at": str}).astype(object)
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1).assign(
        site=rows.site + rows.index % 2 / 2
    )
    rows.loc[::7, "team"] = "never seen"
    model, inputs = summary.record.model, summary.record.reader.read_frame(rows.to_dict("records"))
    # The last slice has no rows.
    apart = [model.scores(inputs.take(slice(row, row + size))) for row in range(0, 300 + size, size)]
    assert (np.hstack(apart) == model.scores(inputs)).all()


def test_a_changed_lookup_is_refused_or_works(summary, tmp_path):
    arrays, rng, refused = unpacked(summary.file), np.random.default_rng(0), 0
    for _ in range(40):
        meta = json.loads(arrays["meta"].item())
        node, key = meta["encoding"], "derived"
        while isinstance(node[key], list | dict) and (key == "derived" or rng.random() < 0.9):
            node = node[key]
            key = rng.integers(len(node)) if isinstance(node, list) else rng.choice(list(node))
        node[key] = [None, -1, 0, 3, 10**30, 1e300, [], "bins", True][rng.integers(9)]
        (tmp_path / "model.npz").write_bytes(packed(arrays | {"meta": np.array(json.dumps(meta))}))
        try:
            record = npz.load(tmp_path / "model.npz")
        except npz.Unsound:
            refused += 1
        else:
            assert np.isfinite(
                record.model.scores(record.reader.read([1.0] * 4 + ["t1", "2024-01-01"]))
            ).all()
    assert refused > 25
