"""Deformable part models: detect objects, train detectors and evaluate them on a CPU."""

import lazy_loader

# The names in `__init__.pyi` load on first use, so that `import dpm` waits for no library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
