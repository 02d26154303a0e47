"""Frames with times, categories and tags, and predicting a log as it arrives."""

import json
import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import COMMAND, QUICK, QUICK_FLAGS
from mlptrain import DataWarning, MLPRegressor, load
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::mlptrain.DataWarning")


@pytest.fixture
def log():
    times = pd.date_range("2024-01-08", periods=400, freq="h", tz="Europe/Berlin", name="at")
    x = pd.DataFrame({"load": np.random.default_rng(0).random(400)}, index=times)
    return x, x.load.ewm(span=9, adjust=False).mean().rename("heat")


def test_an_index_of_times_is_the_time(log, tmp_path, run):
    x, y = log
    model = MLPRegressor(**QUICK, history=("9h",)).fit(x[::-1], y[::-1])
    assert model.score(x[::-1], y[::-1]) > 0.95 and model.n_features_in_ == 1
    assert_array_equal(model.predict(x[::-1])[::-1], model.predict(x.reset_index()))
    x.assign(heat=y)[::-1].rename_axis(None).to_parquet(tmp_path / "log.parquet")
    summary = json.loads(run(COMMAND, "--data", "log.parquet", *QUICK_FLAGS, "--history", 9, "--json").stdout)
    assert summary["target"] == ["heat"] and summary["test"]["r2"] > 0.9


def test_the_calendar_keeps_a_zone_that_training_saw_only_in_winter(log, tmp_path):
    x, y = log
    MLPRegressor(**QUICK, calendar=True).fit(x, y).save(tmp_path / "m.safetensors")
    model, summer = load(tmp_path / "m.safetensors"), x.shift(freq="180D")
    local = model.predict(summer.tz_localize(None))
    assert_array_equal(model.predict(summer.tz_convert("UTC")), local)
    assert_array_equal(model.predict(pl.from_pandas(summer.tz_convert("UTC").reset_index())), local)


def test_shuffled_rows_are_refused_for_history_unless_they_have_a_time(log):
    x, y = (each.reset_index(drop=True).sample(frac=1, random_state=0) for each in log)
    with pytest.raises(ValueError, match="shuffled"):
        MLPRegressor(**QUICK, history=(9,)).fit(x, y)
    timed = x.assign(at=log[0].index[x.index].strftime("%Y-%m-%d %H:%M"))
    assert MLPRegressor(**QUICK, history=(9,)).fit(timed, y).score(timed, y) > 0.95


def test_a_declared_category_of_numbers_has_levels_also_in_parquet(motor, tmp_path, run):
    x, y = motor
    declared = x[["speed", "gear"]].astype({"gear": "category"})
    assert MLPRegressor(**QUICK).fit(declared, y).network_.startswith("30-")
    declared.assign(amps=y).to_parquet(tmp_path / "t.parquet")
    assert json.loads(run(COMMAND, "--data", "t.parquet", *QUICK_FLAGS, "--json").stdout)["network"].startswith("30-")


def test_labelled_columns_match_by_label_and_weights_are_not_groups(motor):
    x, y = motor[0][["speed", "gear"]], motor[1]
    for labels in ["a", 0], [0, 1], [7, 3]:
        frame = x.set_axis(labels, axis=1)
        model = MLPRegressor(**QUICK).fit(frame, y)
        assert_array_equal(model.predict(frame[labels[::-1]]), model.predict(frame))
    with pytest.raises(TypeError):
        model.fit(x, y, np.ones(len(y)))


def test_numbers_as_text_may_have_a_decimal_comma(motor):
    x, y = motor[0][["speed"]], motor[1]
    text = x.map(lambda value: str(value).replace(".", ","))
    assert_array_equal(MLPRegressor(**QUICK).fit(text, y).predict(text), MLPRegressor(**QUICK).fit(x, y).predict(x))


def test_a_frame_with_a_row_for_each_tag_takes_the_tag_to_predict(log):
    x, y = log
    long = x.assign(heat=y).reset_index().melt(id_vars="at", var_name="tag")
    model = MLPRegressor(**QUICK, history=(9,)).fit(long, "heat")
    assert_array_equal(model.predict(long), MLPRegressor(**QUICK, history=(9,)).fit(x, y).predict(x))


def test_a_stream_goes_on_from_call_to_call_and_through_a_pickle(log):
    x, y = log
    model = MLPRegressor(**QUICK, history=(9,), lags=(2,)).fit(x, y)
    with pytest.raises(ValueError, match="stream"):
        model.predict(x[:1])
    with pytest.warns(DataWarning, match="9 warming up"):
        expected = model.predict(x)
    stream = model.stream()
    found = [stream.predict(x[i : i + 1]) for i in range(20)]
    with pytest.raises(ValueError, match="earlier"):
        stream.predict(x[:5])
    model.fit(x, -y)
    rest, status = pickle.loads(pickle.dumps(stream)).predict(x[20:], return_status=True)
    assert_allclose(np.concatenate([*found, rest]), expected, atol=1e-6)
    assert set(status) == {"ok"}


def test_the_interpreter_exits_cleanly_while_a_daemon_thread_trains(run):
    script = """import threading, time, numpy as np, mlptrain
x = np.random.default_rng(0).normal(size=(500, 3))
threading.Thread(target=mlptrain.MLPRegressor(epochs=10**8).fit, args=(x, x[:, 0]), daemon=True).start()
time.sleep(0.5)"""
    assert run(sys.executable, "-c", script).stderr == ""
