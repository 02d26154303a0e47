#!/usr/bin/env python3
"""Holds `mlptrain tune` against untuned XGBoost on three public tables. Needs NumPy, pandas and XGBoost.

XGBoost learns from every row that tune did not keep for testing, sees the columns that tune used, and is scored on the
same test rows. docs/search.md says where the tables come from.
"""

import argparse
import datetime
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from mlpbench import results
from mlpbench.main import describe_cpu
from mlpbench.processes import CPUS
from mlpbench.results import Json

TARGETS = {"pole_telecomm.csv": "y", "dataset_02052023.csv": "Current_J1", "Steel_industry_data.csv": "Usage_kWh"}
XGBOOST = {"trees": 500, "max_depth": 6, "eta": 0.1}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the tables")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "mlptrain")
    parser.add_argument("--files", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--threads", type=int, default=2)
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--time-limit", type=float, default=60)
    length.add_argument("--trials", type=int, help="in place of the time limit")
    parser.add_argument("--out", type=Path, help="the JSON file to write (default: in bench/results/tune)")
    arguments = parser.parse_args()
    arguments.program = arguments.program.resolve()
    for path in [arguments.program, *(arguments.data / name for name in arguments.files)]:
        if not path.is_file():
            parser.error(f"there is no {path}")
    return arguments


def run(*command: object) -> str:
    finished = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"{command[0]} exited with {finished.returncode}:\n{finished.stderr}")
    return finished.stdout


def r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(1 - np.mean((actual - predicted) ** 2) / np.var(actual))


def run_xgboost(file: Path, summary: Json, tested: pd.DataFrame, threads: int, seed: int) -> Json:
    target = summary["target"][0]
    table = pd.read_csv(file, encoding="utf-8-sig").rename(columns=str.strip)
    table.index += 1  # As test_predictions.csv counts rows.
    table = table.dropna(subset=[target])
    inputs = pd.get_dummies(table[summary["features"]].infer_objects()).astype(float)
    train, test = table.index.difference(tested["row"]), tested["row"]
    actual = table.loc[test, target].to_numpy()
    if len(table) != len(train) + summary["rows"]["test"] or not np.allclose(actual, tested["actual"]):
        sys.exit(f"{file}: pandas and mlptrain do not see the same rows")

    start = time.perf_counter()
    settings = {"max_depth": XGBOOST["max_depth"], "eta": XGBOOST["eta"], "nthread": threads, "seed": seed}
    matrix = xgboost.DMatrix(inputs.loc[train].to_numpy(), table.loc[train, target], nthread=threads)
    booster = xgboost.train(settings, matrix, num_boost_round=int(XGBOOST["trees"]))
    predicted = booster.inplace_predict(inputs.loc[test].to_numpy())
    return {"r2": r2(actual, predicted), "seconds": time.perf_counter() - start, "train_rows": len(train)}


def race(arguments: argparse.Namespace, name: str, seed: int) -> Json:
    file = arguments.data / name
    length = ("--trials", arguments.trials) if arguments.trials else ("--time-limit", arguments.time_limit)
    with tempfile.TemporaryDirectory(prefix="mlptrain-tune-") as out:
        flags = ("--data", file, "--target", TARGETS[name], "--seed", seed, "--threads", arguments.threads, *length)
        start = time.perf_counter()
        summary = json.loads(run(arguments.program, "tune", *flags, "--device", "cpu", "--out", out, "--json"))
        seconds = time.perf_counter() - start
        tested = pd.read_csv(Path(out) / "test_predictions.csv")
    chosen = ("hidden", "epochs", "bs", "lr", "dropout", "weight_decay", "ensemble")
    return {
        "seed": seed,
        "tune": {
            "r2": r2(tested["actual"].to_numpy(), tested["predicted"].to_numpy()),
            "seconds": seconds,
            "train_rows": summary["rows"]["train"],
            "chosen": {key: summary["options"][key] for key in chosen},
        },
        "xgboost": run_xgboost(file, summary, tested, arguments.threads, seed),
    }


def markdown(stored: Json) -> str:
    lines = ["| table | `tune` R² | XGBoost R² | seeds won | `tune`'s longest run |", "|---|---|---|---|---|"]
    for name, races in stored["files"].items():
        scores = [[each[side]["r2"] for each in races] for side in ("tune", "xgboost")]
        cells = [f"{statistics.mean(side):.4f} ({min(side):.4f} to {max(side):.4f})" for side in scores]
        won = sum(ours > theirs for ours, theirs in zip(*scores, strict=True))
        longest = max(each["tune"]["seconds"] for each in races)
        lines.append(f"| `{name}` | {' | '.join(cells)} | {won} of {len(races)} | {longest:.1f} s |")
    length = f"--trials {stored['trials']}" if stored["trials"] else f"--time-limit {stored['time_limit']:g}"
    method = (
        f"Test R²: the mean over seeds {', '.join(map(str, stored['seeds']))}, and the range. "
        f"`--threads {stored['threads']} {length}` on {stored['hardware']['cpu']}; "
        f"{stored['program']}; XGBoost {stored['xgboost']['version']}."
    )
    return "\n".join([*lines, "", method])


def main() -> int:
    arguments = parse_arguments()
    stored: Json = {
        "hardware": {"cpu": describe_cpu(), "cpus": len(CPUS)},
        "program": run(arguments.program, "--version").split("\n")[0],
        "date": datetime.date.today().isoformat(),
        "threads": arguments.threads,
        "time_limit": None if arguments.trials else arguments.time_limit,
        "trials": arguments.trials,
        "seeds": arguments.seeds,
        "xgboost": {"version": xgboost.__version__, **XGBOOST},
        "files": {},
    }
    for name in arguments.files:
        for seed in arguments.seeds:
            result = race(arguments, name, seed)
            stored["files"].setdefault(name, []).append(result)
            print(name, json.dumps(result), file=sys.stderr, flush=True)
    default = results.FOLDER / "tune" / results.path_for({"gpu": stored["hardware"]["cpu"]}).name
    results.save(stored, arguments.out or default)
    print(markdown(stored))
    print(f"\nStored in {arguments.out or default}", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
