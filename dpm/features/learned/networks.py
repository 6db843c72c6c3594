"""The pretrained networks: where their weights come from, and how they are run."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from dpm.errors import DpmError

WEIGHTS_VARIABLE = "DPM_WEIGHTS"
"""The environment variable that names a folder of weights, in place of the hub."""
_FILE = "model.safetensors"
_EXTRA = ("huggingface_hub", "onnx", "onnxruntime", "safetensors")
# Both networks expect colours that are standardised by ImageNet's statistics.
_MEAN, _DEVIATION = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)

log = logging.getLogger("dpm")
_loading = threading.Lock()


@dataclass(frozen=True)
class Network:
    """A network that describes each patch of a picture. The module of its name builds it."""

    name: str
    repository: str
    revision: str
    """The commit of its repository on the Hugging Face hub."""
    width: int
    """The length of a patch's description."""
    stride: int
    """The side of a patch, in the pixels that the network is given."""
    patches: int
    """How many patches it is given at once."""
    lead: int = 0
    """How many pixels before the middle of its patch a description is centred."""

    @property
    def digest(self) -> str:
        """The SHA-256 of the weights that this machine has, which may first be downloaded."""
        with _loading:
            return _digest(self._file())

    def check_available(self, digest: str | None = None) -> None:
        """Raise a `DpmError` unless the network can run, with those weights if any are named."""
        if digest not in (self.digest, None):
            raise DpmError(
                f"{self._file()}: these are not the {self.name} weights that the model was trained "
                f"with; set {WEIGHTS_VARIABLE} to a folder with those (SHA-256 {digest[:12]}...)"
            )

    def run(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """Give (rows, columns, width) for a uint8 picture of even rows and columns of patches."""
        with _loading:
            session = _session(self, self._file(), threads)
        planes = ((pixels - _MEAN) / _DEVIATION).transpose(2, 0, 1)
        return session(np.ascontiguousarray(planes[None]))[0]

    def _file(self) -> Path:
        return _weights_file(self, os.environ.get(WEIGHTS_VARIABLE))


NETWORKS = {
    network.name: network
    for network in (
        Network(
            "mobilenet",
            "timm/mobilenetv3_large_100.ra_in1k",
            "96f46a1c52932f27492dff66c72378eb99b443a7",
            width=1072,
            stride=16,
            patches=800,
            lead=8,
        ),
        Network(
            "dinov2",
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            width=384,
            stride=14,
            patches=500,
        ),
    )
}


@cache
def _weights_file(network: Network, folder: str | None) -> Path:
    if not all(map(find_spec, _EXTRA)):
        raise DpmError(
            f"{network.name} features need an extra: pip install 'dpm-detector[learned]'"
        )
    if folder:
        if not (path := Path(folder, network.name, _FILE)).is_file():
            raise DpmError(
                f"{path}: no such file; put {_FILE} from the hub's {network.repository} there, "
                f"or unset {WEIGHTS_VARIABLE}"
            )
        return path
    from huggingface_hub import hf_hub_download

    try:
        # With a commit as the revision, a file in the client's cache needs no connection.
        return Path(hf_hub_download(network.repository, _FILE, revision=network.revision))
    except Exception as error:  # The client passes on the errors of its HTTP library.
        raise DpmError(
            f"cannot download {network.repository} from the Hugging Face hub "
            f"({type(error).__name__}); connect once, or put its {_FILE} in FOLDER/{network.name} "
            f"and set {WEIGHTS_VARIABLE} to FOLDER"
        ) from error


@cache
def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise DpmError(f"{path}: cannot read: {error.strerror}") from error


@cache
def _session(network: Network, path: Path, threads: int) -> Callable[[np.ndarray], Any]:
    import onnxruntime
    from safetensors.numpy import load_file

    from dpm.features.learned.graph import INPUT, Graph

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    # Its threads would otherwise keep spinning while ours search.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    build, graph = import_module(f"{__package__}.{network.name}").build, Graph()
    try:
        code = graph.serialised(build(graph, load_file(path)))
        session = onnxruntime.InferenceSession(code, options, ["CPUExecutionProvider"])
    except Exception as error:  # Each library has its own errors for a damaged or foreign file.
        raise DpmError(f"{path}: not the weights of {network.repository}") from error
    return lambda planes: session.run(None, {INPUT: planes})[0]
