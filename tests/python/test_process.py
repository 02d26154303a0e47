"""How the package shares a process: threads, signals, PyTorch, forks and GPUs."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest
from conftest import COMMAND, QUICK, ROOT
from mlptrain import DeviceError, MLPRegressor

DATA = "import numpy as np; x = np.random.default_rng(0).normal(size=(64, 3)); y = x.sum(1)\n"
needs_simulator = pytest.mark.skipif("GPUSIM" not in os.environ, reason="GPUSIM is not set")


@pytest.fixture
def simulated(run):
    visible = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    return lambda *arguments: run(os.environ["GPUSIM"], "--sms", 2, *arguments, env=visible)


@pytest.mark.parametrize("estimator", ["MLPRegressor(epochs=10**8", "TunedRegressor(time_limit=1e6"])
def test_progress_shows_and_ctrl_c_ends_an_endless_fit(estimator):
    script = f"{DATA}import mlptrain; mlptrain.{estimator}, verbose=True).fit(x, y)"
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        try:
            assert any(byte == b"%" for byte in iter(lambda: process.stderr.read(1), b""))
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=120)[1]
        finally:
            process.kill()


def test_other_threads_run_during_a_fit(motor):
    """With so long an interval, this thread runs again only if the other gives up the GIL or ends."""
    model, inside = MLPRegressor(**QUICK | {"epochs": 2000}), []
    worker = threading.Thread(target=model.fit, args=motor)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        while frame := sys._current_frames().get(worker.ident):
            inside.append(frame.f_code.co_name)
            worker.join(0.001)
    finally:
        sys.setswitchinterval(interval)
    assert "fit" in inside and len(model.loss_curve_) == 2000


def test_nothing_is_printed_outside_a_terminal(motor, capfd):
    MLPRegressor(**QUICK).fit(*motor)
    assert capfd.readouterr() == ("", "")


def test_a_missing_gpu_is_an_error(motor):
    with pytest.raises(DeviceError):
        MLPRegressor(device="cuda").fit(*motor)


@pytest.mark.parametrize("modules", ["torch, mlptrain._core", "mlptrain._core, torch"])
def test_it_lives_beside_pytorch(modules, run):
    """PyTorch's Python gets this environment's packages after its own."""
    packages = [path for path in sys.path if path.endswith("site-packages")]
    script = f"""import sys; sys.path += {packages}; import {modules}
{DATA}print(torch.ones(300, 300).mm(torch.ones(300, 300)).mean().item())
print(mlptrain.MLPRegressor(epochs=300).fit(x, y).score(x, y) > 0.9)"""
    assert run(os.environ["READERS_PYTHON"], "-c", script).stdout.split() == ["300.0", "True"]


FORK = """
import multiprocessing, mlptrain
def fit(device):
    try:
        return mlptrain.MLPRegressor(epochs=2, device=device).fit(x, y).device_
    except mlptrain.DeviceError as error:
        return str(error)
print(fit("auto"))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(fit, ["cpu", "auto"]), sep="\\n")
"""


def test_a_forked_worker_trains_on_the_cpu(run):
    assert run(sys.executable, "-c", DATA + FORK).stdout.split() == ["cpu"] * 3


@needs_simulator
def test_a_worker_forked_after_gpu_work_is_told_why_it_cannot_have_one(simulated):
    parent, on_cpu, on_gpu = simulated(sys.executable, "-c", DATA + FORK).stdout.splitlines()
    assert (parent, on_cpu) == ("cuda:0", "cpu")
    assert "forked" in on_gpu and "spawn" in on_gpu


@needs_simulator
def test_the_main_job_runs_on_a_gpu_both_ways(simulated, tmp_path):
    (tmp_path / "amps.csv").write_text("".join((ROOT / "data" / "amps.csv").read_text().splitlines(True)[:301]))
    job = ["--data", "amps.csv", "--epochs", 3, "--bs", 4000, "--test-fraction", 0, "--out", "run", "--json"]
    assert json.loads(simulated(COMMAND, *job).stdout)["engine"] == "fused"
    script = """
import mlptrain, numpy as np
table = np.loadtxt("amps.csv", delimiter=",", skiprows=1)
x, y = table[:, :-1], table[:, -1]
gpu, cpu = (mlptrain.MLPRegressor(epochs=3, device=device).fit(x, y) for device in ("auto", "cpu"))
np.testing.assert_allclose(gpu.loss_curve_, cpu.loss_curve_, rtol=1e-3)
np.testing.assert_array_equal(gpu.predict(x), mlptrain.load("run").predict(x))
print(gpu.device_, gpu.engine_)"""
    assert simulated(sys.executable, "-c", script).stdout.split() == ["cuda:0", "fused"]
