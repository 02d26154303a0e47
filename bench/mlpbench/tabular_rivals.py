"""The rivals of `tune`, each on one thread. All stop early on the last tenth of the training rows."""

import math
import random
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

SEARCH_SECONDS = 25
Fitted = Any  # It has predict.
Fit = Callable[[pd.DataFrame, np.ndarray, int], Fitted]


def _validation_rows(x: pd.DataFrame) -> np.ndarray:
    return np.arange(len(x) - len(x) // 10, len(x))


def _catboost(x: pd.DataFrame, y: np.ndarray, seed: int) -> Fitted:
    from catboost import CatBoostRegressor

    cut = _validation_rows(x)[0]
    text = list(x.select_dtypes("category"))
    model = CatBoostRegressor(thread_count=1, random_seed=seed, verbose=0, cat_features=text, allow_writing_files=False)
    return model.fit(x[:cut], y[:cut], eval_set=(x[cut:], y[cut:]))


def _pytabkit(name: str, x: pd.DataFrame, y: np.ndarray, seed: int, **settings: object) -> Fitted:
    import pytabkit

    model = getattr(pytabkit, name)(device="cpu", n_threads=1, random_state=seed, **settings)
    return model.fit(x, y, val_idxs=_validation_rows(x))


def _searched(name: str, size: str, sizes: list[int], x: pd.DataFrame, y: np.ndarray, seed: int) -> Fitted:
    """pytabkit's tuned defaults, and then random settings until the time is up."""
    generator, rows, start = random.Random(seed), _validation_rows(x), time.process_time()
    best: tuple[float, Fitted] = (math.inf, None)
    settings: dict[str, object] = {}
    while time.process_time() - start < SEARCH_SECONDS:
        model = _pytabkit(name, x, y, seed, **settings)
        error = float(np.mean((model.predict(x.iloc[rows]) - y[rows]) ** 2))
        best = min(best, (error, model), key=lambda each: each[0])
        settings = {
            "lr": 0.02 * 7.5 ** generator.random(),
            "subsample": generator.uniform(0.5, 1),
            "colsample_bytree": generator.uniform(0.5, 1),
            size: generator.choice(sizes),
        }
    return best[1]


# At their defaults the two networks take minutes to an hour a table. Their short forms take about as long as tune.
RIVALS: dict[str, Fit] = {
    "CatBoost": _catboost,
    "LightGBM, searched": partial(_searched, "LGBM_TD_Regressor", "num_leaves", [15, 31, 63, 127, 255]),
    "XGBoost, searched": partial(_searched, "XGB_TD_Regressor", "max_depth", [4, 6, 8, 10]),
    "RealMLP, 48 epochs": partial(_pytabkit, "RealMLP_TD_Regressor", n_epochs=48),
    "TabM, small": partial(_pytabkit, "TabM_D_Regressor", tabm_k=8, d_block=256, n_epochs=32, num_emb_type="pwl"),
    "RealMLP": partial(_pytabkit, "RealMLP_TD_Regressor"),
    "TabM": partial(_pytabkit, "TabM_D_Regressor"),
}
