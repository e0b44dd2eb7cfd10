import inspect
import pickle

import numpy as np
import pytest
from made_data import correlated

from logitd import LogisticRegression
from logitd.common.errors import InvalidInput
from logitd.forms.training import TrainFields

X, y = correlated(50, 2)


def test_only_the_penalty_is_positional_and_the_defaults_are_those_of_the_form():
    parameters = inspect.signature(LogisticRegression).parameters
    assert [name for name, p in parameters.items() if p.kind != p.KEYWORD_ONLY] == ["penalty"]
    form = TrainFields().model_dump()
    different = {name for name, p in parameters.items() if name in form and p.default != form[name]}
    assert different == {"penalty", "C", "standardize", "warm_start"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("penalty", "ridge"), ("solver", "lbfgs"), ("multi_class", None), ("init", "random")],
        *[("C", 0), ("C", np.nan), ("l1_ratio", 1.5), ("tol", -1), ("learning_rate", 0)],
        *[("max_iter", 0), ("max_iter", 2.5), ("batch_size", 0), ("folds", 1), ("random_state", -1)],
    ],
)
def test_the_estimator_and_the_form_refuse_the_same_values(name, value):
    with pytest.raises(InvalidInput, match=f"^{name}=.* is not "):
        LogisticRegression(**{name: value}).fit(X, y)
    field = "seed" if name == "random_state" else name
    with pytest.raises(InvalidInput, match=f"^{field}=.* is not valid"):
        TrainFields.parse({field: str(value)})


def test_a_pickle_that_names_the_package_loads():
    model = LogisticRegression(C=0.5).fit(X, y)
    stored = pickle.dumps(model, protocol=0).replace(type(model).__module__.encode(), b"logitd.estimator")
    assert b"clogitd.estimator\nLogisticRegression" in stored
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))
