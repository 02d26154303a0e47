"""The estimators keep scikit-learn's conventions."""

import pickle

import numpy as np
import pytest
from conftest import QUICK
from mlptrain import MLPRegressor, TunedRegressor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [MLPRegressor(epochs=100), TunedRegressor(trials=2, hidden=(16,), epochs=40)], ids=["fit", "tune"]
)
def test_every_check_passes(estimator):
    checks = check_estimator(estimator, on_fail=None)
    assert len(checks) > 40
    assert {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"} == {}


def test_a_pipeline_is_cross_validated(motor):
    encoder = make_column_transformer((OneHotEncoder(), ["load"]), remainder="passthrough")
    assert cross_val_score(make_pipeline(encoder, MLPRegressor(**QUICK)), *motor, cv=3).min() > 0.95


def test_a_grid_is_searched_by_processes(motor):
    search = GridSearchCV(MLPRegressor(**QUICK), {"learning_rate": [1e-6, 0.02]}, cv=2, n_jobs=2).fit(*motor)
    assert search.best_params_ == {"learning_rate": 0.02}
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("estimator", [MLPRegressor(**QUICK, calibrate=0.2), TunedRegressor(trials=3, epochs=20)])
def test_clones_and_pickles_predict_the_same(estimator, motor):
    x, y = motor
    model = clone(estimator).fit(x, y)
    for other in (clone(model).fit(x, y), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict(x), model.predict(x))
        np.testing.assert_array_equal(other.predict_interval(x), model.predict_interval(x))
    assert (clone(model).set_params(random_state=1).fit(x, y).predict(x) != model.predict(x)).any()
