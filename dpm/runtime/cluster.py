"""Running work on a Dask cluster, whose workers see the same files as we do."""

import io
import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from dpm.errors import DpmError

try:
    import cloudpickle
    import dask
    import distributed
except ImportError:
    raise DpmError("a cluster needs an extra: pip install 'dpm-detector[cluster]'") from None

_CONNECT_SECONDS = 10
_DISCONNECTIONS = (
    CancelledError,
    distributed.client.ClosedClientError,
    distributed.comm.CommClosedError,
)

log = logging.getLogger("dpm")


@contextmanager
def submitter(address: str, function: Callable) -> Iterator[tuple[Callable, int]]:
    """Yield a function from an item to the future of `function(item)`, and the cluster's threads.

    Any `Path` inside `function` or an item is made absolute on its way to the workers.
    """
    with _connected(address) as client:
        if not client.nthreads():
            log.info("Waiting for a worker to join %s", address)
            client.wait_for_workers(1)
        # A task, unlike scattered data, is run again when the worker that held its result dies.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            shipped = client.submit(pickle.loads, _packed(function), pure=False)
        submit = partial(client.submit, _call, shipped, pure=False)
        try:
            yield lambda item: submit(_packed(item)), max(1, sum(client.nthreads().values()))
        except distributed.KilledWorker as error:
            raise DpmError(f"{address}: workers keep dying; have they enough memory?") from error
        except _DISCONNECTIONS as error:
            raise DpmError(f"{address}: lost the connection to the scheduler") from error


def _connected(address: str) -> "distributed.Client":
    try:
        # Check the address first: a client that fails on a malformed one hangs when collected.
        distributed.comm.get_address_host_port(address)
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DpmError(f"{address}: no Dask scheduler answers there ({error})") from error


class _Packer(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):  # A worker has a working directory of its own.
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def _packed(value: object) -> bytes:
    buffer = io.BytesIO()
    _Packer(buffer).dump(value)
    return buffer.getvalue()


def _call(function: Callable, packed_item: bytes) -> Any:
    return function(pickle.loads(packed_item))
