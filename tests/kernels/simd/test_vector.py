"""The arithmetic of vectors is tested through the kernels that use it."""

import pytest
from numba.core import config

from dpm.kernels.simd.vector import target_has


def test_switching_avx_off_rules_out_its_instructions(monkeypatch):
    monkeypatch.setattr(config, "CPU_FEATURES", None)
    monkeypatch.setattr(config, "ENABLE_AVX", 0)
    assert not target_has("avx2")
    assert not target_has("avx512f")


@pytest.mark.parametrize(
    ("features", "has"), [("+sse2,+avx2", True), ("-avx2", False), ("", False)]
)
def test_the_users_choice_of_features_wins(monkeypatch, features, has):
    monkeypatch.setattr(config, "CPU_FEATURES", features)
    assert target_has("avx2") == has
