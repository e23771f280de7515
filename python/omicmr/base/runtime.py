"""What the layers that call no kernel may know of the core."""

from omicmr._core import StopSignal, __version__, simd_path

__all__ = ["StopSignal", "__version__", "simd_path"]
