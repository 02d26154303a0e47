"""By default, no held-out row has a relative among the training rows, and independent rows are split at random."""

import datetime
import json
import random
import shutil

import pytest
from conftest import FIXTURES, Run, rows_in, write_csv

HEADER = ["a", "b", "c", "y"]
START = datetime.datetime(2024, 1, 1)


@pytest.fixture(autouse=True)
def seeded():
    random.seed(1)


def noise(count=4, deviation=1.0):
    return [round(random.gauss(0, deviation), 5) for _ in range(count)]


def near(centre, deviation=0.02):
    return [round(each + step, 5) for each, step in zip(centre, noise(len(centre), deviation), strict=True)]


def wandering(count):
    rows = [noise()]
    while len(rows) < count:
        rows.append(near([0.99 * each for each in rows[-1]], 0.14))
    return rows


def independent(count):
    return [[*x, round(x[0] + x[1] ** 2, 5)] for x in (noise(3) for _ in range(count))]


def timed(rows):
    return [[START + datetime.timedelta(minutes=i), *row] for i, row in enumerate(rows)]


def shuffled(rows):
    return random.sample(rows, len(rows))


def parts(count, name="P{}".format):
    centres = [noise() for _ in range(count)]
    return shuffled([[name(part), *near(centre)] for part, centre in enumerate(centres) for _ in range(4)])


def held_out(run):
    return sorted(int(row) - 1 for row in run.column("row", "test_predictions.csv"))


@pytest.fixture
def fit(train, tmp_path):
    def run(header, rows, *flags, out="run"):
        return train("--data", write_csv(tmp_path / f"{out}.csv", header, rows), "--epochs", 1, *flags, out=out)

    return run


def test_a_log_is_known_by_its_neighbours(fit):
    run = fit(HEADER, wandering(500), "--calibrate", 0.1, "--val-fraction", 0.1)
    assert held_out(run) == list(range(400, 500))
    assert run.summary["split"]["kind"] == run.summary["options"]["split"] == "tail"
    assert "Held out the latest rows, since the rows resemble their neighbours" in run.process.stderr
    assert "--split random" in run.process.stderr


def test_a_shuffled_log_is_put_in_order_by_its_time(fit):
    rows = shuffled(timed(independent(300)))
    run = fit(["time", *HEADER], rows)
    assert min(rows[row][0] for row in held_out(run)) == START + datetime.timedelta(minutes=240)


def test_dates_that_do_not_order_a_log_are_not_its_time(fit):
    rows = [[START + datetime.timedelta(days=random.randrange(300)), *row] for row in wandering(500)]
    assert held_out(fit(["due", *HEADER], rows)) == list(range(400, 500))


def test_a_running_clock_beats_a_date_that_contradicts_it(fit):
    rows = [[START.date(), i / 2, *row] for i, row in enumerate(wandering(500))]
    assert held_out(fit(["start", "time_s", *HEADER], rows[::-1])) == list(range(100))


def test_a_grade_that_keeps_coming_back_in_a_log_is_a_feature(fit):
    setpoints = [noise() for _ in range(6)]
    grades = [random.randrange(6) for _ in range(60)]
    rows = [[f"grade{grade}", *near(setpoints[grade])] for grade in grades for _ in range(10)]
    run = fit(["time", "grade", *HEADER], timed(rows))
    assert held_out(run) == list(range(480, 600)) and run.summary["network"].startswith("9-")


def test_a_family_does_not_make_its_products_ids(fit):
    products = [random.randrange(60) for _ in range(1000)]
    rows = [[f"P{product}", "ABCDEFG"[product * 5 % 7], *noise(2)] for product in products]
    header = ["product", "family", "a", "y"]
    assert fit(header, rows).weights() == fit(header, rows, "--split", "random", out="random").weights()


def test_history_makes_a_log(fit):
    assert held_out(fit(HEADER, independent(200), "--history", 5)) == list(range(160, 200))


def test_a_log_whose_charge_only_falls_is_no_sorted_table(fit):
    rows = [[*row[:3], 100 - i / 10] for i, row in enumerate(wandering(1000))]
    assert fit(HEADER, rows).summary["split"]["kind"] == "tail"


def test_a_folder_is_cut_between_two_files(train, tmp_path):
    (tmp_path / "logs").mkdir()
    for session, length in enumerate([50, 41, 37, 60, 33, 52, 45]):
        centre = noise()
        write_csv(tmp_path / "logs" / f"{session}.csv", HEADER, [near(centre) for _ in range(length)])
    run = train("--data", "logs")
    assert held_out(run) == list(range(273, 318))
    assert run.summary["options"]["together"] == ["file"]


@pytest.mark.parametrize(
    ("count", "name", "flags"),
    [
        (20, "P{}".format, ()),
        (700, "P{}".format, ()),  # These are more words than a column keeps.
        (100, lambda part: 7 * part % 101, ()),
        (100, "P{}".format, ("--ignore", "part")),
        (100, "P{}".format, ("--features", "a,b")),
    ],
)
def test_the_rows_of_a_part_stay_together_also_when_resumed_or_repeated(fit, mlptrain, tmp_path, count, name, flags):
    rows = parts(count, name)
    run = fit(["part", *HEADER], rows, *flags)
    tested = held_out(run)
    assert len(tested) == 4 * len({rows[row][0] for row in tested}) == 4 * count // 5
    assert run.summary["split"]["together"] == ["part"]
    mlptrain("resume", run.path, "--epochs", 2)
    mlptrain("--config", run.path / "config.toml", "--out", "again")
    assert held_out(run) == held_out(Run(tmp_path / "again")) == tested
    assert run.weights() == Run(tmp_path / "again").weights()


def test_copies_stay_together_though_their_row_numbers_differ(fit, mlptrain):
    rows = shuffled([noise() for _ in range(100)] * 3)
    run = fit(["row", *HEADER], [[i, *row] for i, row in enumerate(rows)])
    tested = held_out(run)
    assert len(tested) == 3 * len({tuple(rows[row]) for row in tested}) == 60
    mlptrain("resume", run.path, "--epochs", 2)
    assert held_out(run) == tested


def grid():
    return [[a, b, c, a * b + c * c + noise(1)[0]] for a in range(10) for b in (5, 1, 3, 9) for c in range(12)]


TABLES = {
    "in no order": lambda: independent(600),
    "sorted by the target": lambda: sorted(independent(600), key=lambda row: row[-1]),
    "sorted by a feature": lambda: sorted(independent(600), reverse=True),
    "a grid": grid,
    "with a category": lambda: [[random.choice("uvwxyz"), *row[1:]] for row in independent(600)],
    "so coarse that rows repeat": lambda: [[random.randrange(5) for _ in HEADER] for _ in range(600)],
    "often at rest": lambda: shuffled(independent(400) + [[0, 0, 0, 0]] * 200),
}


@pytest.mark.parametrize("table", TABLES)
def test_independent_rows_get_the_very_same_random_split(fit, table):
    rows = TABLES[table]()
    auto, asked = fit(HEADER, rows), fit(HEADER, rows, "--split", "random", out="asked")
    assert held_out(auto) == held_out(asked)
    assert auto.weights() == asked.weights()


def test_a_split_that_is_asked_for_infers_nothing(fit):
    rows = parts(100)
    run = fit(["part", *HEADER], rows, "--split", "random")
    assert len({rows[row][0] for row in held_out(run)}) > 40
    assert "Held out" not in run.process.stderr


@pytest.mark.parametrize(("first_tested", "together"), [(10, ["unit"]), (0, [])])
def test_test_data_shows_whether_a_unit_will_be_new(fit, tmp_path, first_tested, together):
    def of_units(units, count):
        return [[f"u{random.choice(units)}", *row] for row in independent(count)]

    tested = write_csv(tmp_path / "t.csv", ["unit", *HEADER], of_units(range(first_tested, first_tested + 3), 60))
    run = fit(["unit", *HEADER], of_units(range(10), 400), "--test-data", tested, "--val-fraction", 0.2)
    assert run.summary["split"]["together"] == together


def test_test_rows_from_amid_the_log_mean_a_random_split(fit, tmp_path):
    rows = shuffled(timed(wandering(600)))
    tested = write_csv(tmp_path / "t.csv", ["time", *HEADER], sorted(rows[:100]))
    run = fit(["time", *HEADER], sorted(rows[100:]), "--test-data", tested, "--val-fraction", 0.2)
    assert run.summary["split"]["kind"] == "random"


def test_together_must_name_a_column(train):
    assert 'no column "serial", which --together names' in train("--together", "serial", code=2).process.stderr


def test_a_sweep_stores_its_choice_and_goes_on_with_it(mlptrain, tmp_path):
    write_csv(tmp_path / "log.csv", HEADER, wandering(300))
    job = ["sweep", "--data", "log.csv", "--epochs", 1, "--hidden", 4, "--lr", "0.01,0.02", "--out", "s"]
    mlptrain(*job)
    assert held_out(Run(tmp_path / "s" / "best")) == list(range(240, 300))
    assert "2 done already" in mlptrain(*job).stderr


def retrain(mlptrain, init, *flags, **options):
    process = mlptrain("--init", init, "--epochs", 1, "--out", "next", *flags, **options)
    return Run(mlptrain.folder / "next", process)


@pytest.mark.parametrize("make_rows", [independent, wandering])
def test_retraining_holds_out_only_rows_that_no_earlier_model_trained_on(fit, mlptrain, tmp_path, make_rows):
    rows = make_rows(1100)
    first = fit(HEADER, rows[:1000])
    write_csv(tmp_path / "all.csv", HEADER, rows)
    second = retrain(mlptrain, first.path / "model.safetensors", "--data", "all.csv", "--split-seed", 5)
    tested = held_out(second)
    assert len(tested) >= 50
    assert {row for row in tested if row < 1000} <= set(held_out(first))
    mlptrain("resume", second.path, "--epochs", 2)
    assert held_out(second) == tested
    third = retrain(mlptrain, second.path.rename(tmp_path / "second"), "--data", "all.csv", "--split-seed", 6)
    assert set(held_out(third)) <= set(tested)


def test_retraining_on_the_same_data_keeps_its_test_rows(train, mlptrain, data):
    first = train()
    assert held_out(retrain(mlptrain, first.path, "--data", data)) == held_out(first)


def test_retraining_with_nothing_unseen_is_refused(train, mlptrain, data):
    first = train("--test-fraction", 0)
    assert "--test-fraction 0" in retrain(mlptrain, first.path, "--data", data, code=2).process.stderr
    refused = retrain(mlptrain, first.path, "--data", data, "--test-data", data, code=2)
    assert "has trained on every row" in refused.process.stderr


def test_a_model_without_a_record_of_its_rows_uses_its_folder_or_asks(mlptrain, tmp_path):
    shutil.copytree(FIXTURES / "second_release", tmp_path, dirs_exist_ok=True)
    shutil.copy(tmp_path / "run" / "model.safetensors", tmp_path / "alone.safetensors")
    flags = ("--data", "data.csv", "--force")
    assert "--new-rows" in retrain(mlptrain, "alone.safetensors", *flags, code=2).process.stderr
    retrain(mlptrain, "alone.safetensors", *flags, "--new-rows")
    config = tmp_path / "run" / "config.toml"
    lines = [line for line in config.read_text().splitlines() if not line.startswith("data =")]
    config.write_text("\n".join([*lines, f'data = "{tmp_path / "data.csv"}"\n']))
    again = retrain(mlptrain, "run", *flags, "--split", "random")
    assert again.summary["rows"]["test"] > 0


def of_units(units, rows_each):
    return [[f"u{unit}", a, 3 * a + bias] for unit, bias in enumerate(noise(units)) for a in noise(rows_each)]


@pytest.mark.parametrize(("units", "highest"), [(6, 0.83), (25, 0.95)])
def test_the_number_of_groups_bounds_an_interval_s_level(mlptrain, tmp_path, units, highest):
    write_csv(tmp_path / "t.csv", ["unit", "a", "y"], of_units(units, 40))
    mlptrain("tune", "--data", "t.csv", "--group", "unit", "--trials", 1, "--epochs", 2, "--out", "m")
    job = ("eval", "--model", "m", "--data", "t.csv", "--interval")
    mlptrain(*job, highest)
    assert f"support at most {highest}" in mlptrain(*job, highest + 0.01, code=2).stderr


@pytest.mark.parametrize("flags", [(), ("--live",)])
def test_a_row_that_is_not_ok_gets_no_bounds(fit, mlptrain, flags):
    rows = [[random.choice("uv"), *row[1:]] for row in independent(300)]
    run = fit(HEADER, rows, "--calibrate", 0.3)
    text = "a,b,c,y\nu,0,0,1\nw,0,0,1\nu,,0,1\nu,0,50,1\n"
    answers = rows_in(mlptrain("predict", "--model", run.path, "--data", "-", "--interval", 0.9, *flags, input=text))
    assert [bool(row["lower_y"] and row["upper_y"]) for row in answers] == [True, False, False, False]
    assert all(row["predicted_y"] for row in answers)
    scores = json.loads(
        mlptrain("eval", "--model", run.path, "--data", "-", "--interval", 0.9, "--json", input=text).stdout
    )
    assert scores["rows_without_bounds"] == 3
    assert scores["coverage"] in (0, 1)


def test_a_summary_names_the_bias_and_a_model_no_better_than_the_mean(fit, mlptrain, tmp_path):
    rows = independent(400)
    good = fit(HEADER, rows, "--epochs", 60, "--lr", 0.01, "--dropout", 0)
    assert "Bias" not in good.process.stdout
    assert "no better" not in good.process.stdout
    write_csv(tmp_path / "later.csv", HEADER, [[*row[:3], row[3] + 10] for row in rows])
    said = mlptrain("eval", "--model", good.path, "--data", "later.csv").stdout
    assert "too low on average" in said
    useless = fit(HEADER, [noise() for _ in range(400)], out="useless")
    assert "no better than the mean" in useless.process.stdout
