"""scikit-learn's spelling of the penalty, and its metadata routing."""

import pickle

import numpy as np
import pytest
import sklearn
from made_data import correlated, sklearn_optimum
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from logitd import LogisticRegression

X, y = correlated(300, 6)
WEIGHT = np.random.default_rng(0).exponential(size=300)


@pytest.mark.parametrize("C", [0.05, np.inf])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_l1_ratio_and_c_choose_the_penalty(l1_ratio, C):
    theirs = sklearn_optimum(X, y, C=C, l1_ratio=l1_ratio if np.isfinite(C) else 0)
    ours = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def test_a_pipeline_scores_with_routing_on(routing):
    def scores(model):
        pipeline = make_pipeline(StandardScaler(), model).fit(X, y)
        plain = pipeline.score(X, y)
        model.set_score_request(sample_weight=True)
        return plain, pipeline.score(X, y, sample_weight=WEIGHT)

    assert scores(LogisticRegression()) == scores(sklearn_optimum(X, y))


@pytest.mark.parametrize(("to_fit", "to_score"), [(True, True), (True, False), (False, True), ("w", "w")])
def test_weights_go_where_they_are_requested(routing, to_fit, to_score):
    params = {"w" if to_fit == "w" else "sample_weight": WEIGHT}

    def scores(model):
        model.set_fit_request(sample_weight=to_fit).set_score_request(sample_weight=to_score)
        model = pickle.loads(pickle.dumps(model))
        search = GridSearchCV(model, {"C": [0.01, 1]}, cv=2).fit(X, y, **params)
        folds = cross_validate(model, X, y, cv=2, params=params)["test_score"]
        return [*search.cv_results_["mean_test_score"], *folds, *search.predict_proba(X[:5])[:, 1]]

    assert scores(LogisticRegression()) == pytest.approx(scores(sklearn_optimum(X, y)), abs=1e-6)


def test_weights_that_nobody_requested_are_refused(routing):
    with pytest.raises(UnsetMetadataPassedError, match="set_fit_request"):
        cross_validate(LogisticRegression(), X, y, params={"sample_weight": WEIGHT})
