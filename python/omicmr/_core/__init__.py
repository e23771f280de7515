"""The compiled core. Its types are in one stub for each file of rust/bindings."""

from omicmr._core._core import *
