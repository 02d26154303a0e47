"""`train`: what its flags do, and what it writes."""

import json
import os
import pty
import re
import statistics

import pytest
from conftest import SAMPLE_HEADER, Run, sample_rows, write_csv


def test_a_run_learns_and_its_files_agree(train):
    run = train("--epochs", 300, "--lr", 0.01, "--dropout", 0, "--json")
    summary = run.summary
    assert json.loads(run.process.stdout) == summary
    assert run.process.stderr.splitlines()[0] == "device cpu (1 thread), engine cpu, precision fp32"
    assert run.process.stderr.splitlines()[1].startswith("using the CPU: ")
    assert (summary["target"], summary["features"]) == (["amps"], ["speed", "load", "heat"])
    assert summary["rows"] == {"train": 160, "val": 0, "test": 40, "dropped": 0}
    assert (summary["epochs"], summary["steps"]) == (300, 900)
    assert summary["test"]["r2"] > 0.99

    assert run.column("epoch") == list(range(1, 301))
    assert {row["val_loss"] for row in run.table("metrics.csv")} == {""}
    assert run.column("seconds") == sorted(run.column("seconds"))
    *phases, total = summary["seconds"].values()
    assert min(phases) >= 0 and sum(phases) <= total

    rows, actual, predicted = (run.column(name, "test_predictions.csv") for name in ("row", "actual", "predicted"))
    assert actual == [sample_rows()[int(row) - 1][3] for row in rows]
    errors = [a - p for a, p in zip(actual, predicted, strict=True)]
    assert summary["test"]["mse"] == pytest.approx(statistics.fmean(error**2 for error in errors), rel=1e-12)
    assert summary["test"]["mae"] == pytest.approx(statistics.fmean(map(abs, errors)), rel=1e-12)
    assert {"e_300-bs_64-lr_0.01.pt", "scatter.png", "loss.png", "report.html"} <= run.files.keys()
    assert not [name for name in run.files if name.startswith(".")]


def test_losses_are_in_the_targets_units(train):
    # Hardly moving, the network has the same error on the rows while it trains as when it is scored on them.
    run = train("--test-data", "data.csv", "--epochs", 1, "--lr", 1e-12, "--dropout", 0)
    assert run.column("train_loss") == [pytest.approx(run.summary["test"]["mse"], rel=1e-5)]


def test_validation_is_scored_without_dropout(train):
    run = train("--val-fraction", 0.25, "--dropout", 0.5)
    assert run.summary["rows"] == {"train": 120, "val": 40, "test": 40, "dropped": 0}
    assert run.column("val_loss")[-1] == pytest.approx(run.summary["val"]["mse"], rel=1e-5)
    assert run.summary["seconds"]["validation"] > 0


def test_several_targets_are_scored_apart(train):
    run = train("--target", "amps,speed")
    scores = run.summary["test"]["per_target"]
    assert list(scores) == ["amps", "speed"]
    assert scores["speed"]["rmse"] > 100 * scores["amps"]["rmse"]
    assert list(run.table("test_predictions.csv")[0])[1:3] == ["actual_amps", "predicted_amps"]
    assert run.column("train_loss")[0] == pytest.approx(1, abs=0.3)  # The mean of standardised errors.
    assert re.search(r"^  speed +R² ", run.process.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("flags", "steps"), [("--bs 100000", 5), ("--bs 159", 10), ("--bs 159 --drop-last", 5), ("--bs 1", 800)]
)
def test_any_batch_size_works(train, flags, steps):
    assert train(*flags.split()).summary["steps"] == steps


def test_each_training_flag_changes_the_weights_and_nothing_else_does(train):
    plain = train().weights()
    assert train("--threads", 3, "--checkpoint-every", 0, "--quiet", out="same").weights() == plain
    changes = "--seed 1", "--split-seed 1", "--split tail", "--lr 0.002", "--dropout 0.1", "--weight-decay 0.1"
    changes += "--schedule cosine", "--warmup 0.5", "--no-shuffle", "--drop-last", "--no-standardize", "--ignore heat"
    for number, flags in enumerate(changes):
        assert train(*flags.split(), out=f"run{number}").weights() != plain, flags


def test_the_reference_engine_walks_the_same_path(train):
    reference = train("--engine", "reference", out="reference")
    assert (reference.summary["engine"], reference.summary["precision"]) == ("reference", "fp64")
    assert train().column("train_loss") == pytest.approx(reference.column("train_loss"), rel=1e-5)


def test_without_test_rows_there_is_no_score(train):
    run = train("--test-fraction", 0)
    assert run.summary["test"] is None and run.summary["rows"]["train"] == 200
    assert "test_predictions.csv" not in run.files


def test_patience_keeps_the_best_weights(train):
    run = train("--epochs", 5000, "--lr", 0.05, "--patience", 4)
    losses = run.column("val_loss")
    best = losses.index(min(losses)) + 1
    assert run.summary["stopped_early"] and run.summary["best_epochs"] == [best]
    assert run.summary["epochs"] == len(losses) == best + 4
    assert train("--epochs", best, "--lr", 0.05, "--val-fraction", 0.1, out="short").weights() == run.weights()


def test_an_ensemble_is_its_members_trained_alone(train):
    ensemble = train("--ensemble", 2, "--seed", 5)
    alone = [train("--seed", seed, "--split-seed", 5, out=f"seed{seed}") for seed in (5, 6)]
    assert [ensemble.weights(0), ensemble.weights(1)] == [run.weights() for run in alone]
    for column in ("train_loss",), ("predicted", "test_predictions.csv"):
        means = [(a + b) / 2 for a, b in zip(*(run.column(*column) for run in alone), strict=True)]
        assert ensemble.column(*column) == pytest.approx(means)


def test_init_takes_the_weights_and_scaling_of_a_model(mlptrain, train, tmp_path):
    first = train("--epochs", 50, "--hidden", "8,12")
    write_csv(tmp_path / "new.csv", SAMPLE_HEADER[::-1], [row[::-1] for row in sample_rows(seed=1)])
    mlptrain("--data", "new.csv", "--init", "run", "--epochs", 1, "--lr", 1e-30, "--out", "run2")
    assert Run(tmp_path / "run2").weights() == first.weights()
    predictions = [mlptrain("predict", "--model", run, "--data", "new.csv").stdout for run in ("run", "run2")]
    assert predictions[0] == predictions[1]


@pytest.mark.parametrize("flags", ["--hidden 8", "--target speed", "--features speed,load", "--ignore heat"])
def test_flags_that_contradict_init_are_refused(train, flags):
    train()
    train("--init", "run", "--target", "AMPS", "--features", "heat,load,speed", out="agrees")
    stderr = train("--init", "run", *flags.split(), out="refused", code=2).process.stderr
    assert f"{flags.split()[0]} contradicts --init" in stderr


@pytest.mark.parametrize("flags", ["--lr 1e30", "--lr 1e30 --epochs 1 --bs 1000", "--lr 1e300 --epochs 1 --bs 1000"])
def test_divergence_names_the_epoch_and_a_remedy(train, flags):
    run = train(*flags.split(), code=4)
    assert re.fullmatch(
        r"error: training diverged in epoch 1: .*such as --lr 0\.001", run.process.stderr.splitlines()[-1]
    )
    assert "checkpoint.safetensors" in run.files and "model.safetensors" not in run.files


def test_the_default_folder_is_numbered_when_taken(mlptrain, data, tmp_path):
    for _ in range(2):
        mlptrain("--data", data, "--epochs", 1, "--hidden", 4)
    assert sorted(os.listdir(tmp_path / "runs")) == ["e_1-bs_4000-lr_0.001", "e_1-bs_4000-lr_0.001-2"]


@pytest.mark.parametrize(("flags", "code"), [("--data absent.csv", 2), ("--target volts", 2), ("--device cuda", 3)])
def test_a_refused_run_leaves_and_replaces_nothing(train, tmp_path, flags, code):
    train(*flags.split(), out="new/folder", code=code)
    assert os.listdir(tmp_path) == ["data.csv"]
    files = train().files
    assert train(*flags.split(), "--force", code=code).files == files


def test_trouble_with_the_folder_or_device_is_found_before_the_data_is_read(train):
    train()
    assert "--force" in train("--data", "absent.csv", code=2).process.stderr
    assert "cannot write to the folder" in train("--data", "absent.csv", out="data.csv/run", code=2).process.stderr
    train("--data", "absent.csv", "--device", "cuda", out="other", code=3)


def test_force_removes_only_the_files_of_a_run(train):
    run = train()
    own = {"notes.txt": b"mine", "e_9-bs_64-lr_0.001.pt": b"mine", "events.out.tfevents.1.host": b"mine"}
    for name, content in own.items():
        (run.path / name).write_bytes(content)
    files = train("--force", "--epochs", 2, "--test-fraction", 0).files
    assert own.items() <= files.items()
    assert "e_5-bs_64-lr_0.001.pt" not in files and "test_predictions.csv" not in files
    assert "over run/metrics.csv" in train("--force", "--data", "run/metrics.csv", code=2).process.stderr


def test_progress_is_a_few_plain_lines_off_a_terminal(train):
    lines = [line for line in train("--epochs", 500).process.stderr.split("\n") if line.startswith("epoch")]
    assert len(lines) <= 10 and re.fullmatch(r"epoch 500/500  loss \S+  \S+ rows/s", lines[-1])
    assert "epoch" not in train("--quiet", out="quiet").process.stderr


def test_progress_is_one_live_line_on_a_terminal(mlptrain, data):
    screen, terminal = pty.openpty()
    with mlptrain.start("--data", data, "--epochs", 10**9, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        try:
            while shown.count(b" left\x1b[K") < 2:
                shown += os.read(screen, 4096)
        finally:
            process.kill()
    os.close(screen)
    assert re.search(rb"(\repoch \d+/1000000000 +(loss \S+ +)?\S+ rows/s  [^\n]* left\x1b\[K){2}", shown)
