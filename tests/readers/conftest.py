"""Runs that the real readers then open. scripts/test-readers installs the readers and sets $MLPTRAIN."""

import csv
import io
import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

PROGRAM = Path(os.environ.get("MLPTRAIN", Path(__file__).resolve().parents[2] / "build" / "mlptrain")).resolve()
ROWS = 600


def mlptrain(*arguments):
    done = subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, encoding="utf-8", timeout=300)
    assert done.returncode == 0, done.stderr
    return done


def motor_columns():
    """Columns on very different scales, a text column and a switch; then two targets."""
    random = np.random.default_rng(0)
    speed, strain, volts = random.uniform(500, 3000, ROWS), random.normal(0, 1e-6, ROWS), random.normal(230, 4, ROWS)
    load, fan = random.choice(["light", "heavy", "très lourd"], ROWS), random.choice(["TRUE", "FALSE"], ROWS)
    amps = 40 + speed / 300 + 2 * np.sin(1e6 * strain) + 3 * (load == "heavy") + (fan == "TRUE") - volts / 8
    torque = 1e4 * (volts - 230) + 20 * speed
    return {"speed": speed, "load": load, "strain µ": strain, "fan": fan, "volts": volts, "amps": amps, "Nm": torque}


@dataclass
class Run:
    folder: Path
    data: Path
    columns: dict
    messages: str

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    def raw_inputs(self, features):
        """The table as a model takes it, built from nothing but its description of the features."""
        inputs = []
        for feature in features:
            values = self.columns[feature["name"]]
            if feature["kind"] == "category":
                inputs += [values == level for level in feature["levels"]]
            else:
                inputs.append(values == "TRUE" if feature["kind"] == "boolean" else values)
        return np.column_stack(inputs).astype(np.float64)

    def error_of(self, outputs):
        """The largest difference from `mlptrain predict`, in standard deviations of the target."""
        targets = self.summary["target"]
        table = csv.DictReader(io.StringIO(mlptrain("predict", "--model", self.folder, "--data", self.data).stdout))
        expected = np.array([[float(row[f"predicted_{name}"]) for name in targets] for row in table])
        assert outputs.shape == expected.shape
        return np.max(np.abs(outputs - expected) / [self.columns[name].std() for name in targets])

    def export(self, name):
        mlptrain("export", "--model", self.folder, "--to", self.folder / name)
        return self.folder / name

    def resume(self, *flags):
        mlptrain("resume", self.folder, *flags)


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """train("--epochs", 3, volts=np.round) trains on the motor table, with any columns changed, and gives the Run."""

    def start(*flags, **changes):
        folder, columns = tmp_path_factory.mktemp("run"), motor_columns()
        columns.update({name: change(columns[name]) for name, change in changes.items()})
        data = folder / "motor.csv"
        with open(data, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *zip(*(values.tolist() for values in columns.values()), strict=True)])
        done = mlptrain("--data", data, "--epochs", 30, "--bs", 100, "--threads", 1, "--out", folder / "run", *flags)
        return Run(folder / "run", data, columns, done.stderr)

    return start


@pytest.fixture(
    scope="session",
    params=[
        ("--target", "amps", "--val-fraction", 0.1),
        ("--target", "amps,Nm", "--hidden", "33,7,20"),
        ("--target", "amps", "--ignore", "Nm,speed", "--hidden", 5, "--no-standardize", "--test-fraction", 0),
    ],
    ids=["default network", "two targets", "unscaled without test rows"],
)
def run(request, train):
    return train(*request.param)
