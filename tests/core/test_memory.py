"""Memory follows the size of a block and of the model, never rows times classes."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from logitd.common import pools
from logitd.core.cross_validation import cross_validate
from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives


def dataset(n_rows, n_classes, levels=()):
    random = np.random.default_rng(0)
    codes = np.array([random.integers(0, size, n_rows) for size in levels], np.int32).reshape(-1, n_rows)
    y, fold = random.integers(0, n_classes, n_rows), np.arange(n_rows) % 5
    block = Block(random.standard_normal((n_rows, 1)), codes, y, fold=fold)
    return Dataset(MemoryRows(block), Layout(1, levels), n_classes)


def objective_of(data):
    design = make_design(data, Method(), data.rows)
    return make_objectives(data, Method(), design, free_terms(data, Method()))[0]


@pytest.fixture
def peak_mb(monkeypatch):
    def measure(work, *arguments):
        tracemalloc.start()
        try:
            work(*arguments)
            return tracemalloc.get_traced_memory()[1] / 2**20
        finally:
            tracemalloc.stop()

    with ThreadPoolExecutor(1) as alone:
        monkeypatch.setattr(pools, "pool", lambda _: alone)
        yield measure


def test_a_pass_holds_the_scores_of_one_block(peak_mb):
    objective = objective_of(dataset(100_000, 100))  # all the scores would take 76 MB
    x = np.zeros(objective.n_free)
    assert peak_mb(objective.evaluate, x) < 10
    assert peak_mb(objective.curvature_moments, x) < 10
    assert peak_mb(objective.hessian_times, x, x) < 10
    assert peak_mb(objective.rows.sum, lambda block: (np.ones((100, len(block.y))).sum(),)) < 10


def test_the_hessian_holds_no_row_for_each_pair_of_classes(peak_mb):
    objective = objective_of(dataset(10_000, 60))  # those rows would take 135 MB
    assert peak_mb(objective.information, np.zeros(objective.n_free)) < 30


def test_many_levels_do_not_make_blocks_long(peak_mb):
    objective = objective_of(dataset(70_000, 100, (9000,)))
    x = np.zeros(objective.n_free)
    assert peak_mb(objective.hessian_times, x, x) < 130


def test_one_vs_rest_keeps_no_hessian_for_each_class(peak_mb):
    data = dataset(2000, 30, (300,))  # those would take 21 MB
    assert peak_mb(fit, data, Method(multi_class="ovr")) < 12


def test_cross_validation_holds_the_scores_of_one_block(peak_mb):
    assert peak_mb(cross_validate, dataset(60_000, 12), Method(folds=5), [1.0]) < 12
