"""What training decides about a file reaches predict through the model, and the flags that choose columns."""

import json
import shutil

from conftest import FIXTURES, Run, safetensors_header, sample_rows, write_csv


def description(run):
    return json.loads(safetensors_header(run.model)["__metadata__"]["mlptrain"])


def test_predict_reads_a_file_as_training_did(mlptrain, train, tmp_path):
    lines = [f"{1 + i % 9}.{100 + 7 * i}\t{i % 7},5\t{i % 5}" for i in range(40)]
    (tmp_path / "log.txt").write_bytes("\n".join(["rpm\t°C\tamps", *lines, ""]).encode("cp1252"))
    (tmp_path / "new.txt").write_bytes("°C\trpm\n2\t1.500\n2\t1500\n".encode("cp1252"))
    train("--data", "log.txt", "--encoding", "WINDOWS-1252")
    _, first, second = mlptrain("predict", "--model", "run", "--data", "new.txt").stdout.split()
    assert first == second
    utf8 = mlptrain("predict", "--model", "run", "--data", "-", "--encoding", "UTF-8", input="°C\trpm\n2\t1500\n")
    assert utf8.stdout.split()[1:] == [first]


def test_the_model_remembers_names_for_a_file_with_no_header(mlptrain, train, tmp_path):
    first, *rows = sample_rows()
    write_csv(tmp_path / "bare.csv", first, rows)
    named = train(out="named")
    run = train("--data", "bare.csv", "--names", "speed,load,heat,amps")
    assert run.weights() == named.weights()
    expected = mlptrain("predict", "--model", "named", "--data", "data.csv").stdout
    assert mlptrain("predict", "--model", "run", "--data", "bare.csv").stdout == expected
    assert "trained on 4" in mlptrain("predict", "--model", "run", "--data", "-", input="1.5,2.5\n", code=2).stderr


def test_include_and_patterns_are_repeated_by_the_config_and_accepted_by_init(mlptrain, train, tmp_path):
    write_csv(
        tmp_path / "ids.csv",
        ["id", "speed", "load", "heat", "amps"],
        [[i, *row] for i, row in enumerate(sample_rows())],
    )
    run = train("--data", "ids.csv", "--include", "id", "--ignore", "l*,h*")
    assert run.summary["features"] == ["id", "speed"]
    mlptrain("train", "--config", "run/config.toml", "--out", "again")
    assert Run(tmp_path / "again").model == run.model
    train("--data", "ids.csv", "--init", "run", "--features", "i*,s*", out="more")
    assert (
        "--include" in train("--data", "ids.csv", "--init", "run", "--include", "heat", out="no", code=2).process.stderr
    )


def test_states_and_exact_levels_are_predicted(mlptrain, train, tmp_path):
    rows = [[["1", "2", "Off"][i % 3], ["mW", "MW"][i % 2], 10 * (i % 3 == 2) + 100 * (i % 2)] for i in range(120)]
    write_csv(tmp_path / "states.csv", ["valve", "unit", "y"], rows)
    train("--data", "states.csv", "--exact-levels", "--epochs", 300, "--lr", 0.01, "--dropout", 0)
    text = "valve,unit\n2,mW\nOff,mW\nOff,MW\n"
    predicted = mlptrain("predict", "--model", "run", "--data", "-", input=text).stdout.split()[1:]
    assert [round(float(value)) for value in predicted] == [0, 10, 110]
    mlptrain("export", "--model", "run", "--to", "m.onnx")
    assert b'["valve","valve=Off","unit=MW","unit=mW"]' in (tmp_path / "m.onnx").read_bytes()


def test_a_run_of_the_first_release_keeps_its_columns(mlptrain, tmp_path):
    shutil.copytree(FIXTURES / "run_first_columns", tmp_path / "run")
    mlptrain("resume", ".", "--epochs", 4, cwd=tmp_path / "run")
    run = Run(tmp_path / "run")
    assert run.summary["features"] == ["mode", "valve"]
    assert run.summary["network"] == "3-4-1"
