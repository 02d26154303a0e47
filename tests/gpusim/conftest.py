"""The real program under the simulator whose `run` script is in $GPUSIM. scripts/test-gpusim starts these tests."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("MLPTRAIN", ROOT / "build" / "mlptrain")).resolve()


class Simulator:
    """Runs programs in a test's own folder, and keeps what the last one did to the cards in `stats`."""

    def __init__(self, folder):
        self.folder = folder
        self.stats = None

    def __call__(self, options, *arguments, program=PROGRAM, code=0, env=None):
        stats = self.folder / "stats.json"
        command = [os.environ["GPUSIM"], *options.split(), "--stats", stats, program, *arguments]
        inherited = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
        result = subprocess.run(
            list(map(str, command)), cwd=self.folder, env=inherited | (env or {}), text=True, capture_output=True
        )
        assert result.returncode == code, f"exit code {result.returncode}\n{result.stdout}\n{result.stderr}"
        self.stats = json.loads(stats.read_text()) if stats.exists() else None
        stats.unlink(missing_ok=True)
        return result

    def table(self, path):
        with open(self.folder / path, newline="") as file:
            return list(csv.DictReader(file))

    def column(self, path, heading):
        return [float(row[heading]) for row in self.table(path)]

    def summary(self, run):
        return json.loads((self.folder / run / "summary.json").read_text())


@pytest.fixture
def sim(tmp_path):
    return Simulator(tmp_path)


@pytest.fixture
def first_rows(tmp_path):
    """first_rows(n) is a file with the first rows of data/amps.csv."""

    def write(count):
        path = tmp_path / f"rows-{count}.csv"
        path.write_text("".join((ROOT / "data" / "amps.csv").read_text().splitlines(keepends=True)[: count + 1]))
        return path

    return write


@pytest.fixture
def tiny(first_rows):
    """The flags of a job that takes the simulator a moment."""
    return ["--data", first_rows(150), "--hidden", "16,16", "--bs", 64, "--epochs", 2]
