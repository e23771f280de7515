"""The compiled core. Its types are in one stub for each file of rust/bindings."""

from omicmr._core import _core

globals().update({name: getattr(_core, name) for name in _core.__all__})
