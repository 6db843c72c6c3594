"""Runs survive whatever state the cache of compiled kernels is in."""

import os
import subprocess
import sys

import pytest
from numba.core import config

from dpm.kernels import jit

FACTORY = """
from dpm.kernels.jit import kernel, subroutine

def multiplier(factor):
    @subroutine
    def multiply(x):
        return factor * x

    @kernel
    def apply(x):
        return multiply(x)

    return apply

def in_turn(first, second):
    @kernel
    def both(x):
        return second(first(x))

    return both

double, triple = multiplier(2), multiplier(3)
"""


def start(cache, program="assert double(1) == 2"):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", FACTORY + program]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def messages(process):
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    return errors.splitlines()


def test_two_first_runs_then_a_warm_one_then_damage(tmp_path):
    first_runs = [messages(process) for process in [start(tmp_path), start(tmp_path)]]
    assert any(len(lines) == 1 and "Compiling" in lines[0] for lines in first_runs)
    assert messages(start(tmp_path)) == []

    (file,) = (path for path in tmp_path.rglob("*") if path.is_file())
    whole = file.read_bytes()
    for damaged in (b"", whole[:500] + bytes(100) + whole[600:]):
        file.write_bytes(damaged)
        assert "Compiling" in messages(start(tmp_path))[0]
    assert messages(start(tmp_path)) == []


def test_variants_that_different_processes_compiled_stay_apart(tmp_path):
    for process in [start(tmp_path), start(tmp_path, "assert triple(1) == 3")]:
        messages(process)
    program = "assert (double(1), triple(1), in_turn(double, triple)(1)) == (2, 3, 6)"
    assert "Compiling" in messages(start(tmp_path, program))[0]
    assert messages(start(tmp_path, program)) == []


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "_folder", lambda: tmp_path)
    return tmp_path


def constant(value, module):
    def function():
        return value

    function.__module__ = module
    return jit.kernel(function)


def test_each_variant_module_and_setting_has_its_own_entry(folder, monkeypatch):
    for value, module in [(1, "os"), (1, "os"), (2, "os"), (1, "sys")]:
        assert constant(value, module)() == value
    assert len(list(folder.iterdir())) == 3
    monkeypatch.setattr(config, "LOOP_VECTORIZE", not config.LOOP_VECTORIZE)
    constant(1, "os")()
    assert len(list(folder.iterdir())) == 4


def test_nothing_is_cached_once_the_source_has_changed(folder, monkeypatch):
    monkeypatch.setattr(jit, "_source_digest", lambda: "upgraded while we ran")
    assert constant(1, "os")() == 1
    assert not list(folder.iterdir())


def test_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    _, hint = messages(start(tmp_path / "file" / "cache"))
    assert "NUMBA_CACHE_DIR" in hint


def test_importing_loads_no_heavy_library():
    program = "import sys, dpm, dpm.cli; assert not {'numba', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
