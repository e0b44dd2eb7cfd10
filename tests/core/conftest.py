import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """The reference libraries' BLAS threads would spin, and take a core from the other tests."""
    with threadpool_limits(1, "blas"):
        yield
