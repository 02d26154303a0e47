"""Small neural networks that predict numbers from the columns of a table, as scikit-learn estimators.

>>> from mlptrain import TunedRegressor
>>> model = TunedRegressor(time_limit=10).fit(X, y)  # doctest: +SKIP
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._core import DeviceError, DivergedError, Error
    from ._estimators import MLPRegressor, Stream, TunedRegressor, load
    from ._feedback import DataWarning, Report

__all__ = [
    "DataWarning",
    "DeviceError",
    "DivergedError",
    "Error",
    "MLPRegressor",
    "Report",
    "Stream",
    "TunedRegressor",
    "load",
]
_SOURCES = {"._core": ("DeviceError", "DivergedError", "Error"), "._feedback": ("DataWarning", "Report")}


def __getattr__(name: str) -> object:
    """Imports on first use, since the command starts here too and has no need of scikit-learn."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("mlptrain")
    if name in __all__:
        module = next((module for module, names in _SOURCES.items() if name in names), "._estimators")
        return getattr(importlib.import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
