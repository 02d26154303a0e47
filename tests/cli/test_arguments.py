"""Flags, --help, --version and --config."""

import os
import re
import shlex
import subprocess
import sys

import pytest
from conftest import PROGRAM, ROOT, SAMPLE_HEADER, Run, sample_rows, write_csv


def test_help_lists_commands_defaults_and_examples(mlptrain):
    text = mlptrain("--help").stdout
    assert re.search(r"^  resume +Go on", text, re.MULTILINE)
    assert re.search(r"--epochs N +Passes over the training rows \[default: 10000\]", text)
    assert "mlptrain --data amps.csv --epochs 10000 --bs 4000" in text
    assert mlptrain("help", "resume").stdout == mlptrain("resume", "-h").stdout


def test_the_manuals_tables_are_those_of_the_program():
    script = [sys.executable, ROOT / "scripts" / "settings_page.py", PROGRAM]
    page = subprocess.check_output(script, text=True)
    assert "| `--epochs N` | 10000 | Passes over the training rows | `train` |" in page
    assert (ROOT / "docs" / "settings.md").read_text() == page, "make docs/settings.md again with that script"


def test_curve_passes_over_a_configs_checkpoint_interval_but_has_no_such_flag(mlptrain, train):
    train()
    mlptrain("curve", "--config", "run/config.toml", "--out", "curve")
    assert "unknown flag" in mlptrain("curve", "--data", "data.csv", "--checkpoint-every", 5, code=2).stderr


def test_version_names_the_commit_and_the_cuda_build(mlptrain):
    assert re.match(r"mlptrain \d+\.\d+\.\d+ \(commit \S+\)\n(CUDA \d|CPU-only build)", mlptrain("--version").stdout)


@pytest.mark.parametrize(
    "flags",
    [
        "--epochs 0",
        "--epochs 1.5",
        "--epochs 99999999999999999999",
        "--bs -1",
        "--lr 0",
        "--lr nan",
        "--lr 0,01",
        "--dropout 1",
        "--hidden 16,,16",
        "--hidden 4097",
        "--hidden " + ",".join(["4"] * 17),
        "--seed -1",
        "--test-fraction 1",
        "--split middle",
        "--schedule linear",
        "--ensemble 0",
        "--threads 0",
        "--device gpu",
        "--engine fast",
        "--precision tf32 --device cpu",
        "--patience 3 --val-fraction 0",
        "--out ''",
        "--epocs 3",
        "--epochs",
    ],
)
def test_a_bad_flag_is_named_and_leaves_nothing(mlptrain, tmp_path, flags):
    process = mlptrain("--data", "unread.csv", *shlex.split(flags), code=2)
    assert process.stderr.count(flags.split()[0]) == 1 and process.stderr.count("\n") == 1
    assert process.stdout == "" and os.listdir(tmp_path) == []


def test_a_missing_or_unknown_command_is_explained(mlptrain):
    assert "--help" in mlptrain(code=2).stderr
    assert "--data is required" in mlptrain("--epochs", 3, code=2).stderr
    assert "RUN is required" in mlptrain("resume", code=2).stderr
    assert 'unknown command "\\x1b[31m"' in mlptrain("\x1b[31m", code=2).stderr


def test_flags_override_a_config_file(mlptrain, data, tmp_path):
    (tmp_path / "job.toml").write_text(
        'data = "data.csv"\nepochs = 1_000\nhidden = [\n  8,\n  4,\n]\nlr = 1e-2\nno_shuffle = true\n'
        'drop-last = true\nout = "a#b"\n'
    )
    mlptrain("--config", "job.toml", "--epochs", 2, "--drop-last=false")
    options = Run(tmp_path / "a#b").summary["options"]
    wanted = {"epochs": 2, "hidden": [8, 4], "lr": 0.01, "no_shuffle": True, "drop_last": False, "data": str(data)}
    assert {name: options[name] for name in wanted} == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nepocs = 3", 'job.toml:2: unknown setting "epocs"'),
        ("[train]\nepochs = 3", "no [heading]"),
        ("epochs = 0", "job.toml:1: --epochs: expected a whole number"),
        ("epochs = [1, 2]", "expected one value"),
        ("hidden = []", "--hidden"),
        ("epochs = ", "job.toml:1: not valid TOML"),
        ("seed = 99999999999999999999", "job.toml:1: "),
        ("lr = 1e999", "job.toml:1: "),
        pytest.param("hidden = " + "[" * 5000, "nested too deeply", id="deep"),
        (None, "cannot read job.toml"),
    ],
)
def test_a_bad_config_file_is_explained(mlptrain, data, tmp_path, text, message):
    if text is not None:
        (tmp_path / "job.toml").write_text(text)
    assert message in mlptrain("--data", data, "--config", "job.toml", code=2).stderr


def test_the_saved_config_and_the_command_each_repeat_the_run(mlptrain, train, tmp_path):
    name = 'I, "rms" \\ it\'s $µ'
    awkward = write_csv(tmp_path / "my data.csv", [*SAMPLE_HEADER[:3], name], sample_rows())
    flags = ("--target", name.replace(",", "\\,"), "--seed", 3, "--split-seed", 0, "--schedule", "cosine")
    first = train("--data", awkward.name, *flags, "--warmup", 0, "--patience", 9, "--drop-last", "--na", "-9,x")
    assert first.summary["target"] == [name]

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    mlptrain("--config", first.path / "config.toml", "--out", "a", cwd=elsewhere)
    mlptrain(*shlex.split(first.summary["command"])[1:], "--out", "b", cwd=elsewhere)
    for again in Run(elsewhere / "a"), Run(elsewhere / "b"):
        assert again.model == first.model
        assert again.summary["options"] == first.summary["options"]


def test_the_command_line_overrides_or_clears_a_configs_test_data(mlptrain, train, tmp_path):
    write_csv(tmp_path / "test.csv", SAMPLE_HEADER, sample_rows(7, seed=1))
    both = train("--test-data", "test.csv", "--test-fraction", 0.1, "--ignore", "heat")
    assert both.process.stderr.startswith("device ")
    assert "warning: --test-fraction has no effect beside --test-data" in both.process.stderr

    def repeat(*flags):
        assert "warning" not in mlptrain("--config", "run/config.toml", *flags, "--out", "again", "--force").stderr
        summary = Run(tmp_path / "again").summary
        return summary["rows"]["test"], len(summary["features"])

    assert repeat() == (7, 2)
    assert repeat("--test-fraction", 0.5) == (100, 2)
    assert repeat("--test-data", "", "--ignore", "") == (20, 3)
    assert "--target" in train("--target", "", out="unset", code=2).process.stderr


def test_a_replaced_path_is_named(train, tmp_path):
    write_csv(tmp_path / "second.csv", SAMPLE_HEADER, sample_rows(50))
    run = train("--data", "second.csv")
    assert 'warning: --data is given more than once, and the last, "second.csv", replaces' in run.process.stderr
    assert run.summary["rows"]["train"] == 40


@pytest.mark.parametrize("start", ["run", "run/model.safetensors"])
def test_a_run_that_replaced_its_initial_model_can_be_repeated(mlptrain, train, tmp_path, start):
    train()
    model = train("--init", start, "--force").model
    for out in "again", "run":
        mlptrain("--config", "run/config.toml", "--out", out, "--force")
        assert Run(tmp_path / out).model == model


def test_text_that_is_not_utf8_is_resumed_and_repeated(mlptrain, train, data, tmp_path):
    latin = data.rename(tmp_path / os.fsdecode(b"m\xe9tre 100%.csv"))
    run = train("--data", latin, "--na", os.fsdecode(b"\xb0"), errors="replace")
    mlptrain("resume", "run", "--epochs", 6, errors="replace")
    command = run.summary["command"].replace("mlptrain", shlex.quote(str(PROGRAM)), 1)
    subprocess.run(command + " --device cpu --out again", shell=True, cwd=tmp_path, check=True, capture_output=True)
    assert Run(tmp_path / "again").model == run.model


def test_a_clamped_batch_is_announced(train):
    assert "--bs 161 is more than the training rows" in train("--bs", 161).process.stderr
    assert "--bs" not in train("--bs", 160, out="whole").process.stderr
