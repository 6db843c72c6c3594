import numpy  # noqa: F401 (it loads BLAS)
from threadpoolctl import threadpool_limits

from dpm.runtime import blas


def test_the_limit_lasts_until_its_last_user_leaves():
    def threads():
        return {each["num_threads"] for each in blas._controller().select(user_api="blas").info()}

    with threadpool_limits(2):
        first, second = blas.one_blas_thread(), blas.one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}
