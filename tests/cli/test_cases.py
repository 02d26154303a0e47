"""Made-up files, each of which invites one kind of silently wrong answer."""

import json

import pytest
from conftest import FIXTURES, Run, safetensors_header

LEARN = "--epochs 300 --bs 32 --dropout 0"
LEARN_FAST = "--epochs 300 --bs 50 --hidden 16 --dropout 0 --lr 0.01"
WHOLE = "--epochs 1 --test-fraction 0"
MOTOR = {"speed": (665.2, 2956.0), "load": (1.08, 9.92), "amps": (3.73, 21.87)}


@pytest.fixture
def case(mlptrain, tmp_path):
    def train(name, flags="--epochs 1", **options):
        (file,) = (file for file in (FIXTURES / "cases" / name).iterdir() if file.stem in ("data", "train"))
        return Run(tmp_path / "run", mlptrain("--data", file, *flags.split(), "--out", "run", "--force", **options))

    return train


@pytest.fixture
def predict(mlptrain):
    def run(name, *flags, file="new.csv"):
        process = mlptrain("predict", "--model", "run", "--data", FIXTURES / "cases" / name / file, *flags)
        return [float(value) for value in process.stdout.split()[1:]]

    return run


def columns(run):
    description = json.loads(safetensors_header(run.model)["__metadata__"]["mlptrain"])
    return {column["name"]: column for column in description["features"] + description["targets"]}


def rows_used(run):
    return run.summary["rows"]["train"] + run.summary["rows"]["test"]


def warnings(run):
    return " ".join(run.summary["notes"]["warnings"])


@pytest.mark.parametrize(
    ("name", "flags", "rows", "ranges"),
    [
        ("arff-names-lost", "--names speed,load,amps", 20, MOTOR),
        ("header-has-spare-names", "", 20, MOTOR),
        ("r-write-table-row-names", "", 20, MOTOR),
        (
            "legend-below-table-with-comma",
            "",
            20,
            {"speed": (714.1, 2890.7), "load": (1.01, 9.76), "amps": (3.9, 20.63)},
        ),
        ("decimal-comma-after-idle-start", "", 1030, {"speed": (0, 2818.2), "load": (0, 9.83), "amps": (0, 23.431)}),
        (
            "scope-header-with-timebase",
            "--target CH2",
            30,
            {"CH1": (-1.92, 1.93), "CH2": (-3.46, 3.47)},
        ),
    ],
)
def test_an_ordinary_file_is_read_whole(case, name, flags, rows, ranges):
    run = case(name, f"{WHOLE} {flags}")
    assert rows_used(run) == rows
    assert {name: (column["min"], column["max"]) for name, column in columns(run).items()} == ranges


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("arff-names-lost", "--target amps", "--names"),
        ("first-of-two-joined-logs-lost", "--strict", ":502: another table starts here: its header differs"),
        ("thousands-mark-after-line-1000", "", "--decimal"),
    ],
)
def test_a_file_in_doubt_is_refused_with_a_remedy(case, name, flags, message):
    assert message in case(name, f"--epochs 1 {flags}", code=2).process.stderr


@pytest.mark.parametrize(
    ("name", "flags", "inputs"),
    [
        ("hour-dropped-as-counter", LEARN, 2),
        ("level-named-NA", LEARN, 5),
        ("off-is-a-setting", LEARN_FAST, 3),
        ("levels-that-differ-by-case", f"{LEARN_FAST} --exact-levels", 4),
    ],
)
def test_a_column_keeps_its_meaning(case, name, flags, inputs):
    summary = case(name, flags).summary
    assert summary["network"].startswith(f"{inputs}-") and summary["test"]["r2"] > 0.95


def test_spellings_with_different_targets_stay_apart(case):
    assert "spellings" not in warnings(case("levels-that-differ-by-case"))


def test_rows_that_begin_with_a_hash_are_data(case):
    run = case("rows-taken-for-comments")
    assert rows_used(run) == 90 and len(columns(run)["pump"]["levels"]) == 3


def test_a_shuffled_id_is_left_out(case):
    run = case("shuffled-id-used-as-feature")
    assert rows_used(run) == 60 and run.summary["features"] == ["speed", "load"]
    assert "Left out: ID" in run.process.stderr


def test_round_off_does_not_make_a_constant_a_feature(case, predict):
    run = case("constant-with-roundoff", LEARN)
    assert run.summary["features"] == ["speed", "load"] and "float32" not in run.process.stderr
    assert predict("constant-with-roundoff") == pytest.approx([14.30, 7.60, 21.01], abs=0.5)


def test_a_code_in_every_column_is_missing(case):
    run = case("code-200-in-all-columns")
    assert "-200 in temp (12 cells)" in run.process.stderr and "--not-na" in run.process.stderr
    assert (rows_used(run), run.summary["rows"]["dropped"], warnings(run)) == (188, 12, "")


def test_repeated_rows_are_named(case):
    assert "of the test rows repeat a training row" in warnings(case("repeated-rows-flatter-score"))


def test_a_blown_up_run_names_the_rate_and_nothing_else(case):
    process = case("blown-up-run-exits-0", "--epochs 20 --bs 32 --lr 10").process
    assert "--lr" in process.stderr and "float32" not in process.stderr and "--epochs" not in process.stdout


def test_a_headerless_file_without_its_target_has_the_other_columns(case, predict):
    case("headerless-predict-fewer-columns", f"--target column1 {LEARN}")
    assert predict("headerless-predict-fewer-columns") == pytest.approx([-0.87, -2.76, -2.99], abs=0.3)


def test_predict_remembers_the_decimal_mark(case, predict):
    name = "predict-forgets-decimal-mark"
    case(name)
    assert predict(name) == predict(name, file="train.csv")[:2]


@pytest.mark.parametrize(
    ("name", "flags", "rows"), [("predict-skips-empty-row", [], 3), ("predict-skips-known-level", ["--strict"], 4)]
)
def test_predict_answers_every_row(case, predict, name, flags, rows):
    case(name)
    assert len(predict(name, *flags)) == rows
