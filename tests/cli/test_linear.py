"""The linear path: ridge on all inputs, and the networks on what it leaves."""

import json
import math
import random

import pytest
from conftest import Run, rows_in, write_csv

HEADER = ["a", "b", "y"]
LEARN = ("--epochs", 40, "--bs", 64, "--lr", 0.01, "--dropout", 0, "--schedule", "cosine")


def rows_of(count, bend=0.0, seed=0):
    generator = random.Random(seed)
    pairs = [(generator.uniform(-1, 1), generator.uniform(-1, 1)) for _ in range(count)]
    return [[a, b, 100 * a - 40 * b + 7 + bend * math.cos(3 * a)] for a, b in pairs]


def predictions(mlptrain, text, model="run"):
    return [
        float(row["predicted_y"]) for row in rows_in(mlptrain("predict", "--model", model, "--data", "-", input=text))
    ]


@pytest.mark.parametrize("flags", [(), ("--activation", "silu"), ("--bins", 8), ("--engine", "reference")])
def test_the_networks_learn_what_the_ridge_leaves(train, tmp_path, flags):
    file = write_csv(tmp_path / "bent.csv", HEADER, rows_of(500, bend=1))
    run = train("--data", file, "--linear", "--hidden", "16,16", *LEARN, *flags)
    assert run.summary["test"]["rmse"] < 0.1, "ridge alone leaves 0.7"
    assert run.summary["network"].startswith("2-16-16-1 (") and "linear path" in run.summary["network"]
    assert run.column("train_loss")[-1] == pytest.approx(run.summary["train"]["mse"], rel=0.2)


def test_bins_get_a_slope_beyond_their_range(train, mlptrain, tmp_path):
    train("--data", write_csv(tmp_path / "line.csv", HEADER, rows_of(300)), "--linear", "--bins", 8)
    assert predictions(mlptrain, "a,b\n5,0\n-5,2\n") == pytest.approx([507, -573], abs=0.1)


def test_a_folds_ridge_has_not_seen_that_fold(train, tmp_path):
    """With nearly as many features as rows, a ridge that had seen the rows would give intervals of almost no width."""
    generator = random.Random(0)
    rows = [
        [*x, sum(x) + generator.gauss(0, 1)] for x in ([generator.gauss(0, 1) for _ in range(50)] for _ in range(400))
    ]
    file = write_csv(tmp_path / "wide.csv", [f"x{i}" for i in range(51)], rows)
    members = [word for fold in (1, 2, 3) for word in ("--member", f"hidden=1 linear=only holdout={fold}/3")]
    run = train("--data", file, "--test-fraction", 0.75, *members)
    assert run.summary["test"]["coverage"] > 0.85


def test_a_run_resumes_and_retrains_with_its_path(train, mlptrain, tmp_path):
    job = (
        "--data",
        write_csv(tmp_path / "bent.csv", HEADER, rows_of(500, bend=1)),
        "--linear",
        "--bs",
        32,
        "--lr",
        0.01,
        "--dropout",
        0,
    )
    run, whole = train(*job, "--epochs", 10), train(*job, "--epochs", 30, out="whole")
    mlptrain("resume", "run", "--epochs", 30)
    assert run.weights() == whole.weights()
    later = write_csv(tmp_path / "later.csv", HEADER, rows_of(500, bend=1, seed=1))
    mlptrain("--init", "run", "--data", later, "--epochs", 1, "--lr", 1e-9, "--out", "later")
    summary = Run(tmp_path / "later").summary
    assert summary["network"] == run.summary["network"] and summary["test"]["rmse"] < 0.25, "ridge alone leaves 0.7"


def test_a_plain_model_cannot_go_on_with_a_path(train, mlptrain, data):
    train()
    assert "--linear contradicts --init" in mlptrain("--init", "run", "--data", data, "--linear", code=2).stderr


def test_tune_never_loses_to_the_linear_fit(mlptrain, tmp_path):
    file = write_csv(tmp_path / "line.csv", HEADER, rows_of(300))
    summary = json.loads(
        mlptrain("tune", "--data", file, "--trials", 1, "--epochs", 2, "--out", "run", "--json").stdout
    )
    assert summary["test"]["rmse"] < 0.01
    mlptrain("--config", "run/config.toml", "--out", "again")
    assert Run(tmp_path / "again").weights() == Run(tmp_path / "run").weights()
