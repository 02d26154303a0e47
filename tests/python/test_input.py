"""The same values give the same model in any container, and bad ones are named."""

import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import QUICK
from mlptrain import DataWarning, DivergedError, MLPRegressor
from numpy.testing import assert_array_equal


def predictions(x, y, **options):
    return MLPRegressor(**QUICK | {"epochs": 2} | options).fit(x, y).predict(x)


def in_chunks(frame):
    padded = pa.Table.from_pandas(pd.concat([frame[:3], frame]), preserve_index=False)
    return pa.concat_tables([padded.slice(3, 130), padded.slice(133)])


ARRAYS = {
    "half": lambda x: x.astype(np.float16),
    "single": lambda x: x.astype(np.float32),
    "long": lambda x: x.astype(np.longdouble),
    "big-endian": lambda x: x.astype(">f8"),
    "by columns": np.asfortranarray,
    "backwards": lambda x: x[::-1].copy()[::-1],
    "with gaps": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
}
TABLES = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "chunks": in_chunks,
    "categorical": lambda x: x.astype({"load": "category"}),
    "polars categorical": lambda x: pl.from_pandas(x).cast({"load": pl.Categorical, "gear": pl.UInt8}),
    "nullable": lambda x: x.convert_dtypes(),
    "arrow-backed": lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda x: x.astype(object),
    "decimal": lambda x: pa.Table.from_pandas(x.assign(speed=[None if v != v else Decimal(str(v)) for v in x.speed])),
    "indexed": lambda x: x.set_axis(np.arange(len(x))[::-1] * 7),
}


@pytest.mark.parametrize("kind", ARRAYS)
def test_arrays(kind):
    x = np.random.default_rng(0).integers(-999, 999, (100, 3)) / 8
    assert_array_equal(predictions(ARRAYS[kind](x), x.sum(1)), predictions(x, x.sum(1)))


@pytest.mark.parametrize("kind", TABLES)
def test_tables(kind, motor):
    x, y = motor
    x.loc[[5, 140], "speed"] = np.nan
    x.loc[[7, 200], "load"] = None
    assert_array_equal(predictions(TABLES[kind](x), y), predictions(x, y))


def test_pandas_needs_no_pyarrow(motor, monkeypatch):
    x, y = motor
    x = x.astype({"load": object}).assign(at=pd.date_range("2024-01-01", periods=len(x), freq="h"))
    expected = predictions(x, y, calendar=True)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert_array_equal(predictions(x, y, calendar=True), expected)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_the_calendar_follows_the_local_clock(convert, zone, motor):
    x, y = motor
    times = pd.date_range("2024-03-25", periods=len(x), freq="h", tz=zone)  # Summer time starts among these.
    expected = predictions(x.assign(at=[time.isoformat() for time in times]), y, time="at", calendar=True)
    assert_array_equal(predictions(convert(x.assign(at=times)), y, calendar=True), expected)
    assert (expected != predictions(x, y)).any()


def test_columns_match_by_name(motor):
    x, y = motor
    model = MLPRegressor(**QUICK).fit(x, y)
    assert list(model.feature_names_in_) == list(x)
    assert_array_equal(model.predict(x[x.columns[::-1]].assign(other=1.0)), model.predict(x))
    with pytest.raises(ValueError, match="gear"):
        model.predict(x.drop(columns="gear"))


def test_na_names_further_missing_values(motor):
    x, y = motor
    gaps = x.assign(speed=x.speed.mask(x.index < 9), load=x.load.mask(x.index == 20))
    coded = (
        gaps.astype({"speed": object})
        .fillna({"speed": "Bad Input", "load": "-999"})
        .assign(gear=x.gear.mask(x.index == 3, -999))
    )
    expected = predictions(gaps.assign(gear=x.gear.mask(x.index == 3)), y)
    assert_array_equal(predictions(coded, y, na=(-999, "Bad Input")), expected)


def test_a_target_may_have_a_features_name(motor):
    x, y = motor
    with pytest.warns(DataWarning, match="speed"):
        model = MLPRegressor(**QUICK).fit(x, y.rename("speed"))
    assert model.target_names_ == ["speed_target"] and model.score(x, y) > 0.98


def test_several_targets(motor):
    x, y = motor
    both = pl.DataFrame({"amps": y.to_numpy(), "watts": 400 * y.to_numpy() + 1000})
    model = MLPRegressor(**QUICK).fit(x, both)
    assert model.target_names_ == ["amps", "watts"]
    assert model.score(x, both) > 0.98


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"learning_rate": "fast"}, "learning_rate"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"epochs": 2.5}, "epochs"),
        ({"n_jobs": 10**6}, "n_jobs"),
        ({"hidden": (0,)}, "hidden"),
        ({"group": "nowhere"}, "nowhere"),
        ({"history": "auto"}, "TunedRegressor"),
    ],
)
def test_a_bad_parameter_is_named_as_python_spells_it(options, words, motor):
    with pytest.raises(ValueError, match=words) as raised:
        MLPRegressor(**QUICK | options).fit(*motor)
    assert "--" not in str(raised.value)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda x, y: (x, y[:-1]), "400 rows, but y has 399"),
        (lambda x, y: (x, x.load.rename("state")), "state"),
        (lambda x, y: (x.assign(phase=1j), y), "phase"),
        (lambda x, y: (pl.from_pandas(x).with_columns(path=pl.lit([1, 2])), y), "path"),
        (lambda x, y: (x[["gear", "gear"]], y), "gear"),
        (lambda x, y: (x[:0], y[:0]), "0 rows"),
    ],
)
def test_bad_data_is_named(spoil, words, motor):
    with pytest.raises(ValueError, match=words):
        MLPRegressor(**QUICK).fit(*spoil(*motor))


def test_warnings_are_python_warnings_from_the_callers_line(motor):
    x, y = motor
    with pytest.warns(DataWarning, match="2 rows without a target") as caught:
        model = MLPRegressor(**QUICK).fit(x, y.mask(y.index < 2))
    assert caught[0].filename == __file__
    with pytest.warns(DataWarning, match="load"):
        model.predict(x.assign(load="stalled"))


def test_divergence_is_an_error(motor):
    with pytest.raises(DivergedError, match="learning_rate"):
        MLPRegressor(**QUICK | {"learning_rate": 1e30}).fit(*motor)
