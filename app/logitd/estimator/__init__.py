"""The estimator. Users import it from here, and older pickles name it so."""

from logitd.estimator.logistic_regression import LogisticRegression

__all__ = ["LogisticRegression"]
