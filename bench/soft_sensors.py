#!/usr/bin/env python3
"""The error of `tune --history auto` on the later rows of four public logs, beside that of ridge regression on lags.

docs/soft-sensors.md has the method, the logs' sources and the layout of the folder. Needs pandas.
"""

import argparse
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from mlpbench.processes import output_of
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
LAGS = (0, 1, 2, *range(4, 17, 2), 20, 24)


@dataclass(frozen=True)
class Case:
    title: str
    folder: str
    target: str = "y"
    flags: str = ""
    lags: tuple[int, ...] = LAGS  # These three describe the linear model.
    target_lags: tuple[int, ...] = ()
    runs_free: bool = False
    sample_every: int = 0  # If set, the case is adapted with every so many values, and scored by its MAE.


CASES = {
    "debutanizer": Case("debutanizer, RMSE", "process/debutanizer"),
    "delay8": Case(
        "the same with `--target-delay 8`", "process/debutanizer", flags="--target-delay 8", target_lags=(8, 9, 10, 11)
    ),
    "delay1": Case(
        "the same with `--target-delay 1`", "process/debutanizer", flags="--target-delay 1", target_lags=(1, 2, 3, 4)
    ),
    "silverbox": Case(
        "Silverbox, from the input alone, RMSE in mV",
        "process/silverbox",
        lags=tuple(range(7)),
        target_lags=tuple(range(1, 7)),
        runs_free=True,
    ),
    "turbine": Case(
        "turbine NOx with `--adapt 8` and every 24th value, MAE",
        "process/turbine",
        "NOX",
        "--ignore CO",
        (0,),
        sample_every=24,
    ),
    "battery": Case("battery, RMSE in points", "battery", "SOC", "--group-by-file"),
}


def path_of(folder: Path, part: str) -> Path:
    return folder / part if (folder / part).is_dir() else folder / f"{part}.csv"


def read(folder: Path, case: Case) -> tuple[pd.DataFrame, int]:
    """The training rows and then the later ones, and how many the first are. The column `unit` names the session."""
    parts = []
    for path in path_of(folder, "train"), path_of(folder, "test"):
        files = sorted(path.glob("*.csv")) if path.is_dir() else [path]
        frames = [pd.read_csv(file).assign(unit=file.name if "--group" in case.flags else "all") for file in files]
        parts.append(pd.concat(frames))
    return pd.concat(parts, ignore_index=True).drop(columns="CO", errors="ignore"), len(parts[0])


def error(case: Case, predicted: Floats, actual: Floats) -> float:
    errors = predicted - actual
    return float(np.abs(errors).mean() if case.sample_every else np.sqrt(np.square(errors).mean()))


def ridge(x: Floats, y: Floats, strength: float) -> Floats:
    penalty = np.diag([strength * len(x)] * (x.shape[1] - 1) + [0])
    return np.asarray(np.linalg.solve(x.T @ x + penalty, x.T @ y), dtype=np.float64)


def linear_error(rows: pd.DataFrame, trained: int, case: Case) -> float:
    """Its strength is chosen on four blocks of the training rows. It is not adapted."""
    values = rows.select_dtypes("number")
    mean, deviation = values[:trained].mean(), values[:trained].std()
    by_unit = ((values - mean) / deviation).groupby(rows.unit)
    columns = [by_unit.shift(lag)[case.target] for lag in case.target_lags]
    columns += [by_unit.shift(lag).drop(columns=case.target) for lag in case.lags]
    whole = pd.concat(columns, axis=1).assign(one=1.0)
    x, y = whole.bfill().to_numpy(copy=True), by_unit.shift(0)[case.target].to_numpy()
    usable = np.flatnonzero(whole[:trained].notna().all(axis=1))

    def validation_error(strength: float) -> float:
        folds = [(np.setdiff1d(usable, block), block) for block in np.array_split(usable, 4)]
        return float(
            sum(np.square(x[block] @ ridge(x[rest], y[rest], strength) - y[block]).sum() for rest, block in folds)
        )

    weights = ridge(x[usable], y[usable], min((10.0**power for power in range(-7, 2)), key=validation_error))
    predicted = np.r_[y[:trained], x[trained:] @ weights]
    for row in range(trained, len(x)) if case.runs_free else ():
        x[row, : len(case.target_lags)] = predicted[row - np.array(case.target_lags)]
        predicted[row] = x[row] @ weights
    return error(case, predicted[trained:], y[trained:]) * float(deviation[case.target])


def tuned_errors(options: argparse.Namespace, case: Case, seed: int) -> tuple[float, float]:
    """The error, and where the case is adapted the share of the later rows with bounds that lie within them."""
    folder = options.data / case.folder
    rows, trained = read(folder, case)
    actual = rows[case.target].to_numpy(copy=True)[trained:]
    using = ["--group", "unit"] if "--group" in case.flags else []
    if case.sample_every:
        rows.loc[rows.index % case.sample_every != 0, case.target] = np.nan
        using += ["--adapt", "8", "--interval", "0.9"]
    with tempfile.TemporaryDirectory(prefix="mlptrain-soft-") as scratch:
        run, log, out = (Path(scratch, name) for name in ("run", "log.csv", "out.csv"))
        job = ["--data", path_of(folder, "train"), "--target", case.target, *case.flags.split(), "--history", "auto"]
        limits = ["--time-limit", options.time_limit, "--threads", options.threads, "--seed", seed]
        output_of(options.program, "tune", *job, *limits, "--test-fraction", 0, "--device", "cpu", "--out", run)
        rows.to_csv(log, index=False)
        output_of(
            options.program,
            "predict",
            "--model",
            run,
            "--data",
            log,
            *using,
            "--threads",
            options.threads,
            "--out",
            out,
        )
        answers = pd.read_csv(out)[trained:].to_numpy().T
    bounded = ~np.isnan(answers[-1])
    coverage = np.mean(((answers[1] <= actual) & (actual <= answers[2]))[bounded]) if case.sample_every else np.nan
    return error(case, answers[0], actual), float(coverage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds process/ and battery/")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "mlptrain")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time-limit", type=float, default=60)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jobs", type=int, default=1, help="how many runs go side by side")
    options = parser.parse_args()
    cases = [CASES[name] for name in options.cases]
    linear = [linear_error(*read(options.data / case.folder, case), case) for case in cases]
    print("| later rows | ridge on lags | `tune --history auto` | range of the seeds |\n|---|---|---|---|")
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [[pool.submit(tuned_errors, options, case, seed) for seed in range(options.seeds)] for case in cases]
        for case, baseline, own in zip(cases, linear, runs, strict=True):
            errors, coverages = zip(*(run.result() for run in own), strict=True)
            covered = f"; 90% intervals cover {statistics.fmean(coverages):.0%}" if case.sample_every else ""
            mean, spread = f"{statistics.fmean(errors):.3g}{covered}", f"{min(errors):.3g} to {max(errors):.3g}"
            print(f"| {case.title} | {baseline:.3g} | {mean} | {spread} |", flush=True)


if __name__ == "__main__":
    main()
