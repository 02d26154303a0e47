"""Ranks, whitening and pairs."""

import json
import math
import random

import pytest
from conftest import Run, rows_in, safetensors_header, sample_rows, write_csv
from test_header import answers, shell  # noqa: F401

LEARN = ("--epochs", 10, "--bs", 32, "--lr", 0.01, "--dropout", 0, "--schedule", "cosine", "--split", "random")
KINDS = [
    ("--rank",),
    ("--pairs", "--whiten"),
    ("--whiten",),
    ("--rank", "--whiten", "--bins", 4),
    ("--whiten", "--linear", "--quantiles", 0.9),
]


@pytest.fixture
def data(tmp_path):
    """The usual table, but its heat follows its speed, so that those two make a pair."""
    rows = [[speed, load, heat + speed / 50, amps] for speed, load, heat, amps in sample_rows()]
    return write_csv(tmp_path / "data.csv", ["speed", "load", "heat", "amps"], rows)


@pytest.fixture
def twins(tmp_path):
    """Two sensors that nearly agree, and a target that depends on their difference alone."""
    generator = random.Random(0)
    pairs = [(generator.gauss(0, 1), generator.gauss(0, 1)) for _ in range(1000)]
    return write_csv(tmp_path / "twins.csv", list("aby"), [[a, a + 0.02 * d, abs(d)] for a, d in pairs])


@pytest.mark.parametrize("flag", ["--whiten", "--pairs"])
def test_components_show_the_difference_between_inputs_that_move_together(train, twins, flag):
    assert train("--data", twins, *LEARN).summary["test"]["r2"] < 0.5
    assert train("--data", twins, *LEARN, flag, out="white").summary["test"]["r2"] > 0.95


def pairs_of(run):
    """For each component, the names of the inputs in it."""
    fields = json.loads(safetensors_header(run.model)["__metadata__"]["mlptrain"])["input_maps"]["pairs"]
    names, count = [run.summary["features"][i] for i in fields["whitened"]], len(fields["whitened"])
    rows = [fields["weights"][i * count : (i + 1) * count] for i in range(len(fields["biases"]))]
    return [" ".join(name for name, weight in zip(names, row, strict=True) if weight) for row in rows]


def test_pairs_are_the_sixteen_closest_and_no_copies(train, tmp_path):
    generator = random.Random(0)

    def paired(name, header, row):
        file = write_csv(tmp_path / f"{name}.csv", [*header, "y"], [[*row(), generator.random()] for _ in range(500)])
        return pairs_of(train("--data", file, "--include", "*", "--pairs", "--epochs", 1, out=name))

    def few():
        a, b, c, d = (generator.gauss(0, 1) for _ in range(4))
        return [a, b, 0.3 * c - a, d, 2 * d]

    def many():
        bases = [generator.gauss(0, 1) for _ in range(20)]
        return bases + [base + 0.8**i * generator.gauss(0, 1) for i, base in enumerate(bases)]

    assert paired("few", "abcde", few) == ["a c", "a c"]
    assert paired("none", "ab", lambda: few()[:2]) == []
    header = [f"{side}{i}" for side in "ab" for i in range(20)]
    assert paired("many", header, many)[::2] == [f"a{i} b{i}" for i in range(19, 3, -1)]


def test_ranks_tame_a_skewed_input_and_are_flat_far_beyond_it(train, mlptrain, tmp_path):
    generator = random.Random(0)
    rows = [[math.exp(4 * z), z] for z in (generator.gauss(0, 1) for _ in range(1000))]
    job = ("--data", write_csv(tmp_path / "skewed.csv", list("xy"), rows), *LEARN)
    assert train(*job, out="plain").summary["test"]["r2"] < 0.8
    assert train(*job, "--rank").summary["test"]["r2"] > 0.99
    one, far, farther = rows_in(mlptrain("predict", "--model", "run", "--data", "-", input="x\n1\n1e9\n1e12\n"))
    assert float(one["predicted_y"]) == pytest.approx(0, abs=0.1) and far == farther


def test_ranks_resolve_the_bulk_beside_huge_outliers(train, tmp_path):
    rows = [[3.7e5 + i if i % 250 == 0 else x, x] for i, (_, x, *_) in enumerate(sample_rows(1000))]
    run = train("--data", write_csv(tmp_path / "spikes.csv", list("xy"), rows), *LEARN, "--rank")
    assert run.summary["test"]["mae"] < 0.02


def test_a_ranked_model_can_learn_a_new_range(train, mlptrain, tmp_path):
    def table(name, reach):
        return write_csv(tmp_path / name, list("xy"), [[reach * x, reach * x] for _, x, *_ in sample_rows(1000, reach)])

    train("--data", table("low.csv", 1), *LEARN, "--rank")
    mlptrain("--init", "run", "--data", table("high.csv", 2), *LEARN, "--epochs", 40, "--out", "later")
    assert Run(tmp_path / "later").summary["test"]["rmse"] < 0.05


def test_tune_finds_the_difference_and_its_config_repeats_it(mlptrain, twins, tmp_path):
    job = ("--data", twins, "--trials", 8, "--epochs", 10, "--hidden", "16,16")
    run = Run(tmp_path / "run", mlptrain("tune", *job, "--out", "run"))
    assert max(run.table("tuning.csv"), key=lambda row: float(row["weight"]))["pairs"] == "true"
    mlptrain("--config", "run/config.toml", "--out", "again")
    assert Run(tmp_path / "again").model == run.model


def test_they_are_fitted_to_the_training_rows_alone(train, tmp_path):
    header = ["speed", "load", "heat", "amps"]
    wild = [[100 * cell for cell in row] for row in sample_rows(50, seed=1)]
    models = [
        train("--rank", "--whiten", "--test-data", write_csv(tmp_path / "test.csv", header, rows), out=out).model
        for out, rows in (("tame", sample_rows(50, seed=1)), ("wild", wild))
    ]
    assert models[0] == models[1]


def test_constant_repeated_and_two_valued_inputs_do_no_harm(train, tmp_path):
    rows = [[a, 2 * a, 7, i % 2, a + i % 2] for i, (_, a, *_) in enumerate(sample_rows(400))]
    file = write_csv(tmp_path / "odd.csv", list("abcdy"), rows)
    run = train("--data", file, "--include", "*", "--rank", "--whiten", "--pairs", "--bins", 4, *LEARN)
    assert run.summary["test"]["r2"] > 0.99


@pytest.mark.parametrize("flags", KINDS)
def test_the_stored_model_is_the_one_that_was_scored_and_goes_on(train, mlptrain, data, tmp_path, flags):
    run, whole = train(*flags), train(*flags, "--epochs", 9, out="whole")
    mlptrain("resume", "run", "--epochs", 9)
    assert run.model == whole.model

    def predicted(model, *more):
        printed = mlptrain("predict", "--model", model, "--data", data, *more)
        return [float(row["predicted_amps"]) for row in rows_in(printed)]

    found = predicted("run")
    assert predicted("run", "--live") == found
    assert [found[int(row["row"]) - 1] for row in run.table("test_predictions.csv")] == run.column(
        "predicted", "test_predictions.csv"
    )
    other = write_csv(tmp_path / "other.csv", ["speed", "load", "heat", "amps"], sample_rows(100, seed=1))
    rows = data if "--linear" in flags else other  # The ridge is fitted anew.
    mlptrain("--init", "run", "--data", rows, "--epochs", 1, "--lr", 1e-12, "--out", "later")
    assert predicted("later") == pytest.approx(found, abs=1e-4)


@pytest.mark.parametrize("kind", ["c", "c++", "m4"])
def test_the_header_prepares_each_networks_inputs(train, mlptrain, answers, kind):  # noqa: F811
    specs = ("rank", "whiten bins=3", "bins=3", "rank whiten bins=3 activation=silu", "pairs", "rank pairs whiten")
    train(*(word for spec in specs for word in ("--member", spec)))
    mlptrain("export", "--model", "run", "--to", "model.h")
    rows = [row[:3] for row in sample_rows(50, seed=1)] + [[9000, -4, 60], [0, 3, 1e4]]
    text = "speed,load,heat\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    expected = rows_in(mlptrain("predict", "--model", "run", "--data", "-", input=text))
    found = [numbers[0] for numbers in answers(kind, [[1, *row] for row in rows])]
    assert found == pytest.approx([float(row["predicted_amps"]) for row in expected], rel=1e-5)


def test_what_cannot_hold_them_says_so(train, mlptrain, data):
    train("--rank")
    assert "export it as .onnx" in mlptrain("export", "--model", "run", "--to", "model.pt", code=2).stderr
    assert "--whiten contradicts --init" in mlptrain("--init", "run", "--data", data, "--whiten", code=2).stderr
