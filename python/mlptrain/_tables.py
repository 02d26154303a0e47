"""From arrays and data frames to the library's columns, which read the caller's memory directly."""

import importlib.util
import sys
import zoneinfo
from datetime import date, datetime, timezone
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ._core import Columns

FLOATS = (np.float64, np.float32, np.float16, np.longdouble)


def _utc_offset(zone: str, seconds: int) -> int:
    clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else zoneinfo.ZoneInfo(zone)
    offset = datetime.fromtimestamp(seconds, timezone.utc).astimezone(clock).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def _is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame | pandas.Series)


def is_table(value: object) -> bool:
    return _is_pandas(value) or hasattr(value, "__arrow_c_stream__")


def _add_floats(columns: Columns, name: str, values: Any) -> None:
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    columns.add_array(name, values.ctypes.data, len(values), values.strides[0], values.dtype.char)


def _add_series(columns: Columns, name: str, series: Any) -> None:
    """Column by column, since pandas' own stream would add the index, and needs pyarrow."""
    kind = series.dtype.kind
    if isinstance(series.dtype, np.dtype) and kind == "f":
        return _add_floats(columns, name, series.to_numpy())
    if kind == "c":
        raise ValueError(f'Complex data not supported: column "{name}"')
    if series.dtype != object and importlib.util.find_spec("pyarrow") is not None:
        import pyarrow

        return columns.add_stream(
            name, pyarrow.table([pyarrow.array(series)], [name]).__arrow_c_stream__(), _utc_offset
        )
    if kind in "ium":
        numbers = series.dt.total_seconds() if kind == "m" else series
        return _add_floats(columns, name, numbers.to_numpy(np.float64, na_value=np.nan))
    cells = ["" if missing else str(cell) for cell, missing in zip(series, series.isna(), strict=True)]
    first = next(iter(series.dropna()[:1]), None)
    columns.add_texts(name, cells, isinstance(first, date))


def add_column(columns: Columns, name: str, values: Any) -> None:
    """Adds one column of any kind, such as the groups."""
    if _is_pandas(values) and values.ndim == 1:
        _add_series(columns, name, values)
    elif not _is_pandas(values) and hasattr(values, "__arrow_c_stream__"):
        columns.add_stream(name, values.__arrow_c_stream__(), _utc_offset)
    elif np.ndim(values) == 1:
        columns.add_texts(name, list(map(str, values)), False)
    else:
        raise ValueError(f"{name} must be one column, and has the shape {np.shape(values)}")


def read(data: Any, label: str) -> tuple[Columns, bool]:
    """The columns of X or y, and whether they have names. Those without are called x1, x2, ... or y1, ..."""
    columns = Columns()
    if _is_pandas(data):
        labels = [data.name] if data.ndim == 1 else list(data.columns)
        named = all(isinstance(each, str) and each for each in labels)
        for i, each in enumerate(labels):
            _add_series(columns, str(each), data if data.ndim == 1 else data.iloc[:, i])
    elif is_table(data):
        columns.add_stream(getattr(data, "name", "") if is_column(data) else "", data.__arrow_c_stream__(), _utc_offset)
        named = all(columns.names)
    else:
        array = check_array(data, dtype=FLOATS, ensure_all_finite=False, ensure_2d=label == "X", input_name=label)
        for values in array.reshape(len(array), -1).T:
            _add_floats(columns, "", values)
        named = False
    if not named:
        columns.rename([f"{label.lower()}{i + 1}" for i in range(len(columns.names))])
    return columns, named


def is_column(data: Any) -> bool:
    """As opposed to a table or a matrix, even one with a single column."""
    return len(getattr(data, "shape", (0,))) == 1 if is_table(data) else np.asarray(data).ndim == 1
