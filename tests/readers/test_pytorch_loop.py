"""With the three plain-loop flags, training is the loop that people write in PyTorch."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import mlptrain
from safetensors.torch import load_file
from torch import nn

DATA = Path(__file__).resolve().parents[2] / "data" / "amps.csv"
EPOCHS = 20


def pytorch_losses(weights, table, batch):
    network = nn.ModuleDict({"fc1": nn.Linear(30, 128), "fc2": nn.Linear(128, 128), "fc3": nn.Linear(128, 1)})
    network.load_state_dict(weights)
    optimizer = torch.optim.Adam(network.parameters(), lr=0.001)
    epochs = []
    for _ in range(EPOCHS):
        losses = []
        for first in range(0, len(table) - batch + 1, batch):
            rows = torch.tensor(table[first : first + batch])
            prediction = network.fc3(network.fc2(network.fc1(rows[:, :-1]).relu()).relu())
            loss = nn.functional.mse_loss(prediction, rows[:, -1:])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        epochs.append(np.mean(losses))
    return epochs


@pytest.mark.parametrize("engine", ["cpu", "reference"])
def test_twenty_epochs_from_the_same_weights_give_pytorchs_losses(engine, tmp_path):
    common = ("--data", DATA, "--test-fraction", 0, "--no-standardize", "--device", "cpu")
    mlptrain(*common, "--epochs", 1, "--out", tmp_path / "start")
    plain = ("--init", tmp_path / "start", "--dropout", 0, "--no-shuffle", "--drop-last", "--bs", 4000)
    done = mlptrain(*common, *plain, "--engine", engine, "--epochs", EPOCHS, "--out", tmp_path / "run", "--json")
    assert json.loads(done.stdout)["engine"] == engine

    table = np.loadtxt(DATA, np.float32, delimiter=",", skiprows=1)
    expected = pytorch_losses(load_file(tmp_path / "start" / "model.safetensors"), table, 4000)
    actual = np.loadtxt(tmp_path / "run" / "metrics.csv", delimiter=",", skiprows=1, usecols=1)
    assert expected[-1] < expected[0] / 2
    np.testing.assert_allclose(actual, expected, rtol=1e-4, equal_nan=False)
