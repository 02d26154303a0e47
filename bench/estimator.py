#!/usr/bin/env python3
"""Times `MLPRegressor.fit` beside the command and scikit-learn, and the import. docs/python.md has the method.

Run it with the Python that the package is installed in. Needs pandas.
"""

import argparse
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import mlptrain
import pandas as pd
import sklearn.neural_network
from mlpbench import estimator, results
from mlpbench.main import describe_cpu
from mlpbench.processes import output_of
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

DATA = Path(__file__).resolve().parents[1] / "data" / "amps.csv"
COMMAND = Path(sys.executable).with_name("mlptrain")
IMPORT = """
import time, sklearn.base
start = time.perf_counter()
from mlptrain import MLPRegressor, TunedRegressor
print(time.perf_counter() - start)
"""


def time_fit(model: Any, x: Any, y: Any) -> float:
    start = time.perf_counter()
    model.fit(x, y)
    return time.perf_counter() - start


def time_command(epochs: int, threads: int, device: str) -> float:
    recipe = ["--epochs", epochs, "--bs", 4000, "--dropout", 0, "--test-fraction", 0]
    with tempfile.TemporaryDirectory(prefix="mlptrain-estimator-") as out:
        summary = output_of(
            COMMAND, "--data", DATA, *recipe, "--threads", threads, "--device", device, "--out", out, "--json"
        )
    return float(json.loads(summary)["seconds"]["train"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=41)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--out", type=Path, default=estimator.FILE)
    arguments = parser.parse_args()
    epochs, threads, device = arguments.epochs, arguments.threads, arguments.device
    x = pd.read_csv(DATA)
    y = x.pop("amps")
    scaled = [((each - each.mean()) / each.std()).to_numpy("float32") for each in (x, y)]
    ours = mlptrain.MLPRegressor(epochs=epochs, dropout=0, n_jobs=threads, device=device, verbose=False)
    theirs = sklearn.neural_network.MLPRegressor(
        hidden_layer_sizes=(128, 128), alpha=0, batch_size=4000, max_iter=epochs, n_iter_no_change=epochs
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    rounds = [
        (time_command(epochs, threads, device), time_fit(ours, x, y), ours.train_seconds_)
        for _ in range(arguments.repeats)
    ]
    names = ["the command's `seconds.train`", "`mlptrain.MLPRegressor.fit`", "of which its `train_seconds_`"]
    seconds = dict(zip(names, map(list, zip(*rounds, strict=True)), strict=True))
    with threadpool_limits(threads):
        seconds["scikit-learn's `MLPRegressor.fit`"] = [time_fit(theirs, *scaled) for _ in range(3)]
    stored = {
        "program": output_of(COMMAND, "--version").split("\n")[0],
        "scikit-learn": sklearn.__version__,
        "cpu": describe_cpu(),
        "device": ours.device_,
        "threads": threads,
        "epochs": epochs,
        "seconds": seconds,
        "import_seconds": [float(output_of(sys.executable, "-c", IMPORT)) for _ in range(5)],
    }
    results.save(stored, arguments.out)
    print(estimator.markdown(stored))


if __name__ == "__main__":
    main()
