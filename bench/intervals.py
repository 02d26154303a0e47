#!/usr/bin/env python3
"""The coverage and width of 90% intervals on three public tables, beside MAPIE's on the same models.

docs/deploy.md has the method and the tables' sources. Needs pandas and MAPIE.
"""

import argparse
import json
import tempfile
from pathlib import Path

import mapie
import numpy as np
import pandas as pd
from mapie.regression import SplitConformalRegressor
from mlpbench import intervals, results
from mlpbench.processes import output_of
from mlpbench.results import Json
from sklearn.linear_model import LinearRegression

TARGETS = {"pole_telecomm.csv": "y", "dataset_02052023.csv": "Current_J1", "Steel_industry_data.csv": "Usage_kWh"}
RECIPE = "--ensemble 4 --hidden 64,64,64 --bins 8 --epochs 30 --bs 128 --lr 0.006 --dropout 0 --schedule cosine"
COMMANDS = {"train": f"train --calibrate 0.2 {RECIPE}", "tune": "tune --time-limit 12"}


def mapies_intervals(tested: pd.DataFrame) -> Json:
    """It is calibrated on each half of the test rows in turn, and scored on the other."""
    model = LinearRegression().fit([[0], [1]], [0, 1])  # Passes on mlptrain's predictions.
    halves = [(part[["predicted"]].to_numpy(), part["actual"].to_numpy()) for part in (tested[::2], tested[1::2])]
    covered, widths = [], []
    for known, (predicted, actual) in (halves, halves[::-1]):
        regressor = SplitConformalRegressor(model, confidence_level=0.9, prefit=True).conformalize(*known)
        lower, upper = regressor.predict_interval(predicted)[1][:, :, 0].T
        covered.append(np.mean((lower <= actual) & (actual <= upper)))
        widths.append(np.mean(upper - lower))
    return {"coverage": float(np.mean(covered)), "width": float(np.mean(widths))}


def measure(program: Path, file: Path, command: str, seed: int) -> Json:
    with tempfile.TemporaryDirectory(prefix="mlptrain-intervals-") as out:
        flags = (
            "--data",
            file,
            "--target",
            TARGETS[file.name],
            "--split",
            "random",
            "--seed",
            seed,
            "--out",
            out,
            "--json",
        )
        test = json.loads(output_of(program, *command.split(), *flags))["test"]
        theirs = mapies_intervals(pd.read_csv(Path(out) / "test_predictions.csv"))
    return {"seed": seed, "mlptrain": {"coverage": test["coverage"], "width": test["interval_width"]}, "MAPIE": theirs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the tables")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "mlptrain")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=intervals.FILE)
    arguments = parser.parse_args()
    tables = {
        name: {
            label: [measure(arguments.program, arguments.data / name, command, seed) for seed in arguments.seeds]
            for label, command in COMMANDS.items()
        }
        for name in TARGETS
    }
    version = output_of(arguments.program, "--version").split("\n")[0]
    stored = {"program": version, "mapie": mapie.__version__, "commands": COMMANDS, "tables": tables}
    results.save(stored, arguments.out)
    print(intervals.markdown(stored))


if __name__ == "__main__":
    main()
