"""Runs survive whatever state the cache of compiled kernels is in."""

import os
import subprocess
import sys

PROGRAM = """
import numpy
from dpm.kernels.suppression import suppress
assert suppress(numpy.array([[0, 0, 9, 9], [1, 1, 9, 9.0]]), 0.5).tolist() == [0]
"""


def start(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", PROGRAM]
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


def test_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    _, hint = messages(start(tmp_path / "file" / "cache"))
    assert "NUMBA_CACHE_DIR" in hint


def test_importing_loads_no_heavy_library():
    program = "import sys, dpm, dpm.cli; assert not {'numba', 'numpy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
