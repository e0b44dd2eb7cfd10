import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from logitd.core.data.rows import Block, MemoryRows, ReweightedRows, gather
from logitd.core.data.threads import fitting


def test_gathering_from_many_blocks_keeps_every_array():
    index = np.arange(300_000)
    block = Block(np.column_stack([index, -index]) * 1.0, np.array([index % 7]), index % 2, fold=index % 5)
    rows = ReweightedRows(MemoryRows(block), lambda part: part.fold + 1.0)
    assert rows.sum(lambda part: (1,), min_rows=30_000)[0] > 1
    gathered, chosen = gather(rows, lambda part: np.flatnonzero(part.codes[0] == 3)), index[3::7]
    np.testing.assert_array_equal(gathered.dense, np.column_stack([chosen, -chosen]))
    np.testing.assert_array_equal(gathered.codes, [chosen % 7])
    np.testing.assert_array_equal(gathered.y, chosen % 2)
    np.testing.assert_array_equal(gathered.fold, chosen % 5)
    np.testing.assert_array_equal(gathered.weight, chosen % 5 + 1)


def test_blas_has_one_thread_until_the_last_fit_ends():
    def threads():
        return min(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        before = threads()
        with fitting():
            with fitting():
                assert threads() == 1
            assert threads() == 1
        assert threads() == before
