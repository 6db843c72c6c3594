import socket
import sys

import pytest

from dpm.errors import DpmError
from dpm.runtime.parallel import Workers


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr("dpm.runtime.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # Reserved, and not listening.
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(DpmError, match=f"{address}: no Dask scheduler"):
            list(Workers(scheduler=address).map(abs, [1]))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "dpm.runtime.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(DpmError, match=r"dpm-detector\[cluster\]"):
        list(Workers(scheduler="unused").map(abs, [1]))


@pytest.mark.parametrize("address", ["foo://127.0.0.1:1", "127.0.0.1:port", "127.0.0.1"])
def test_a_malformed_address(address):
    with pytest.raises(DpmError, match=f"{address}: no Dask scheduler"):
        list(Workers(scheduler=address).map(abs, [1]))
