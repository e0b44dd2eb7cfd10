import numpy as np
import pytest
from sklearn import metrics as sk

from logitd.core.data.rows import add_sums
from logitd.core.metrics.evaluation import evaluate, tally
from logitd.core.metrics.ranking import Rounding, ScoreCounts


def evaluate_binary(scores, losses, y, weight, threshold):
    return evaluate(tally(np.array([1 - scores, scores]), losses, y, weight, scores > threshold), threshold)


def scored(seed, n_rows=400, digits=2):
    random = np.random.default_rng(seed)
    scores = random.uniform(0.01, 0.99, n_rows).round(digits)
    y = (random.random(n_rows) < scores).astype(int)
    return scores, -np.log(np.where(y, scores, 1 - scores)), y, random.integers(1, 4, n_rows) * 1.0


@pytest.mark.parametrize("seed", range(10))
def test_binary_figures_match_scikit_learn_with_ties_and_weights(seed):
    scores, losses, y, weight = scored(seed)
    weight, threshold = weight if seed % 2 else None, scores[0]
    evaluation = evaluate_binary(scores, losses, y, weight, 0.5)
    figures, predicted, w = evaluation.at(threshold), scores > threshold, {"sample_weight": weight}
    fpr, tpr, _ = sk.roc_curve(y, scores, drop_intermediate=False, **w)
    wanted = {
        "auc": sk.roc_auc_score(y, scores, **w),
        "average_precision": sk.average_precision_score(y, scores, **w),
        "log_loss": sk.log_loss(y, scores, **w),
        "brier": sk.brier_score_loss(y, scores, **w),
        "accuracy": sk.accuracy_score(y, predicted, **w),
        "precision": sk.precision_score(y, predicted, **w),
        "tpr": sk.recall_score(y, predicted, **w),
        "fpr": 1 - sk.recall_score(y, predicted, pos_label=0, **w),
        "f1": sk.f1_score(y, predicted, **w),
        "ks": (tpr - fpr).max(),
    }
    assert {name: figures[name] for name in wanted} == pytest.approx(wanted)
    assert figures["confusion"] == sk.confusion_matrix(y, predicted, **w).tolist()
    roc = evaluation.curves()["roc"]
    assert (roc["fpr"], roc["tpr"]) == (pytest.approx(fpr), pytest.approx(tpr))
    assert [evaluation.at(t)["tpr"] for t in roc["thresholds"]] == pytest.approx(tpr)


def test_auc_interval_is_delongs():
    scores, _, y, _ = scored(0)
    wins = (np.sign(scores[y == 1][:, None] - scores[y == 0]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    wanted = wins.mean() + 1.959964 * np.sqrt(variance) * np.array([-1, 1])
    assert ScoreCounts.of(scores, y == 1).auc_interval() == pytest.approx(wanted)


def test_auc_interval_covers_under_sampling_weights_of_any_scale():
    """Rows with high scores are sampled four times as often, and weigh a quarter as much."""
    random, n_covered = np.random.default_rng(0), 0
    for _ in range(400):
        scores = random.uniform(0, 1, 800)
        scores = scores[(scores > 0.5) | (random.random(800) < 0.25)]
        y, weight = (random.random(len(scores)) < scores).astype(int), np.where(scores > 0.5, 1250.1, 5000.4)
        low, high = evaluate_binary(scores, scores, y, weight, 0.5).figures["auc_ci"]
        n_covered += low < 5 / 6 < high
    assert 0.92 < n_covered / 400 < 0.98
    shares = evaluate_binary(scores, scores, y, weight / weight.sum(), 0.5)
    assert shares.figures["auc_ci"] == pytest.approx([low, high])


def test_auc_interval_takes_whole_weights_as_copies():
    scores, _, y, weight = scored(0)
    copies = ScoreCounts.of(*(np.repeat(each, weight.astype(int)) for each in (scores, y == 1)))
    found = evaluate_binary(scores, scores, y, weight, 0.5).figures["auc_ci"]
    assert found == pytest.approx(copies.auc_interval())


def test_lift_and_calibration_are_by_decile():
    scores, losses, y, _ = scored(0, digits=12)
    curves, order = evaluate_binary(scores, losses, y, None, 0.5).curves(), np.argsort(scores)
    observed = y[order].reshape(10, -1).mean(axis=1)
    assert curves["calibration"]["observed"] == pytest.approx(observed)
    assert curves["calibration"]["predicted"] == pytest.approx(scores[order].reshape(10, -1).mean(axis=1))
    assert curves["lift"] == pytest.approx(observed[::-1] / y.mean())


def test_beyond_the_exact_limit_only_curves_and_other_thresholds_are_thinned():
    assert not evaluate_binary(*scored(0, 100_000, 12)[:3], None, 0.3).thinned
    scores, losses, y, _ = scored(0, 150_000, 12)
    evaluation = evaluate_binary(scores, losses, y, None, 0.3)
    assert evaluation.thinned
    assert evaluation.figures["auc"] == pytest.approx(sk.roc_auc_score(y, scores), abs=1e-12)
    assert evaluation.at(0.3)["confusion"] == sk.confusion_matrix(y, scores > 0.3).tolist()
    assert evaluation.at(0.7)["accuracy"] == pytest.approx(sk.accuracy_score(y, scores > 0.7), abs=1e-4)


def test_multiclass_figures_are_macro_averages():
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.ones(4), 500)
    y, predicted = (np.log(shares) + random.gumbel(size=shares.shape)).argmax(axis=1), shares.argmax(axis=1)
    figures = evaluate(tally(shares.T, -np.log(shares[np.arange(500), y]), y, None, predicted), None).figures
    assert figures["auc"] == pytest.approx(sk.roc_auc_score(y, shares, multi_class="ovr"))
    assert figures["brier"] == pytest.approx(sk.brier_score_loss(y, shares))
    assert figures["f1"] == pytest.approx(sk.f1_score(y, predicted, average="macro"))
    assert [rates["tpr"] for rates in figures["per_class"]] == pytest.approx(
        sk.recall_score(y, predicted, average=None)
    )


@pytest.mark.parametrize("criterion", ["f1", "youden"])
def test_best_threshold_beats_every_other(criterion):
    scores, _, y, _ = scored(3)
    merit = sk.f1_score if criterion == "f1" else sk.balanced_accuracy_score
    best = ScoreCounts.of(scores, y == 1).best_threshold(criterion)
    assert merit(y, scores > best) == pytest.approx(max(merit(y, scores > t) for t in np.unique(scores)))


@pytest.mark.parametrize("spread", [1e-3, 1, 30])
def test_rounded_tallies_of_shards_add_up_to_an_auc_within_1e_5(spread):
    random = np.random.default_rng(0)
    signal = random.standard_normal(400_000)
    scores, y = 1 / (1 + np.exp(3 - spread * signal)), (signal + random.logistic(size=400_000) > 2) * 1
    threshold, shares = float(np.median(scores)), np.array([1 - scores, scores])
    roundings = [Rounding.like(scores[:1000], threshold)] * 2
    halves = (
        tally(shares[:, rows], scores[rows], y[rows], None, scores[rows] > threshold, roundings)
        for rows in (slice(0, 150_000), slice(150_000, None))
    )
    figures = evaluate(add_sums(*halves), threshold, rounded=True).at(threshold)
    assert figures["auc"] == pytest.approx(sk.roc_auc_score(y, scores), abs=1e-5)
    assert figures["confusion"] == sk.confusion_matrix(y, scores > threshold).tolist()


def test_bands_are_tenths_of_the_rows_even_where_counts_are_thinned():
    for n_rows in (400, 150_000):
        scores, losses, y, _ = scored(0, n_rows, digits=14)
        bands, order = evaluate_binary(scores, losses, y, None, 0.5).curves()["bands"], np.argsort(scores)
        for band, rows in zip(bands, order.reshape(10, -1), strict=True):
            figures = (
                scores[rows[0]],
                scores[rows[-1]],
                len(rows),
                y[rows].sum(),
                y[rows].mean(),
                scores[rows].mean(),
            )
            assert list(band.values()) == pytest.approx(figures, rel=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_a_band_holds_all_the_rows_from_its_low_to_its_high(seed):
    scores, losses, y, weight = scored(seed, n_rows=[3, 40, 400][seed % 3])
    scores, weight = np.maximum(scores, 0.4), weight / (1 + seed // 3 * 6)
    bands = evaluate_binary(scores, losses, y, weight, 0.5).curves()["bands"]
    inside = np.array([(band["low"] <= scores) & (scores <= band["high"]) for band in bands])
    assert (inside.sum(axis=0) == 1).all()
    assert len(bands) <= 10
    for band, rows in zip(bands, inside, strict=True):
        assert (band["rows"], band["events"]) == pytest.approx((weight @ rows, weight @ (rows * y)))
        assert band["predicted"] == pytest.approx(np.average(scores[rows], weights=weight[rows]))
