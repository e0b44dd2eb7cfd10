"""Metrics of rows that are too many to rank at once, and of files that are read in pieces."""

import tracemalloc
from unittest.mock import patch

import numpy as np
import pytest
from many_classes import table
from sklearn import metrics as sk
from trained import train

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.core.data.parts import MemoryParts
from logitd.core.metrics.ranking import Rounding
from logitd.features.inputs import Examples
from logitd.forms.base import ModelFileFields
from logitd.scoring.measuring import evaluate_file, measure


@pytest.fixture(scope="module")
def summary():
    return train(table(2000, 40).assign(w=1), target="y", weight_column="w")


def class_numbers(summary, frame):
    return frame.y.map(summary["classes"].index).to_numpy()


@pytest.mark.parametrize(("digits", "weighted"), [(3, False), (0, True)])
def test_two_passes_match_scikit_learn_with_ties_and_weights(summary, digits, weighted):
    frame, classes = table(30_000, 40, seed=1).round(digits), summary["classes"]
    frame["y"] = frame.y.replace(classes[39], classes[0])  # so one class has no rows
    y = class_numbers(summary, frame)
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y)) if weighted else None
    figures = summary.saved.metrics(frame.assign(w=weight) if weighted else frame)

    shares, w = np.transpose(summary.saved.predict_proba(frame)), {"sample_weight": weight}
    assert figures["log_loss"] == pytest.approx(sk.log_loss(y, shares.T, labels=range(40), **w))
    assert figures["confusion"] == pytest.approx(
        sk.confusion_matrix(y, shares.argmax(0), labels=range(40), **w)
    )
    assert figures["per_class"][39]["auc"] is None
    for index in (0, 17, 38):
        of_class, members, scores = figures["per_class"][index], y == index, shares[index]
        fpr, tpr, _ = sk.roc_curve(members, scores, **w)
        wanted = {
            "auc": sk.roc_auc_score(members, scores, **w),
            "average_precision": sk.average_precision_score(members, scores, **w),
            "ks": np.abs(tpr - fpr).max(),
        }
        assert {name: of_class[name] for name in wanted} == pytest.approx(wanted, abs=1e-12)
        for name, rows in (("tpr", members), ("fpr", ~members)):
            above = scores[rows] > np.array(of_class["roc"]["thresholds"])[:, None]
            rates = np.average(above, axis=1, weights=weight[rows] if weighted else None)
            assert of_class["roc"][name] == pytest.approx(rates)


def test_two_passes_over_rounded_shards_add_up(summary):
    def shard(rows):
        inputs = summary.record.reader.read_columns([rows.a.to_numpy(), rows.b.to_numpy()])
        return [Examples(inputs, class_numbers(summary, rows).astype(int), None)]

    frame = table(30_000, 40, seed=1)
    y, shares = class_numbers(summary, frame), np.array(summary.saved.predict_proba(frame))
    # The last shard has no test rows.
    shards = MemoryParts([shard(frame[start : start + 11_000]) for start in range(0, 44_000, 11_000)])
    roundings = [Rounding.like(scores, 0.0) for scores in shares[:1000].T]
    figures = measure(summary.record.model, shards.sum, len(y), None, roundings).figures
    assert figures["auc"] == pytest.approx(sk.roc_auc_score(y, shares, multi_class="ovr"), abs=1e-5)


@pytest.mark.no_cover
def test_memory_does_not_grow_with_rows_times_classes(summary, tmp_path):
    table(150_000, 40, seed=1).to_csv(path := tmp_path / "rows.csv", index=False)
    tracemalloc.start()
    summary.saved.metrics(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000 * 40 * 8  # which is a single array of all the probabilities


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_size_of_the_pieces_changes_nothing(tmp_path, n_classes):
    record = train(table(300, n_classes, 4).assign(w=2), weight_column="w").record
    frame = table(400, n_classes, 5, seed=1).assign(w=np.arange(400) % 4)
    frame.loc[100:200, "y"] = None  # whole pieces have no labels
    frame.loc[::7, "a"] = None

    def measured(piece_bytes):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        with patch("logitd.scoring.reading.PIECE_BYTES", piece_bytes):
            return evaluate_file(record, tmp_path / "rows.csv", tmp_path, ModelFileFields(), Limits())

    whole, in_pieces = measured(2**20), measured(500)
    assert whole["rows"] == (frame.y.notna() & (frame.w > 0)).sum()
    for name in ("log_loss", "brier"):
        assert in_pieces.pop(name) == pytest.approx(whole.pop(name), rel=1e-12)
    for view in (whole, in_pieces):
        view["warnings"].sort(key=str)
    assert in_pieces == whole

    frame["y"] = None
    with pytest.raises(InvalidInput, match="No row has a label"):
        measured(500)
