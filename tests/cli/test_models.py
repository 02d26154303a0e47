"""Bins, SiLU, Huber's loss and mixtures of unlike networks."""

import random

import pytest
from conftest import Run, rows_in, write_csv

RECIPE = ("--epochs", 40, "--dropout", 0, "--lr", 0.01, "--schedule", "cosine")
MEMBERS = ("hidden=8 bins=5 weight=3", "activation=silu seed=1 length=0.5 bs=32")
MIXTURE = [word for spec in MEMBERS for word in ("--member", spec)]


def predictions(mlptrain, run, data):
    return [float(*row.values()) for row in rows_in(mlptrain("predict", "--model", run.path, "--data", data))]


def test_bins_learn_a_jagged_function_and_warn_where_they_are_flat(train, mlptrain, tmp_path):
    jagged = write_csv(
        tmp_path / "t.csv", "xy", [[i / 1000, abs(i % 100 - 50)] for i in random.Random(0).sample(range(1000), 1000)]
    )
    plain, binned = (train("--data", jagged, *RECIPE, "--bins", bins, out=str(bins)) for bins in (0, 64))
    assert plain.summary["test"]["r2"] < 0.5 and binned.summary["test"]["r2"] > 0.95
    for run in (plain, binned):
        warned = (
            "outside the training range"
            in mlptrain("predict", "--model", run.path, "--data", "-", input="x\n1.2\n").stderr
        )
        assert warned == (run is binned)


def test_hubers_loss_is_pulled_less_by_gross_errors(train, tmp_path):
    rows = [[i % 50 / 50 + i / 1e5, i % 50 / 50] for i in range(1000)]
    clean = write_csv(tmp_path / "clean.csv", "xy", rows)
    spiked = write_csv(tmp_path / "spiked.csv", "xy", [[x, y + 20 * (i % 97 == 0)] for i, (x, y) in enumerate(rows)])
    mse, huber = (
        train("--data", spiked, "--test-data", clean, *RECIPE, "--loss", loss, out=loss) for loss in ("mse", "huber")
    )
    assert huber.summary["test"]["rmse"] < 0.3 * mse.summary["test"]["rmse"]


def test_a_mixture_is_the_weighted_mean_of_the_runs_that_its_members_describe(train, mlptrain, data):
    mixed = train(*MIXTURE, "--epochs", 6)
    first = train("--hidden", 8, "--bins", 5, "--epochs", 6, out="first")
    second = train("--activation", "silu", "--seed", 1, "--split-seed", 0, "--epochs", 3, "--bs", 32, out="second")
    expected = [
        (3 * a + b) / 4 for a, b in zip(*(predictions(mlptrain, run, data) for run in (first, second)), strict=True)
    ]
    assert predictions(mlptrain, mixed, data) == pytest.approx(expected, rel=1e-12)
    assert mixed.summary["network"] == "3-8-1 (5 bins) + 3-16-16-1 (silu)"


def test_a_mixture_resumes_repeats_and_gives_way_to_flags(train, mlptrain, tmp_path):
    whole, parts = train(*MIXTURE, "--epochs", 8), train(*MIXTURE, "--epochs", 4, out="parts")
    mlptrain("resume", "parts", "--epochs", 8)
    mlptrain("--config", "run/config.toml", "--out", "again")
    assert whole.model == parts.model == Run(tmp_path / "again").model
    mlptrain("--config", "run/config.toml", "--lr", 0.02, "--out", "plain")
    assert Run(tmp_path / "plain").summary["network"] == "3-16-16-1"
    mlptrain("curve", "--config", "run/config.toml", "--out", "curve")
    mlptrain("sweep", "--config", "run/config.toml", "--val-fraction", 0.2, "--lr", "0.01,0.02", "--out", "sweep")


def test_init_goes_on_with_the_mixtures_own_bins_and_weights(train, mlptrain, data, tmp_path):
    first = train(*MIXTURE)
    (tmp_path / "few.csv").write_text("".join(data.read_text().splitlines(keepends=True)[:40]))
    mlptrain("--init", "run", "--data", "few.csv", "--epochs", 1, "--lr", 1e-9, "--out", "next")
    assert predictions(mlptrain, Run(tmp_path / "next"), data) == pytest.approx(predictions(mlptrain, first, data))
    mlptrain("resume", "next", "--epochs", 2)
    assert "--bins contradicts" in mlptrain("--init", "run", "--data", data, "--bins", 9, code=2).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--member", "depth=3"), "expected hidden"),
        (("--member", "bins"), "bins: expected"),
        (("--member", "holdout=3/2"), "holdout: expected"),
        (("--member", "use=calibration"), "no model"),
        (("--bins", 257), "--bins"),
        (("--activation", "tanh"), "relu or silu"),
    ],
)
def test_a_bad_description_is_refused(train, flags, message):
    assert message in train(*flags, code=2).process.stderr
