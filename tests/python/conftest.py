"""The installed Python package, and its command. scripts/test-python runs these in a fresh virtual environment."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

os.environ["CUDA_VISIBLE_DEVICES"] = ""

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(sys.executable).with_name("mlptrain")
QUICK = {"hidden": (16,), "epochs": 30, "batch_size": 32, "learning_rate": 0.02, "dropout": 0.0}
QUICK_FLAGS = ["--hidden", 16, "--epochs", 30, "--bs", 32, "--lr", 0.02, "--dropout", 0]


@pytest.fixture
def run(tmp_path):
    """Runs a program in the test's own folder."""

    def call(*arguments, code=0, **options):
        result = subprocess.run(
            list(map(str, arguments)), cwd=tmp_path, capture_output=True, text=True, timeout=900, **options
        )
        assert result.returncode == code, result.stdout + result.stderr
        return result

    return call


@pytest.fixture
def motor():
    """X, with numbers, text and booleans, and a y that depends on each of them."""
    random = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "speed": random.normal(size=400).round(3),
            "gear": random.integers(1, 30, 400),
            "load": random.choice(["light", "heavy", "a rather long name, \u00e9"], 400),
            "fan": random.random(400) < 0.5,
        }
    )
    y = 2 * x.speed + x.gear / 10 + 3 * (x.load == "heavy") - x.fan + random.normal(0, 0.1, 400)
    return x, y.round(4).rename("amps")
