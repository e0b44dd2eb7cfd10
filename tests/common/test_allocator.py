import platform

import numpy as np
import psutil
import pytest

from logitd.common.allocator import give_back_freed_memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is a call of glibc's.")
def test_freed_arrays_are_given_back_though_later_ones_are_kept():
    arrays = [np.ones(10_000) for _ in range(1000)]  # 80 MB
    arrays = arrays[49::50]
    before = psutil.Process().memory_info().rss
    give_back_freed_memory()
    assert before - psutil.Process().memory_info().rss > 50e6
    assert all((array == 1).all() for array in arrays)
