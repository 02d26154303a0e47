"""The model files, in PyTorch, safetensors and ONNX Runtime."""

import csv
import itertools
import json
import re
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from conftest import ROWS, mlptrain
from safetensors import safe_open

TOLERANCE = 1e-4  # Of the target's standard deviation.


class Network(torch.nn.Module):
    """fc1, fc2, ... with ReLU between them."""

    def __init__(self, shape):
        super().__init__()
        widths = [int(width) for width in shape.split("-")]
        for number in range(1, len(widths)):
            self.add_module(f"fc{number}", torch.nn.Linear(widths[number - 1], widths[number]))

    @torch.no_grad()
    def forward(self, x):
        *hidden, last = self.children()
        for layer in hidden:
            x = torch.relu(layer(x))
        return last(x)


def outputs_of(run, state, inputs):
    network = Network(run.summary["network"])
    network.load_state_dict(state, strict=True)
    return network(torch.tensor(inputs, dtype=torch.float32)).double().numpy()


def pt_outputs(run, file, **options):
    with zipfile.ZipFile(file) as archive:
        assert archive.testzip() is None
        features = json.loads(archive.read("archive/extra/features.json"))
    return outputs_of(run, torch.load(file, weights_only=True, **options), run.raw_inputs(features))


def open_onnx(run):
    """The metadata, a function that runs the graph, and the run's table as its input."""
    file = run.export("model.onnx")
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    metadata = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    inputs = run.raw_inputs(metadata["features"]).astype(np.float32)
    return metadata, lambda rows: session.run(["output"], {"input": rows})[0], inputs


@pytest.mark.parametrize("mmap", [False, True])
def test_the_pt_file_maps_raw_features_to_the_raw_target(run, mmap):
    assert run.error_of(pt_outputs(run, run.folder / "e_30-bs_100-lr_0.001.pt", mmap=mmap)) < TOLERANCE
    assert "float32" not in run.messages


def test_export_writes_the_same_pt_file_as_the_run(run):
    assert run.export("again.pth").read_bytes() == (run.folder / "e_30-bs_100-lr_0.001.pt").read_bytes()


def test_safetensors_holds_the_network_and_its_scaling(run):
    with safe_open(run.folder / "model.safetensors", "pt") as file:
        state = {name: file.get_tensor(name) for name in file.offset_keys()}
        description = json.loads(file.metadata()["mlptrain"])

    def scaling(columns):
        return np.array([(each["offset"], each["scale"]) for column in columns for each in column["scaling"]]).T

    (x_offset, x_scale), (y_offset, y_scale) = scaling(description["features"]), scaling(description["targets"])
    outputs = outputs_of(run, state, (run.raw_inputs(description["features"]) - x_offset) / x_scale)
    assert run.error_of(outputs * y_scale + y_offset) < TOLERANCE


def test_onnx_takes_raw_inputs_in_batches_of_any_size(run):
    metadata, forward, inputs = open_onnx(run)
    assert run.error_of(forward(inputs)) < TOLERANCE
    assert run.error_of(np.vstack([forward(inputs[:1]), forward(inputs[1:])])) < TOLERANCE
    assert metadata["target_names"] == run.summary["target"]
    assert "warning" not in metadata
    for name, values in zip(metadata["input_names"], inputs.T, strict=True):
        column, _, level = name.partition("=")
        if column != "fan":
            assert np.array_equal(values, np.float32(run.columns[column] == level if level else run.columns[column]))


def test_onnx_of_an_ensemble_is_the_mean_of_its_members(train):
    run = train("--target", "amps,Nm", "--ensemble", 3, "--hidden", "16,16")
    _, forward, inputs = open_onnx(run)
    assert run.error_of(forward(inputs)) < TOLERANCE
    assert not list(run.folder.glob("*.pt"))


MIXTURE = ("--member", "hidden=20x9 bins=8 weight=3", "--member", "hidden=16 activation=silu", "--member", "bins=3")


def test_onnx_of_a_mixture_holds_its_bins_activations_and_weights(train):
    run = train("--target", "amps,Nm", "--lr", 0.01, *MIXTURE)
    _, forward, inputs = open_onnx(run)
    assert run.error_of(forward(inputs)) < TOLERANCE


def test_onnx_with_named_inputs_takes_raw_columns_with_their_text_and_gaps(train):
    index = np.arange(ROWS)
    run = train(
        *("--target", "amps", "--ignore", "Nm,fan", "--lr", 0.01, "--na", -200, *MIXTURE),
        speed=lambda speed: np.select([index % 50 == 0, index % 50 == 1], [np.nan, -200], speed),
        volts=lambda volts: volts + 1e9,
    )
    load = run.columns["load"] = np.select(
        [index == i for i in range(4)], ["", "new", "HEAVY", "NA"], run.columns["load"]
    )
    with open(run.data, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([run.columns, *zip(*(each.tolist() for each in run.columns.values()), strict=True)])
    file = run.folder / "named.onnx"
    assert "float32 cannot" not in mlptrain("export", "--model", run.folder, "--to", file, "--named-inputs").stderr
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    assert [each.name for each in session.get_inputs()] == run.summary["features"]
    columns = {name: run.columns[name] for name in run.summary["features"]} | {"load": load.astype(object)}
    assert run.error_of(session.run(["output"], columns)[0]) < TOLERANCE


def test_a_caller_who_follows_the_definitions_of_the_derived_inputs_gets_the_same(train):
    hours = np.arange(ROWS) * 15.25
    stamps = (np.datetime64("2023-01-02T00:00") + (60 * hours).astype("timedelta64[m]")).astype(str)
    flags = ("--target", "amps", "--features", "speed", "--history", 9, "--lags", 2, "--calendar", "--split", "random")
    run = train(*flags, Nm=lambda _: stamps)
    session = onnxruntime.InferenceSession(run.export("model.onnx"))
    names = json.loads(session.get_modelmeta().custom_metadata_map["input_names"])
    assert [
        line.split(":")[0] for line in json.loads(session.get_modelmeta().custom_metadata_map["derived_inputs"])
    ] == names[1:]

    speed = run.columns["speed"]
    averages = list(itertools.accumulate(speed, lambda a, x: a + 2 / 10 * (x - a)))
    days = (np.datetime64("2023-01-02") - np.datetime64("1970-01-01")).astype(float) + hours / 24
    phases = [[np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)] for turns in (days, 2 * days, days / 365.2425)]
    weekdays = [hours // 24 % 7 == day for day in range(7)]
    inputs = [speed, averages, [speed[0], speed[0], *speed[:-2]], *phases[0], *phases[1], *weekdays, *phases[2]]
    assert run.error_of(session.run(["output"], {"input": np.column_stack(inputs).astype(np.float32)})[0]) < TOLERANCE


@pytest.mark.parametrize("offset", [1e2, 1e3, 1e4, 1e5, 1e9])
def test_an_export_agrees_with_predict_or_says_that_it_does_not(train, offset):
    run = train("--target", "amps", "--ignore", "Nm", volts=lambda volts: volts + offset)
    if "There is no .pt file" in run.messages:
        assert offset >= 1e4 and re.search(r'float32 .* column "volts".* --named-inputs', run.messages)
        return
    metadata, forward, inputs = open_onnx(run)
    (pt_file,) = run.folder.glob("*.pt")
    error = max(run.error_of(forward(inputs)), run.error_of(pt_outputs(run, pt_file)))
    if "warning" in metadata:
        assert re.search(r'float32 .* column "volts"', metadata["warning"])
        assert metadata["warning"] in run.messages
        assert error > TOLERANCE / 5, "a false alarm"
        assert error < float(re.search(r"up to about (\S+)", metadata["warning"])[1]) < 30 * error
    else:
        assert error < TOLERANCE
