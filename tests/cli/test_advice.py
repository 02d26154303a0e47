"""Warnings about scores that flatter, and advice that follows the evidence."""

import json
import math
import random

import pytest
from conftest import FIXTURES, SAMPLE_HEADER, sample_rows, write_csv


@pytest.fixture
def table(tmp_path):
    return lambda rows, name="own.csv", header=SAMPLE_HEADER: write_csv(tmp_path / name, header, rows)


def drifting_rows(count, start=0):
    """A slow log whose relation changes with a clock that is no feature."""
    noise = random.Random(start)
    rows = []
    for i in range(start, start + count):
        speed, load, heat = math.sin(i / 17), math.cos(i / 29), math.sin(i / 7)
        rows.append([speed, load, heat, speed * load + heat + 3 * (i >= 1000) + noise.gauss(0, 0.05)])
    return rows


def test_clean_rows_get_no_warning(train):
    assert train().summary["notes"]["warnings"] == []


def test_a_test_file_that_repeats_training_rows_is_noticed(train, table):
    test = table(sample_rows()[:10] + sample_rows(30, seed=1))
    assert "25% of the test rows repeat a training row" in train("--test-data", test).process.stderr


def test_zeros_of_an_idle_machine_are_no_code(train, table):
    rows = [[0, 0, 0, 0] if i % 20 == 0 else row for i, row in enumerate(sample_rows())]
    assert "--na" not in train("--data", table(rows)).process.stderr


@pytest.mark.parametrize("flags", ["--test-data later.csv --val-fraction 0.2", "--test-fraction 0 --patience 3"])
def test_a_log_is_noticed_where_only_validation_rows_are_held_out(train, table, flags):
    table(drifting_rows(100, 1000), "later.csv")
    assert train("--data", table(drifting_rows(400)), *flags.split()).summary["split"]["kind"] == "tail"


def test_tune_notices_a_log_without_test_rows(mlptrain, table):
    job = ("--data", table(drifting_rows(400)), "--trials", 1, "--epochs", 2, "--ensemble", 1, "--test-fraction", 0)
    assert "Held out the latest rows" in mlptrain("tune", *job).stderr


def test_drift_is_not_blamed_on_the_settings(train, table):
    flags = ("--test-data", table(drifting_rows(100, 1000), "later.csv"), "--val-fraction", 0.2, "--epochs", 100)
    run = train("--data", table(drifting_rows(400)), *flags, "--lr", 0.01)
    for text in run.process.stdout, run.files["report.html"].decode():
        assert "so those differ from the rows trained on" in text
        assert "more --epochs" not in text and "less --dropout" not in text


def test_a_falling_loss_asks_for_epochs_and_a_level_one_for_less_dropout(train):
    assert "more --epochs" in train("--epochs", 20).process.stdout
    level = ("--epochs", 2000, "--dropout", 0.8, "--lr", 0.01, "--hidden", "4,4")
    assert "less --dropout" in train(*level, out="level").process.stdout


def test_overfitting_is_named(train, table):
    noise = random.Random(0)
    rows = [[*row[:3], row[1] + noise.gauss(0, 0.3)] for row in sample_rows(100)]
    stdout = train("--data", table(rows), "--epochs", 1500, "--lr", 0.01, "--dropout", 0).process.stdout
    assert "so it overfits" in stdout and "--epochs" not in stdout


def test_a_tie_gets_no_advice(train, table):
    noise = random.Random(0)
    rows = [[*row[:3], row[1] + noise.gauss(0, 0.3)] for row in sample_rows(2000)]
    run = train("--data", table(rows), "--epochs", 30, "--dropout", 0.1)
    assert 0 < json.loads(run.files["analysis.json"])["linear"]["r2"] - run.summary["test"]["r2"] < 0.04
    assert "worse" not in run.process.stdout


@pytest.mark.parametrize("flags", ["--epochs 20", "--epochs 1 --bs 1000", "--epochs 20 --test-fraction 0 --json"])
def test_a_blow_up_names_the_rate(train, flags):
    run = train("--lr", 10, *flags.split())
    assert run.summary["unstable"]
    (warning,) = run.summary["notes"]["warnings"]
    assert "--lr 0.001" in warning and f"warning: {warning}" in run.process.stderr
    assert "more --epochs" not in run.process.stdout and "float32" not in run.process.stderr


@pytest.mark.parametrize("command", ["predict", "eval"])
def test_a_prediction_that_overflows_is_an_error(mlptrain, command):
    text = 'speed,mode,fan,amps,"=heat, C"\n1500,run,1,,\n1500,run,1,5,6\n-1.5e41,run,1,5,6\n'
    process = mlptrain(command, "--model", FIXTURES / "model_v1.safetensors", "--data", "-", input=text, code=2)
    assert 'data row 3: the prediction overflows, since "speed"' in process.stderr and process.stdout == ""


def test_an_input_that_is_missing_throughout_is_a_warning(mlptrain, train, table):
    dead = table([[row[0], "", *row[2:]] for row in sample_rows(20, seed=1)])
    warning = f"warning: Missing in every row of {dead}, so the model is blind to it: load."
    assert warning in train("--test-data", dead).process.stderr
    assert warning in mlptrain("predict", "--model", "run", "--data", dead).stderr
    assert "warning" not in mlptrain("predict", "--model", "run", "--data", "data.csv").stderr
    blank = table([*sample_rows(3), [""] * 4, *sample_rows(3)], "blank.csv")
    assert "warning: Every feature is missing in 1 row" in mlptrain("predict", "--model", "run", "--data", blank).stderr
