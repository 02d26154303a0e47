"""The event file in TensorBoard's own loader and plugins, and the plots in Pillow."""

import csv
import io

import numpy as np
import pytest
from PIL import Image
from tensorboard import context
from tensorboard.backend.event_processing import data_provider, plugin_event_accumulator, plugin_event_multiplexer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import api_pb2, backend_context, list_session_groups


def events_of(run):
    # Without purging, an epoch that was logged twice would show twice.
    return EventAccumulator(str(run.folder), size_guidance={"scalars": 0}, purge_orphaned_data=False).Reload()


def assert_losses_are_those_of_metrics_csv(run, epochs):
    events = events_of(run)
    with open(run.folder / "metrics.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert ("Loss/val" in events.Tags()["scalars"]) == (run.summary["rows"]["val"] > 0)
    for kind in ("train", "val")[: 2 if run.summary["rows"]["val"] else 1]:
        scalars = events.Scalars(f"Loss/{kind}")
        assert [scalar.step for scalar in scalars] == list(range(1, epochs + 1))
        assert [scalar.value for scalar in scalars] == [np.float32(float(row[f"{kind}_loss"])) for row in rows]
        assert np.all(np.diff([scalar.wall_time for scalar in scalars]) >= 0)


def test_every_epoch_is_logged(run):
    assert_losses_are_those_of_metrics_csv(run, 30)


def test_a_resumed_run_logs_each_epoch_once(train):
    run = train("--target", "amps", "--val-fraction", 0.1, "--epochs", 7, "--hidden", 8)
    run.resume("--epochs", 12)
    assert_losses_are_those_of_metrics_csv(run, 12)
    assert [image.step for image in events_of(run).Images("Scatter")] == [12]


def test_a_loader_that_follows_the_log_sees_a_resumed_run_and_a_replaced_one(train):
    flags = ("--target", "amps", "--hidden", 8)
    run = train(*flags, "--epochs", 7)
    loaders = EventAccumulator(str(run.folder)), plugin_event_accumulator.EventAccumulator(str(run.folder))

    def steps_seen():
        plain, plugin = (loader.Reload() for loader in loaders)
        return [
            [event.step for event in events] for events in (plain.Scalars("Loss/train"), plugin.Tensors("Loss/train"))
        ]

    assert steps_seen() == [list(range(1, 8))] * 2
    run.resume("--epochs", 12)
    assert steps_seen() == [list(range(1, 13))] * 2
    for checkpoint in run.folder.glob("checkpoint*"):
        checkpoint.unlink()
    (run.folder / "model.safetensors").unlink()
    run.resume("--epochs", 3)
    assert steps_seen() == [[1, 2, 3]] * 2


def test_the_scatter_image_is_scatter_png(run):
    (image,) = events_of(run).Images("Scatter")
    assert image.encoded_image_string == (run.folder / "scatter.png").read_bytes()
    assert Image.open(io.BytesIO(image.encoded_image_string)).size == (image.width, image.height)


def test_the_hparams_page_lists_the_options_with_the_final_metrics(run):
    logdir = str(run.folder.parent)
    runs = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(logdir).Reload()
    backend = backend_context.Context(
        base_plugin.TBContext(data_provider=data_provider.MultiplexerDataProvider(runs, logdir))
    )
    request = api_pb2.ListSessionGroupsRequest(allowed_statuses=[api_pb2.STATUS_SUCCESS], slice_size=10)
    (group,) = list_session_groups.Handler(context.RequestContext(), backend, "", request).run().session_groups

    summary = run.summary
    assert group.hparams["lr"].number_value == 0.001
    assert group.hparams["bs"].number_value == 100
    assert group.hparams["hidden"].string_value == ",".join(map(str, summary["options"]["hidden"]))
    assert group.hparams["no_standardize"].bool_value == summary["options"]["no_standardize"]
    metrics = {value.name.tag: value.value for value in group.metric_values}
    assert metrics["hparam/train_loss"] == metrics["Loss/train"]
    assert metrics.get("hparam/test_r2") == (summary["test"] and pytest.approx(summary["test"]["r2"], rel=1e-6))


@pytest.mark.parametrize("name", ["scatter.png", "loss.png"])
def test_a_plot_is_a_png_with_data_on_it(run, name):
    with Image.open(run.folder / name) as image:
        red, _, blue = np.asarray(image, dtype=int).T
    assert np.sum(blue > red + 60) > 1000
