import numpy as np
import pytest
from scipy.stats import chisquare

from logitd.core.data.sampling import permute, stratified_folds


@pytest.mark.parametrize("size", [1, 2, 3, 17, 64, 65, 1000, 100_003])
def test_permutation_is_one_and_a_block_can_compute_its_part_alone(size):
    whole = permute(np.arange(size), size, "key")
    assert sorted(whole) == list(range(size))
    np.testing.assert_array_equal(permute(np.arange(size // 2, size), size, "key"), whole[size // 2 :])


@pytest.mark.parametrize("size", [10, 128, 1000])
def test_rows_are_chosen_evenly_and_independently_of_their_neighbours(size):
    chosen = np.array([permute(np.arange(size), size, str(seed)) < size // 5 for seed in range(2000)])
    assert chisquare(chosen.sum(axis=0)).pvalue > 1e-3
    share = size // 5 / size
    for lag in (1, 2, size // 2):
        together = (chosen[:, lag:] & chosen[:, :-lag]).mean()
        assert together == pytest.approx(share * (size // 5 - 1) / (size - 1), abs=0.005)


def test_folds_share_out_each_class():
    y = np.repeat([0, 1, 2], [103, 11, 3])
    counts = np.array([np.bincount(y[stratified_folds(y, 5, 0) == fold], minlength=3) for fold in range(5)])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1
