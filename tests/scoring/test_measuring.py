"""Metrics of rows that are too many to rank at once, and of files that are read in pieces."""

import tracemalloc

import numpy as np
import pytest
from many_classes import table
from sklearn import metrics as sk

from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.core.data.parts import MemoryParts
from logitd.core.metrics.ranking import Rounding
from logitd.forms.base import ModelFileFields
from logitd.forms.training import TrainFields
from logitd.model.features import Inputs
from logitd.model.model import in_blocks
from logitd.scoring.measuring import evaluate_file
from logitd.training.evaluation import Examples, measure_in_passes
from logitd.training.recipe import train


def trained(folder, frame, **fields):
    frame.to_csv(folder / "train.csv", index=False)
    return train(folder / "train.csv", TrainFields.parse(fields), Limits())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("measuring"), table(2000, 40)).model


def examples(model, n_rows, digits=3):
    frame = table(n_rows, 40, seed=1).round(digits)
    y = frame.y.map(model.target.classes.index).to_numpy()
    return Examples(Inputs(frame[["a", "b"]].to_numpy(), np.empty((0, n_rows), int), []), y, None)


@pytest.mark.parametrize(("digits", "weighted"), [(3, False), (0, True)])
def test_two_passes_match_scikit_learn_with_ties_and_weights(model, digits, weighted):
    inputs, y, _ = examples(model, 30_000, digits)
    y = np.where(y == 39, 0, y)  # so one class has no rows
    weight = np.random.default_rng(0).uniform(0.1, 3, len(y)) if weighted else None
    figures = measure_in_passes(model, lambda work: work([Examples(inputs, y, weight)]), len(y), None).figures

    shares, w = model.probabilities(model.scores(inputs)), {"sample_weight": weight}
    assert figures["log_loss"] == pytest.approx(sk.log_loss(y, shares.T, labels=range(40), **w))
    assert figures["confusion"] == pytest.approx(
        sk.confusion_matrix(y, shares.argmax(0), labels=range(40), **w)
    )
    assert figures["per_class"][39]["auc"] is None
    for index in (0, 17, 38):
        own, members, scores = figures["per_class"][index], y == index, shares[index]
        fpr, tpr, _ = sk.roc_curve(members, scores, **w)
        wanted = {
            "auc": sk.roc_auc_score(members, scores, **w),
            "average_precision": sk.average_precision_score(members, scores, **w),
            "ks": np.abs(tpr - fpr).max(),
        }
        assert {name: own[name] for name in wanted} == pytest.approx(wanted, abs=1e-12)
        for name, rows in (("tpr", members), ("fpr", ~members)):
            above = scores[rows] > np.array(own["roc"]["thresholds"])[:, None]
            rates = np.average(above, axis=1, weights=weight[rows] if weighted else None)
            assert own["roc"][name] == pytest.approx(rates)


def test_two_passes_over_rounded_shards_add_up(model):
    inputs, y, _ = examples(model, 30_000)
    shares = model.probabilities(model.scores(inputs))
    shards = MemoryParts([[Examples(block, y[rows], None)] for rows, block in in_blocks(inputs, 11_000)])
    shards.values.append([examples(model, 0)._replace(y=y[:0])])  # a shard with no test rows
    roundings = [Rounding.like(own[:1000], 0.0) for own in shares]
    figures = measure_in_passes(model, shards.sum, len(y), None, roundings).figures
    assert figures["auc"] == pytest.approx(sk.roc_auc_score(y, shares.T, multi_class="ovr"), abs=1e-5)


def test_memory_does_not_grow_with_rows_times_classes(model):
    rows = examples(model, 150_000)
    tracemalloc.start()
    measure_in_passes(model, lambda work: work([rows]), len(rows.y), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(rows.y) * 40 * 8  # which is a single array of all the probabilities


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_size_of_the_pieces_changes_nothing(tmp_path, n_classes):
    record = trained(tmp_path, table(300, n_classes, 4).assign(w=2), weight_column="w")
    frame = table(400, n_classes, 5, seed=1).assign(w=np.arange(400) % 4)
    frame.loc[100:200, "y"] = None  # whole pieces have no labels
    frame.loc[::7, "a"] = None

    def measured(piece_bytes):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return evaluate_file(
            record, tmp_path / "rows.csv", tmp_path, ModelFileFields(), Limits(), piece_bytes
        )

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
