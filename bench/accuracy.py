#!/usr/bin/env python3
"""Holds `mlptrain tune` against boosted trees, RealMLP and TabM, on the same rows. docs/accuracy.md has the method.

The folder holds NAME.train.csv.gz and NAME.test.csv.gz for each table, whose last column is the target. Results are
added to the stored ones as they come. The rivals need pandas, pytabkit, CatBoost, LightGBM and XGBoost.
"""

import argparse
import datetime
import fcntl
import importlib.metadata
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from mlpbench import accuracy, results
from mlpbench.main import describe_cpu
from mlpbench.processes import output_of
from mlpbench.results import Json
from mlpbench.tabular_rivals import RIVALS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the tables")
    parser.add_argument("--program", type=Path, default=Path(__file__).resolve().parents[1] / "build" / "mlptrain")
    parser.add_argument("--tables", nargs="+", help="default: all")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of tune; a rival takes the first")
    parser.add_argument("--time-limits", nargs="*", type=float, default=[60])
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=list(RIVALS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, help="the JSON file to add to (default: in bench/results/accuracy)")
    arguments = parser.parse_args()
    arguments.tables = arguments.tables or sorted(path.name.split(".")[0] for path in arguments.data.glob("*.train.*"))
    if not arguments.tables:
        parser.error(f"there is no NAME.train.csv.gz in {arguments.data}")
    name = re.sub(r"[^a-z0-9]+", "-", describe_cpu().lower()).strip("-")
    arguments.out = arguments.out or accuracy.FOLDER / f"{name}.json"
    return arguments


def run_tune(arguments: argparse.Namespace, files: list[Path], limit: float, seed: int) -> Json:
    with tempfile.TemporaryDirectory(prefix="mlptrain-tune-") as out:
        flags = [
            "--data",
            files[0],
            "--test-data",
            files[1],
            "--split",
            "random",
            "--time-limit",
            limit,
            "--seed",
            seed,
            "--out",
            out,
        ]
        compute = ["--device", arguments.device, "--threads", arguments.threads]
        start = time.perf_counter()
        summary = json.loads(output_of(arguments.program, "tune", *flags, *compute, "--json"))
    return {
        "contender": f"tune, {limit:g} s on {summary['device_name']}",
        "rmse": summary["test"]["rmse"],
        "seconds": (time.perf_counter() - start) * (arguments.threads if summary["device"] == "cpu" else 1),
        "version": output_of(arguments.program, "--version").split("\n")[0],
    }


def run_rival(name: str, files: list[Path], seed: int) -> Json:
    train, test = map(pd.read_csv, files)
    text = {column: pd.CategoricalDtype(train[column].unique()) for column in train.select_dtypes(exclude="number")}
    train, test = train.astype(text), test.astype(text)
    start = time.process_time()
    predicted = RIVALS[name](train.iloc[:, :-1], train.iloc[:, -1].to_numpy(float), seed).predict(test.iloc[:, :-1])
    package = "catboost" if name == "CatBoost" else "pytabkit"
    return {
        "contender": name,
        "rmse": float(((test.iloc[:, -1] - predicted) ** 2).mean() ** 0.5),
        "seconds": time.process_time() - start,
        "version": f"{package} {importlib.metadata.version(package)}",
    }


def store(path: Path, run: Json) -> None:
    """Replaces an earlier run of the same contender, table and seed. Several processes may share the file."""
    print(json.dumps(run), file=sys.stderr, flush=True)
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stored: Json = json.loads(path.read_text()) if path.exists() else {"cpu": describe_cpu(), "runs": []}
        others = [
            each for each in stored["runs"] if any(each[key] != run[key] for key in ("contender", "table", "seed"))
        ]
        stored["runs"] = [*others, run | {"date": datetime.date.today().isoformat()}]
        results.save(stored, path)


def main() -> None:
    arguments = parse_arguments()
    files = {
        name: [arguments.data / f"{name}.{side}.csv.gz" for side in ("train", "test")] for name in arguments.tables
    }
    for limit in arguments.time_limits:
        for seed in arguments.seeds:
            for table, pair in files.items():
                store(arguments.out, {"table": table, "seed": seed} | run_tune(arguments, pair, limit, seed))
    seed = arguments.seeds[0]
    for name in arguments.rivals:
        for table, pair in files.items():
            store(arguments.out, {"table": table, "seed": seed} | run_rival(name, pair, seed))
    print(accuracy.markdown(json.loads(arguments.out.read_text())))


if __name__ == "__main__":
    main()
