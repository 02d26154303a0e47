"""Codes for missing, many levels and a historian's long layout mean what the logger meant."""

import json
import random
from datetime import datetime, timedelta

import pytest
from conftest import SAMPLE_HEADER, rows_in, sample_rows, write_csv

LEARN = ("--epochs", 30, "--lr", 0.01, "--dropout", 0)


@pytest.fixture
def fit(train, tmp_path):
    def run(header, rows, *flags, out="run", **options):
        return train("--data", write_csv(tmp_path / f"{out}.csv", header, rows), *flags, out=out, **options)

    return run


def with_cells(column, *values):
    """The sample rows, with these values in turn in every tenth."""
    rows = sample_rows()
    for i, row in enumerate(rows[::10]):
        row[column] = values[i % len(values)]
    return rows


@pytest.mark.parametrize(
    ("column", "codes"), [(3, [-200]), (1, [-9999, -999]), (2, [65535]), (0, ["9.9e37"]), (2, [-3276.8])]
)
def test_a_code_far_from_its_column_is_a_missing_cell(fit, mlptrain, column, codes):
    coded, empty = (
        fit(SAMPLE_HEADER, with_cells(column, *codes)),
        fit(SAMPLE_HEADER, with_cells(column, ""), out="empty"),
    )
    assert coded.weights() == empty.weights()
    assert f"in {SAMPLE_HEADER[column]} (20 cells)" in coded.process.stderr
    for command in ("predict", "--status"), ("predict", "--live"), ("eval",):
        found, expected = (
            mlptrain(*command, "--model", "run", "--data", name).stdout for name in ("run.csv", "empty.csv")
        )
        assert found == expected
    mlptrain("resume", "run", "--epochs", 6)


@pytest.mark.parametrize(
    ("column", "value", "flags"), [(2, 0, ()), (2, 99.9, ()), (0, -1500, ()), (2, -200, ("--not-na", -200))]
)
def test_a_machine_at_rest_a_limit_and_a_named_value_are_data(fit, column, value, flags):
    assert "missing" not in " ".join(fit(SAMPLE_HEADER, with_cells(column, value), *flags).summary["notes"]["facts"])


@pytest.mark.parametrize(("value", "step"), [(99.9, 10), (-100, -10)])
def test_a_short_code_is_data_where_the_target_follows_it(fit, value, step):
    settings = [value if i % 4 == 3 else i % 4 * step for i in range(200)]
    rows = [
        [setting, load, setting / 10 + load] for setting, (_, load, *_) in zip(settings, sample_rows(), strict=True)
    ]
    assert (
        fit(["valve", "load", "flow"], rows).weights()
        == fit(["valve", "load", "flow"], rows, f"--not-na={value}", out="named").weights()
    )


def test_eval_drops_a_code_in_the_target_that_training_never_saw(fit, mlptrain, tmp_path):
    fit(SAMPLE_HEADER, sample_rows())
    write_csv(tmp_path / "new.csv", SAMPLE_HEADER, with_cells(3, -9999))
    assert json.loads(mlptrain("eval", "--model", "run", "--data", "new.csv", "--json").stdout)["rows"]["dropped"] == 20


def of_levels(levels, count, effect):
    generator = random.Random(0)
    effects = {level: generator.gauss(0, effect) for level in levels}
    return [
        [level, a, a + effects[level] + generator.gauss(0, 0.3)]
        for level, a in ((generator.choice(levels), generator.gauss(0, 1)) for _ in range(count))
    ]


def test_many_levels_become_their_mean_target(fit, mlptrain):
    run = fit(["kind", "a", "y"], of_levels([f"k{i}" for i in range(700)], 7000, effect=3), *LEARN, "--epochs", 5)
    assert run.summary["network"].startswith("2-") and run.summary["test"]["r2"] > 0.9
    answers = rows_in(mlptrain("predict", "--model", "run", "--data", "-", "--status", input="kind,a\nk1,0\nnew,0\n"))
    assert [row["status"] for row in answers] == ["ok", "unseen: kind"]
    whole = fit(
        ["kind", "a", "y"], of_levels([f"k{i}" for i in range(700)], 7000, effect=3), *LEARN, "--epochs", 6, out="whole"
    )
    mlptrain("resume", "run", "--epochs", 6)
    assert run.weights() == whole.weights()


def test_a_levels_mean_does_not_leak_a_rows_own_target(fit):
    """The levels explain part of the target. With a leak, the training loss would fall far below the test error."""
    rows = [
        [level, random.Random(i).random(), y]
        for i, (level, _, y) in enumerate(of_levels([f"k{i}" for i in range(1000)], 4000, 1))
    ]
    run = fit(["kind", "a", "y"], rows, *LEARN, "--epochs", 5)
    assert run.column("train_loss")[-1] > 0.95 * run.summary["test"]["mse"]


def test_retraining_on_some_levels_keeps_their_stored_means(fit):
    rows = of_levels([f"k{i}" for i in range(60)], 6000, effect=3)
    fit(["kind", "a", "y"], rows[:2000], *LEARN, "--epochs", 5, "--bs", 32)
    high = {level for level, a, y in rows if y - a > 3}
    later = [row for row in rows[2000:] if row[0] in high]
    run = fit(["kind", "a", "y"], later, "--init", "run", *LEARN, "--bs", 32, out="later")
    assert run.summary["test"]["r2"] > 0.85


def test_a_declared_category_keeps_levels_that_repeat_late(fit):
    rows = [[f"m{i}", i % 7, i % 5] for _ in range(2) for i in range(70_000)]
    run = fit(["meter", "a", "y"], rows, "--category", "meter", "--split", "random", "--epochs", 1)
    assert run.summary["network"].startswith("2-")


def test_declared_numbers_are_levels(fit):
    rows = of_levels(list(range(1, 21)), 600, effect=3)
    declared = fit(["recipe", "a", "y"], rows, *LEARN, "--category", "recipe")
    assert declared.summary["network"].startswith("21-") and declared.summary["test"]["r2"] > 0.95


@pytest.mark.parametrize(("effect", "inputs"), [(5, 3), (0, 2)])
def test_spellings_merge_only_where_the_target_does_not_tell_them_apart(fit, effect, inputs):
    rows = [[unit, a, a + effect * (unit == "MW")] for unit, a, _ in of_levels(["mW", "MW"], 300, 0)]
    rows = [*rows, *[["kW", a, a] for _, a, _ in rows[:50]]]
    assert fit(["unit", "a", "y"], rows).summary["network"].startswith(f"{inputs + 1}-")


TIMES = [datetime(2024, 5, 1) + timedelta(minutes=i) for i in range(200)]


def samples():
    """Speed is logged each minute, load each third, and the laboratory's amps each second."""
    rows = list(zip(TIMES, sample_rows(), strict=True))
    long = [
        [time, tag, row[column]]
        for tag, column, step in (("speed", 0, 1), ("load", 1, 3), ("amps", 3, 2))
        for time, row in rows[::step]
    ]
    wide = [[time, rows[i // 3 * 3][1][1], row[0], "" if i % 2 else row[3]] for i, (time, row) in enumerate(rows)]
    return long, wide


@pytest.mark.parametrize("order", [lambda rows: rows, sorted, lambda rows: sorted(rows, reverse=True)])
def test_a_long_layout_is_the_wide_table_of_last_known_values(fit, mlptrain, order):
    long, wide = samples()
    run = fit(["time", "tag", "value"], order(long), "--target", "amps", "--history", 5)
    assert run.weights() == fit(["time", "load", "speed", "amps"], wide, "--history", 5, out="wide").weights()
    found, expected = (
        mlptrain("predict", "--model", "run", "--data", name, "--keep", "time").stdout
        for name in ("run.csv", "wide.csv")
    )
    assert found == expected
    mlptrain("resume", "run", "--epochs", 6)


def test_a_long_layout_may_have_a_file_for_each_tag_and_other_names(fit, train, tmp_path):
    long, wide = samples()
    (tmp_path / "tags").mkdir()
    for tag in "speed", "load", "amps":
        write_csv(
            tmp_path / "tags" / f"{tag}.csv",
            ["at", "what", "how much", "good"],
            [[*row, 1] for row in long if row[1] == tag],
        )
    run = train("--data", "tags", "--long", "what,how much", "--target", "amps")
    assert run.weights() == fit(["time", "load", "speed", "amps"], wide, out="wide").weights()


def test_mixed_quantities_and_mixed_machines_are_refused(fit):
    long, _ = samples()
    assert 'a row for each time and "tag"' in fit(["time", "tag", "value"], long, code=2).process.stderr
    two = [[*row, "a"] for row in long] + [[time, tag, 2 * value, "b"] for time, tag, value in long]
    header = ["time", "tag", "value", "host"]
    assert "--group" in fit(header, two, "--target", "amps", code=2).process.stderr
    assert fit(header, two, "--target", "amps", "--group", "host").summary["groups"]["test"] == ["b"]


@pytest.mark.parametrize("newest_first", [False, True])
def test_no_tag_gets_a_later_value_from_a_repeated_hour(fit, mlptrain, newest_first):
    times = [datetime(2024, 10, 27) + timedelta(minutes=i - (60 if i >= 180 else 0)) for i in range(400)]
    long = [[time, tag, i * i] for i, time in enumerate(times) for tag in "ay" if tag == "a" or i % 13 == 0]
    run = fit(["time", "tag", "value"], long[::-1] if newest_first else long, "--target", "y")
    assert "60 times" in run.process.stderr
    rows = rows_in(mlptrain("predict", "--model", "run", "--data", "run.csv", "--keep", "a,y"))
    assert len(rows) == 280 and all(row["a"] == row["y"] for row in rows if row["y"])


def test_tags_whose_clock_passes_midnight_without_a_date_are_refused(fit):
    long = [[(time - timedelta(hours=1)).time(), tag, value] for time, tag, value in samples()[0]]
    assert "pass midnight" in fit(["time", "tag", "value"], long, "--target", "amps", code=2).process.stderr


def test_names_alone_do_not_make_a_long_layout(fit):
    rows = [[time, *row[1:]] for time, row in zip(TIMES, sample_rows(), strict=True)]
    assert fit(["time", "signal", "heat", "value"], rows).summary["network"].startswith("2-")
    assert "no data rows" in fit(["time", "tag", "value"], [], "--time", "time", out="empty", code=2).process.stderr
