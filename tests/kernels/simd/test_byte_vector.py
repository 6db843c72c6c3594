"""The sums themselves are tested through `quantised.correlation`, on the CPU at hand."""

import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import numba
from dpm.kernels.simd.byte_vector import add_products, finished, no_sums
from dpm.kernels.simd.vector import store

@numba.njit("void(u1[:, ::1], i1[:, ::1], f4[::1])")
def tile(cells, weights, out):
    store(out, (0,), finished(add_products(cells, (0, 0), 48, weights, (0, 0), no_sums())))

print(tile.inspect_asm(tile.signatures[0]))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it compiles for x86")
@pytest.mark.parametrize(("extension", "register"), [("avxvnni", "ymm"), ("avx512vnni", "zmm")])
def test_a_cpu_with_vnni_gets_its_dot_products(extension, register):
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": f"+avx2,+{extension}"}
    environment = os.environ | target | {"NUMBA_BOUNDSCHECK": "0"}
    code = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    products = [line for line in code.splitlines() if "vpdpbusd" in line]
    assert len(products) >= 24
    assert all(register in line for line in products)
