"""Measured values reach a model and a stream in Python as they do in the command."""

import pickle

import numpy as np
import pandas as pd
import pytest
from conftest import QUICK
from mlptrain import MLPRegressor
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::mlptrain.DataWarning")
GENERATOR = np.random.default_rng(0)
X = pd.DataFrame({"u": GENERATOR.normal(size=600)})
Y = (X.u + 0.2 * GENERATOR.normal(size=600).cumsum()).rename("y")


def test_a_model_takes_measured_values_as_y_or_as_a_column():
    model = MLPRegressor(**QUICK | {"epochs": 1}, target_delay=2, lags=[2], linear=True).fit(X, Y)
    predicted = model.predict(X, y=Y)
    assert_array_equal(model.predict(X.assign(y=Y)), predicted)
    assert_array_equal(model.predict(X.assign(known_y=Y.shift(2))), predicted)
    assert_array_equal(model.predict(X.to_numpy(), y=Y.to_numpy()), predicted)
    assert model.score(X, Y) > 0.9
    with pytest.raises(ValueError, match='"y"'):
        model.predict(X)


def test_a_stream_adapts_and_keeps_that_in_its_pickle():
    model = MLPRegressor(**QUICK | {"epochs": 1}, linear=True).fit(X, X.u.rename("y"))
    whole, stream = model.stream(adapt=2).predict(X, y=Y + 1), model.stream(adapt=2)
    first = stream.predict(X[:300], y=Y[:300] + 1)
    assert_array_equal(np.r_[first, pickle.loads(pickle.dumps(stream)).predict(X[300:], y=Y[300:] + 1)], whole)
    assert np.abs(whole - Y - 1).mean() < 0.5 * np.abs(model.predict(X) - Y - 1).mean()
