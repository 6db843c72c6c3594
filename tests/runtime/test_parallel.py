import io
import os
import sys
import threading

import pytest

from dpm.errors import DpmError
from dpm.runtime.parallel import Workers, usable_cores


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")
@pytest.mark.parametrize(("limit", "cores"), [("250000 100000", 3), ("max 100000", 16)])
def test_a_containers_quota_limits_the_threads(monkeypatch, request, limit, cores):
    from joblib.externals.loky.backend import context

    request.addfinalizer(usable_cores.cache_clear)
    usable_cores.cache_clear()
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(context, "open", lambda _: io.StringIO(limit), raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max")
        assert Workers().local_threads == cores


def test_results_keep_their_order_when_the_first_finishes_last():
    second_is_done = threading.Event()

    def work(item):
        if item == 0:
            assert second_is_done.wait(30)
        elif item == 2:  # The other thread takes this only after it has finished item 1.
            second_is_done.set()
        return -item

    assert list(Workers(2).map(work, range(20))) == [-item for item in range(20)]


def test_only_a_few_items_are_taken_ahead():
    items = iter(range(1000))
    assert next(Workers(2).map(abs, items)) == 0
    assert next(items) < 10


def test_there_must_be_a_thread():
    with pytest.raises(DpmError, match="1 or more"):
        Workers(0)
