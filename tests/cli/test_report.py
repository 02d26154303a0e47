"""The plots, report.html and the `report` and `export` commands. tests/readers opens the exports and the log."""

import base64
import json
import re
import shutil
from html.parser import HTMLParser

import pytest
from conftest import SAMPLE_HEADER, sample_rows, write_csv

DRAWN = ("report.html", "scatter.png", "loss.png")


class Page(HTMLParser):
    def __init__(self, run):
        super().__init__()
        self.text, self.tags, self.images = "", set(), []
        self.feed((run.path / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, _, content = dict(attributes)["src"].partition(";base64,")
            assert kind in ("data:image/png", "data:image/svg+xml")
            self.images.append(base64.b64decode(content, validate=True))

    def handle_data(self, data):
        self.text += data + " "


def analysis_of(run):
    return json.loads((run.path / "analysis.json").read_text(encoding="utf-8"))


def test_the_page_holds_scores_baselines_plots_and_the_command(train):
    run = train("--epochs", 300, "--lr", 0.01, "--dropout", 0)
    page, summary, analysis = Page(run), run.summary, analysis_of(run)
    assert f"Network {summary['test']['r2']:.4f}" in page.text
    assert f"Linear fit {analysis['linear']['r2']:.4f}" in page.text
    assert f"The mean {analysis['mean']['r2']:.4f}" in page.text
    assert analysis["mean"]["r2"] <= 0 < analysis["linear"]["r2"] < summary["test"]["r2"]
    assert "worse" not in page.text
    assert [entry["feature"] for entry in analysis["importance"]] == ["load", "speed", "heat"]
    for text in (summary["command"], summary["device_name"], *summary["notes"]["facts"]):
        assert text in page.text
    assert page.images[:2] == [(run.path / name).read_bytes() for name in ("scatter.png", "loss.png")]
    assert len(page.images) == 8
    assert not page.tags & {"script", "link", "iframe"}


def test_page_and_terminal_say_when_a_line_does_better(train):
    run = train("--epochs", 1)
    assert "worse than a linear fit" in Page(run).text
    assert "worse" in run.process.stdout
    shown = re.search(r"linear fit +R² (\S+)", run.process.stdout)[1]
    assert float(shown) == pytest.approx(analysis_of(run)["linear"]["r2"], abs=1e-4)


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--epochs", 1),
        ("--test-fraction", 0),
        ("--test-fraction", 0, "--val-fraction", 0.2),
        ("--test-fraction", 0.005),
        ("--target", "amps,heat", "--patience", 2),
        ("--ensemble", 2),
    ],
    ids=str,
)
def test_report_rebuilds_the_same_files_from_the_folder_alone(train, mlptrain, data, tmp_path, flags):
    run = train(*flags)
    assert "not written" not in run.process.stderr
    first = [(run.path / name).read_bytes() for name in DRAWN]
    moved = shutil.move(run.path, tmp_path / "moved")
    for path in (data, moved / "model.safetensors", *(moved / name for name in DRAWN)):
        path.unlink()
    assert mlptrain("report", "moved").stdout.strip().endswith("moved/report.html")
    assert [(moved / name).read_bytes() for name in DRAWN] == first


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_targets_of_any_size_are_reported(train, tmp_path, scale):
    rows = [[*row[:3], row[3] * scale] for row in sample_rows()]
    run = train("--data", write_csv(tmp_path / "scaled.csv", SAMPLE_HEADER, rows))
    assert "not written" not in run.process.stderr
    assert 'float32 cannot resolve the raw values of column "amps"' in run.process.stderr
    assert analysis_of(run)["linear"]["r2"] > 0.5


def test_a_target_that_is_constant_over_the_test_rows_has_no_r2(train, tmp_path):
    flat = write_csv(tmp_path / "flat.csv", SAMPLE_HEADER, [[*row[:3], 7] for row in sample_rows(20, seed=1)])
    text = Page(train("--test-data", flat)).text
    assert "Network n/a" in text
    assert "Not measured" in text
    assert "nan" not in text.split()


def test_very_many_test_rows_are_plotted_as_a_sample_that_says_so(train, mlptrain):
    run = train()
    summary = run.summary
    summary["rows"]["test"] = 200_002
    (run.path / "summary.json").write_text(json.dumps(summary))
    write_csv(run.path / "test_predictions.csv", ["row", "actual", "predicted"], [[i, i, i] for i in range(200_002)])
    mlptrain("report", "run")
    assert "100,001 of 200,002 test rows" in (run.path / "report.html").read_text(encoding="utf-8")


def test_names_stay_text(train, mlptrain, tmp_path):
    names = [
        "<script>alert(1)</script>",
        "{{title}} &amp; \x1b[31m",
        '"><img src=x onerror=y>\n电流',
        "</title><b>" * 40,
    ]
    run = train("--data", write_csv(tmp_path / "<i>.csv", names, sample_rows()))
    page = Page(run)
    assert not page.tags & {"script", "b", "i"}
    assert len(page.images) == 8
    for text in (names[0], "{{title}} &amp; \\x1b[31m", "电流", names[3], "<i>.csv"):
        assert text in page.text
    assert "\x1b" not in mlptrain("export", "--model", "run", "--to", "model.onnx").stdout


@pytest.mark.parametrize("blocked", [*DRAWN, "analysis.json", "e_6-bs_64-lr_0.001.pt"])
def test_an_extra_that_fails_costs_nothing_else(train, mlptrain, tmp_path, blocked):
    (tmp_path / "run" / blocked / "in the way").mkdir(parents=True)
    run = train("--epochs", 6, "--force")
    assert f"{blocked} was not written" in run.process.stderr
    assert run.model == train("--epochs", 6, out="whole").model
    for name in {*DRAWN, "analysis.json", "e_6-bs_64-lr_0.001.pt"} - {blocked}:
        assert (run.path / name).stat().st_size > 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("summary.json", "{"),
        ("summary.json", "[]"),
        ("analysis.json", '{"format_version": 2}'),
        ("metrics.csv", "epoch,train_loss,val_loss,seconds\n1,x,,0\n"),
        ("test_predictions.csv", "row,actual,predicted\n1,2\n"),
    ],
)
def test_report_refuses_a_damaged_file_and_keeps_the_page(train, mlptrain, name, content):
    run = train()
    page = (run.path / "report.html").read_bytes()
    (run.path / name).write_text(content)
    assert name in mlptrain("report", "run", code=2).stderr
    assert (run.path / "report.html").read_bytes() == page


@pytest.mark.parametrize("name", ["metrics.csv", "test_predictions.csv"])
def test_report_refuses_a_table_that_is_cut_short(train, mlptrain, name):
    file = train().path / name
    whole = file.read_text()
    for cut in whole[:-3], whole[: whole.rindex("\n", 0, -1) + 1], "":
        file.write_text(cut)
        assert name in mlptrain("report", "run", code=2).stderr


def test_report_refuses_a_folder_without_a_run(mlptrain):
    assert "summary.json" in mlptrain("report", ".", code=2).stderr


def test_export_refuses_what_it_cannot_write(train, mlptrain, tmp_path):
    train("--ensemble", 2)
    assert ".onnx" in mlptrain("export", "--model", "run", "--to", "model.h5", code=2).stderr
    assert "ensemble" in mlptrain("export", "--model", "run", "--to", "model.pt", code=2).stderr
    assert "missing" in mlptrain("export", "--model", "run", "--to", "missing/model.onnx", code=2).stderr
    assert not list(tmp_path.glob("model.*"))
