"""An assembly post-pass optimizer. The names in `__all__` are the whole public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from isa.diagnostics import Error
from ppca.version import VERSION

if TYPE_CHECKING:
    from ppca.api import load, optimize

__all__ = ["Error", "load", "optimize"]
__version__ = VERSION


def __getattr__(name: str) -> object:
    # Loaded on first use, so that a command imports only what it needs.
    if name in __all__:
        return getattr(import_module("ppca.api"), name)
    raise AttributeError(f"module 'ppca' has no attribute '{name}'")
