"""What the second release stored still opens, and a checkpoint's plan leaves nothing to choose again."""

import json
import shutil

import pytest
from conftest import FIXTURES, SAMPLE_HEADER, Run, rows_in, safetensors_header, sample_rows, write_csv


@pytest.fixture
def stored(tmp_path):
    return Run(shutil.copytree(FIXTURES / "second_release", tmp_path, dirs_exist_ok=True))


def test_its_model_predicts_as_it_did(mlptrain, stored):
    predicted = rows_in(mlptrain("predict", "--model", "run", "--data", "data.csv"))
    expected = stored.column("predicted_amps", "predictions.csv")
    assert [float(row["predicted_amps"]) for row in predicted] == pytest.approx(expected, abs=1e-5)


def test_its_run_resumes_by_migration_and_then_by_its_plan(mlptrain, stored):
    run = Run(stored.path / "run")
    for epochs in 3, 5:
        mlptrain("resume", "run", "--epochs", epochs)
        assert "mlptrain_plan" in safetensors_header(run.files["checkpoint.safetensors"])["__metadata__"]
    assert run.column("train_loss") == pytest.approx(stored.column("train_loss", "unbroken_metrics.csv"), rel=1e-5)


def test_its_sweep_goes_on_in_the_folder_that_it_named(mlptrain, stored):
    lists = ("--hidden", 4, "--epochs", 2, "--bs", 16, "--lr", "0.01,0.03", "--split", "random")
    summary = json.loads(
        mlptrain("sweep", "--data", "data.csv", "--na", -999, "--ignore", "unit", *lists, "--json").stdout
    )
    assert (summary["out"], summary["finished"]) == ("runs/sweep-c1c519df", 2)


def test_a_resumed_run_keeps_its_columns_whatever_the_file_now_suggests(mlptrain, train, tmp_path):
    rows = sample_rows()
    write_csv(tmp_path / "data.csv", ["spare", *SAMPLE_HEADER], [[0, *row] for row in rows])
    first = train("--bins", 4, "--epochs", 2).summary
    whole = train("--bins", 4, out="whole")
    write_csv(tmp_path / "data.csv", ["spare", *SAMPLE_HEADER], [[i % 7, *row] for i, row in enumerate(rows)])
    mlptrain("resume", "run", "--epochs", 5)
    run = Run(tmp_path / "run")
    assert run.model == whole.model
    assert run.summary["notes"] == first["notes"] and "Left out: spare (constant)." in first["notes"]["facts"]


@pytest.mark.parametrize("name", ["two_dates", "year_first", "blank_dates"])
def test_its_runs_resume_with_the_times_that_it_read(mlptrain, stored, name):
    run = Run(stored.path / name)
    mlptrain("resume", name, "--epochs", 2)
    assert run.column("train_loss") == pytest.approx(stored.column(name, "losses_by_time.csv"), rel=1e-5)
