"""The estimators. Their parameters go to the library as the command's flags would, and are checked there."""

import numbers
import tempfile
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _core, _tables
from ._feedback import Listener, Report

FLAGS = {"batch_size": "bs", "learning_rate": "lr", "random_state": "seed", "n_jobs": "threads"}
Self = TypeVar("Self", bound="_Regressor")
Floats: TypeAlias = NDArray[np.float64]


def _items(value: object) -> list[str]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [item for each in value for item in _items(each)]
    return [str(value).lower() if isinstance(value, bool | np.bool_) else str(value)]


def _add_groups(x: _core.Columns, groups: Any) -> str:
    """Returns the name of the new column, or nothing without groups."""
    if groups is None:
        return ""
    name = "group"
    while name in map(str.lower, x.names):
        name = f"{name}-id"
    _tables.add_column(x, name, groups)
    return name


class _Regressor(RegressorMixin, BaseEstimator):
    _train: Callable[..., _core.Fitted]
    group: str | None
    n_jobs: int | None
    random_state: Any
    verbose: bool | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags

    def _threads(self) -> int:
        if self.n_jobs is None or self.n_jobs == -1:
            return 0
        return int(effective_n_jobs(self.n_jobs))

    def _flags(self) -> dict[str, list[str]]:
        values = self.get_params() | {"verbose": None, "n_jobs": self._threads() or None}
        if not isinstance(self.random_state, numbers.Integral):
            values["random_state"] = check_random_state(self.random_state).randint(2**31)
        return {
            FLAGS.get(name, name.replace("_", "-")): _items(value)
            for name, value in values.items()
            if value is not None
        }

    def _adopt(self, model: _core.Fitted, names: list[str], named: bool, flat: bool) -> None:
        self._model, self._names, self._flat = model, names, flat
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(names, dtype=object)
        self.target_names_, self.network_ = model.targets, model.network

    def fit(self: Self, X: Any, y: Any, groups: Any = None) -> Self:
        """Trains on all the rows that have a target.

        X is an array, or a pandas, Polars or Arrow table that may have text, categories, booleans, timestamps and gaps.
        y is one column or several. `groups` has a label for each row, as the parameter `group` describes.
        """
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        if groups is not None and self.group is not None:
            raise ValueError("give the groups either as `groups` or as the column `group`, not both")
        flags = self._flags()
        (x, named), (targets, _) = _tables.read(X, "X"), _tables.read(y, "y")
        names = x.names
        if group := _add_groups(x, groups):
            flags["group"] = [group]
        with Listener(self.verbose) as listener:
            if shared := [name for name in targets.names if name in names]:  # As after y = X.load.shift(-1).
                listener.warning(f"X and y both have {shared}, so the target gets the suffix _target.")
                targets.rename([f"{name}_target" if name in shared else name for name in targets.names])
            model = type(self)._train(x, targets, flags, listener)
        self._adopt(model, names, named, _tables.is_column(y))
        self.device_, self.engine_, self.train_seconds_ = model.device, model.engine, model.train_seconds
        self.loss_curve_, validation = model.losses().T
        self.val_loss_curve_ = None if np.isnan(validation).all() else validation
        return self

    def _read(self, X: Any, groups: Any) -> tuple[_core.Columns, str]:
        check_is_fitted(self)
        x, named = _tables.read(X, "X")
        by_name = named and (hasattr(self, "feature_names_in_") or set(self._names) <= set(x.names))
        if not by_name:
            if len(x.names) != self.n_features_in_:
                raise ValueError(
                    f"X has {len(x.names)} features, but {type(self).__name__} "
                    f"is expecting {self.n_features_in_} features as input."
                )
            x.rename(self._names)
        return x, _add_groups(x, groups)

    def _shaped(self, values: Floats) -> Floats:
        return values.ravel() if self._flat else values

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """A prediction for each row. Named columns match by name, and others by position.

        History starts afresh with each call, and for each group.
        """
        x, group = self._read(X, groups)
        with Listener() as listener:
            return self._shaped(self._model.predict(x, group, self._threads(), listener))

    def predict_interval(self, X: Any, level: float = 0.9, groups: Any = None) -> tuple[Floats, Floats]:
        """The lower and upper bounds that hold this share of the true values.

        It needs a TunedRegressor, or `calibrate` above 0. The level holds only for rows like those that were fitted:
        drift voids it.
        """
        x, group = self._read(X, groups)
        with Listener() as listener:
            lower, upper = self._model.predict_interval(x, group, self._threads(), listener, level)
        return self._shaped(lower), self._shaped(upper)

    def report(self, X: Any = None, y: Any = None, groups: Any = None) -> Report:
        """Scores, plots, feature importance and drift for these rows; without any, for some training rows."""
        check_is_fitted(self)
        if (X is None) != (y is None):
            raise ValueError("report needs both X and y, or neither")
        x, group = (None, "") if X is None else self._read(X, groups)
        with tempfile.TemporaryDirectory() as folder, Listener() as listener:
            self._model.report(x, None if y is None else self._read_targets(y), group, folder, listener)
            return Report(Path(folder, "report.html").read_text(encoding="utf-8"))

    def _read_targets(self, y: Any) -> _core.Columns:
        targets, named = _tables.read(y, "y")
        if named and targets.names != self.target_names_ and sorted(targets.names) == sorted(self.target_names_):
            raise ValueError(f"y must have its columns in the order {self.target_names_}")
        return targets

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the model file, NAME.safetensors, which `load` and the command both read."""
        check_is_fitted(self)
        self._model.save(path)

    def export(self, path: str | PathLike[str], *, named_inputs: bool = False, interval: float | None = None) -> str:
        """Writes NAME.onnx, NAME.pt or a C header NAME.h, as `mlptrain export` does, and returns how to use it."""
        check_is_fitted(self)
        with Listener() as listener:
            description, warning = self._model.export(path, named_inputs, interval)
            if warning:
                listener.warning(warning)
        return description


class MLPRegressor(_Regressor):
    """A network, or an ensemble of like ones, with the defaults of `mlptrain train`. It scales its inputs and targets.

    Parameters
    ----------
    hidden : sequence of int
        The widths of the hidden layers.
    activation : "relu" or "silu"
    bins : int
        Also give each numeric input as ramps over up to so many quantile bins.
    loss : "mse" or "huber"
    dropout, epochs, batch_size, learning_rate, weight_decay
        Of AdamW's training.
    schedule, warmup : "constant" or "cosine"; float, optional
        How the rate falls, and the share of the steps over which it first rises.
    patience, val_fraction : int; float, optional
        Stop after so many epochs without a better loss on this share of the rows, which is then 0.1 by default.
    calibrate : float
        The share of the rows that is held out for `predict_interval`.
    ensemble : int
        Train so many networks side by side, and predict their mean.
    no_shuffle, drop_last : bool
        Keep the rows' order; leave out each epoch's short last batch.
    group : str, optional
        A column of X whose rows are one machine or session: never split, and with a history of their own. `fit` also
        takes them as `groups`.
    time : str, optional
        The column that orders the rows. By default the first of timestamps, or else X's own order.
    history, lags : sequence of int
        Add each numeric feature's exponential average over these spans of rows, and its value so many rows earlier.
    history_of : sequence of str
        Limit both to these features.
    calendar : bool
        Add the time of day, the day of the week and the season.
    split : "random" or "tail"
        With "tail", the rows that are held out are the latest.
    na : sequence
        Further values that mean "missing", such as -999. The model remembers them.
    exact_levels, no_standardize : bool
        Keep apart levels of text that differ only in case; train on the values as they are.
    device, engine, precision : str
        As the command's flags. "auto" trains on a GPU if there is one, and `device_` says so.
        Predictions are made on the CPU.
    n_jobs : int, optional
        The most CPU threads. By default, and with -1, those that the command would take.
    random_state : int, RandomState or None
        Fixes the initial weights, the order of rows, dropout and the rows that are held out.
    verbose : bool, optional
        Whether to show progress. By default it is shown in a terminal or a notebook.

    Attributes
    ----------
    loss_curve_, val_loss_curve_ : ndarray
        Each epoch's mean squared error. The second is None without validation rows.
    device_, engine_, train_seconds_
        Where it was trained, and how long the engine took.
    network_, target_names_, n_features_in_, feature_names_in_
        Its layers' sizes, and its columns.
    """

    _train = _core.fit

    def __init__(
        self,
        hidden: Sequence[int] = (128, 128),
        *,
        activation: str = "relu",
        bins: int = 0,
        loss: str = "mse",
        dropout: float = 0.2,
        epochs: int = 10000,
        batch_size: int = 4000,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.0,
        schedule: str = "constant",
        warmup: float | None = None,
        patience: int = 0,
        val_fraction: float | None = None,
        calibrate: float = 0.0,
        ensemble: int = 1,
        no_shuffle: bool = False,
        drop_last: bool = False,
        group: str | None = None,
        time: str | None = None,
        history: Sequence[int] | str = (),
        lags: Sequence[int] = (),
        history_of: Sequence[str] = (),
        calendar: bool = False,
        split: str = "random",
        na: Sequence[str | float] = (),
        exact_levels: bool = False,
        no_standardize: bool = False,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.bins = bins
        self.loss = loss
        self.dropout = dropout
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.schedule = schedule
        self.warmup = warmup
        self.patience = patience
        self.val_fraction = val_fraction
        self.calibrate = calibrate
        self.ensemble = ensemble
        self.no_shuffle = no_shuffle
        self.drop_last = drop_last
        self.group = group
        self.time = time
        self.history = history
        self.lags = lags
        self.history_of = history_of
        self.calendar = calendar
        self.split = split
        self.na = na
        self.exact_levels = exact_levels
        self.no_standardize = no_standardize
        self.device = device
        self.engine = engine
        self.precision = precision
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


class TunedRegressor(_Regressor):
    """The best model that the time allows, as `mlptrain tune` finds it: a mixture of networks, with intervals.

    Its attributes are those of MLPRegressor, and so are `group`, `time`, `history` and the parameters that follow them.
    `history` may also be "auto", which chooses the spans.

    Parameters
    ----------
    time_limit : float
        In seconds. What is tried depends on the machine's speed, so two fits can differ.
    trials : int, optional
        Try so many candidates instead, however long that takes. The result then repeats.
    hidden : sequence of int, optional
        Keep to these layers.
    epochs : int
        The most for any network.
    ensemble, max_weights : int, optional
        The number of networks in the model, and the most weights that they may have together.
    val_fraction : float
        About this share of the rows judges the candidates. The model learns from them too.
    calibrate : float
        A share of the rows to hold out for the intervals, in place of those.
    """

    _train = _core.tune

    def __init__(
        self,
        time_limit: float = 60.0,
        *,
        trials: int | None = None,
        hidden: Sequence[int] | None = None,
        epochs: int = 2000,
        ensemble: int | None = None,
        max_weights: int | None = None,
        val_fraction: float = 0.2,
        calibrate: float = 0.0,
        group: str | None = None,
        time: str | None = None,
        history: Sequence[int] | str = (),
        lags: Sequence[int] = (),
        history_of: Sequence[str] = (),
        calendar: bool = False,
        split: str = "random",
        na: Sequence[str | float] = (),
        exact_levels: bool = False,
        no_standardize: bool = False,
        device: str = "auto",
        engine: str = "auto",
        precision: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.trials = trials
        self.hidden = hidden
        self.epochs = epochs
        self.ensemble = ensemble
        self.max_weights = max_weights
        self.val_fraction = val_fraction
        self.calibrate = calibrate
        self.group = group
        self.time = time
        self.history = history
        self.lags = lags
        self.history_of = history_of
        self.calendar = calendar
        self.split = split
        self.na = na
        self.exact_levels = exact_levels
        self.no_standardize = no_standardize
        self.device = device
        self.engine = engine
        self.precision = precision
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.trials is None
        return tags


def load(path: str | PathLike[str]) -> MLPRegressor:
    """A fitted estimator from a model file or a run folder, whether Python or the command trained it.

    The file holds no recipe, so its parameters are the defaults, and fitting it again starts afresh with those.
    """
    model, estimator = _core.load(path), MLPRegressor()
    names = model.features
    estimator._adopt(model, names, names != [f"x{i + 1}" for i in range(len(names))], len(model.targets) == 1)
    return estimator
