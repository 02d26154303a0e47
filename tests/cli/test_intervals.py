"""Prediction intervals, from calibration to `predict`, `eval` and the report."""

import json
import statistics

import pytest
from conftest import ROOT, Run, noisy_rows, rows_in, safetensors_header, write_csv

RECIPE = ("--epochs", 20, "--dropout", 0, "--lr", 0.01, "--schedule", "cosine")


@pytest.fixture
def noisy(tmp_path):
    return write_csv(tmp_path / "noisy.csv", "xy", noisy_rows(5000))


@pytest.fixture
def unseen(tmp_path):
    return write_csv(tmp_path / "unseen.csv", "xy", noisy_rows(8000, seed=1))


def description(run):
    return json.loads(safetensors_header(run.model)["__metadata__"]["mlptrain"])


def test_any_level_is_reached_and_the_width_follows_the_noise(train, mlptrain, noisy, unseen):
    run = train("--data", noisy, *RECIPE, "--calibrate", 0.4, "--ensemble", 2)
    assert run.summary["rows"] == {"train": 2400, "val": 0, "test": 1000, "dropped": 0, "calibration": 1600}
    assert run.summary["test"]["interval"] == 0.9 and "Prediction intervals" in (run.path / "report.html").read_text()
    use = ("--model", run.path, "--data", unseen)
    for level in (0.5, 0.99, 0.9):
        rows = rows_in(mlptrain("predict", *use, "--interval", level, "--keep", "*"))
        assert list(rows[0]) == ["x", "y", "predicted_y", "lower_y", "upper_y"]
        inside = [float(row["lower_y"]) <= float(row["y"]) <= float(row["upper_y"]) for row in rows]
        assert statistics.mean(inside) == pytest.approx(level, abs=0.08 * (level * (1 - level)) ** 0.5)
        scores = json.loads(mlptrain("eval", *use, "--interval", level, "--json").stdout)
        assert scores["coverage"] == pytest.approx(statistics.mean(inside))

    widths = [float(row["upper_y"]) - float(row["lower_y"]) for row in sorted(rows, key=lambda row: float(row["x"]))]
    errors = sorted(abs(float(row["y"]) - float(row["predicted_y"])) for row in rows)
    assert widths[-1] > 3 * widths[0] and statistics.mean(widths) < 0.97 * 2 * errors[len(errors) * 9 // 10]
    assert scores["interval_width"] == pytest.approx(statistics.mean(widths))


@pytest.mark.parametrize("flags", [(), ("--ensemble", 1), ("--split", "tail"), ("--calibrate", 0.3), ("--val-data",)])
def test_tune_calibrates_and_its_config_repeats_that(mlptrain, tmp_path, noisy, unseen, flags):
    if flags == ("--val-data",):
        flags += (write_csv(tmp_path / "val.csv", "xy", noisy_rows(1000, seed=2)),)
    mlptrain("tune", "--data", noisy, "--trials", 4, "--epochs", 8, "--hidden", "16,16", *flags, "--out", "tuned")
    scores = json.loads(mlptrain("eval", "--model", "tuned", "--data", unseen, "--interval", 0.9, "--json").stdout)
    assert 0.87 < scores["coverage"] < 0.93
    mlptrain("--config", "tuned/config.toml", "--out", "again")
    assert Run(tmp_path / "again").model == Run(tmp_path / "tuned").model


def test_calibration_rows_are_whole_groups_and_with_a_tail_split_the_latest(train):
    flags = ("--data", ROOT / "data" / "winding" / "train", "--group-by-file", "--calibrate", 0.25, "--split", "tail")
    run = train(*flags, "--epochs", 1)
    groups = run.summary["groups"]
    assert groups["train"] + groups["calibration"] + groups["test"] == [f"session{i:02}.csv" for i in range(1, 13)]
    assert run.summary["rows"]["calibration"] == 720 * len(groups["calibration"]) > 0
    assert "3 calibration groups can support an interval of at most 0.75" in run.process.stderr


def test_a_level_beyond_the_calibration_says_what_it_needs(train, mlptrain, data):
    plain, small = train(), train("--calibrate", 0.1, out="small")
    for command in ("predict", "eval"):
        use = (command, "--data", data, "--interval")
        assert "--calibrate" in mlptrain(*use, 0.9, "--model", plain.path, code=2).stderr
        assert (
            "at least 19 calibration rows, and this model has 16"
            in mlptrain(*use, 0.95, "--model", small.path, code=2).stderr
        )
        mlptrain(*use, 0.94, "--model", small.path)
        for level in (0, 1, 90):
            assert mlptrain(*use, level, "--model", small.path, code=2).stdout == ""
    assert "can support an interval of at most 0.75" in train("--calibrate", 0.02, out="tiny").process.stderr


def test_a_calibrated_run_resumes_to_the_same_model(train, mlptrain):
    parts = train("--calibrate", 0.3, "--epochs", 2, out="parts")
    mlptrain("resume", "parts", "--epochs", 5)
    assert parts.model == train("--calibrate", 0.3).model
