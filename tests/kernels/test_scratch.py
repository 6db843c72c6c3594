import numpy as np

from dpm.kernels.scratch import borrowed_scratch


def test_buffers_are_aligned_reused_and_never_lent_twice():
    with borrowed_scratch() as one, borrowed_scratch() as other:
        large, small = one.array("a", (5, 9)), one.array("a", (3,))
        assert large.ctypes.data == small.ctypes.data
        assert large.ctypes.data % 64 == 0
        assert not np.shares_memory(large, one.array("b", (3,)))
        assert not np.shares_memory(large, other.array("a", (5, 9)))
