"""Which card is used, and what is said when none can be."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM

CROWDED = "--sms 2 --free 100,3000,9000"
COMPUTES_NOTHING = {"export", "report", "devices"}


def contexts(sim):
    return sim.stats["contexts"] if sim.stats else []


def test_auto_takes_the_roomiest_card_and_names_it_as_nvidia_smi_does(sim, tiny):
    first_line = sim(CROWDED, *tiny).stderr.splitlines()[0]
    assert re.search(r"cuda:2 \(NVIDIA H100.*, bus 0000:\w\w:00\.0\)", first_line)
    assert contexts(sim) == [2]


def test_cuda_visible_devices_is_honoured(sim, tiny):
    assert "cuda:0" in sim(CROWDED, *tiny, env={"CUDA_VISIBLE_DEVICES": "1,0"}).stderr.splitlines()[0]
    assert contexts(sim) == [1]
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "CUDA_VISIBLE_DEVICES" in sim(CROWDED, *tiny, "--out", "run", env=hidden).stderr
    assert sim.summary("run")["device"] == "cpu"
    sim(CROWDED, *tiny, "--device", "cuda", env=hidden, code=3)


def test_devices_lists_the_cards_without_touching_them(sim):
    lines = sim(CROWDED, "devices").stdout.splitlines()
    assert [line.split()[3] for line in lines[1:4]] == ["100", "3000", "9000"]
    assert "auto picks cuda:2" in lines[4]
    assert contexts(sim) == []


def test_a_full_card_is_refused_with_the_figures_and_a_card_that_has_room(sim, tiny):
    error = sim(CROWDED, *tiny, "--device", "cuda:0", code=3).stderr
    assert "GPU memory on cuda:0" in error and "100 MiB are free" in error and "--device cuda:2" in error
    error = sim("--free 400,9000", *tiny, "--device", "cuda:0", "--hidden", "4096,4096", code=3).stderr
    assert re.search(r"needs \d+ MiB, and \d+ MiB are free.*--device cuda:1", error)
    assert contexts(sim) == [0]
    assert not (sim.folder / "runs").exists() or not any((sim.folder / "runs").iterdir())


def test_an_old_driver_is_an_error_and_never_the_cpu(sim, tiny):
    assert "driver is too old" in sim("--old-driver", *tiny, code=3).stderr
    sim("--old-driver", *tiny, "--device", "cpu")


def test_the_toolkits_stub_driver_is_an_error_before_the_data_is_read(tmp_path):
    """This runs the real CUDA runtime, without the simulator."""
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    (tmp_path / "libcuda.so.1").symlink_to(next(toolkit.glob("**/stubs/libcuda.so")))
    env = {"PATH": os.environ["PATH"], "LD_LIBRARY_PATH": str(tmp_path)}
    result = subprocess.run([PROGRAM, "--data", "missing.csv"], cwd=tmp_path, env=env, text=True, capture_output=True)
    assert result.returncode == 3 and f"{tmp_path}/libcuda.so.1 is the CUDA toolkit's stub" in result.stderr


@pytest.mark.parametrize("engine", ["fused", "cublas"])
def test_a_fault_in_mid_run_gives_one_message_and_leaves_the_checkpoint(sim, tiny, engine):
    sim("--sms 2", *tiny, "--engine", engine, "--out", "run")
    # As many launches as a whole short run has take it past the check and the start of the engine.
    launch = sum(kernel["launches"] for name, kernel in sim.stats["kernels"].items() if "dense" not in name)
    error = sim(f"--sms 2 --fail-launch {launch}", "resume", "run", "--epochs", 300, code=3).stderr
    assert error.count("failed while") == 1 and "--engine cublas" in error
    sim("--sms 2", "resume", "run", "--epochs", 4)
    assert sim.column("run/metrics.csv", "epoch") == [1, 2, 3, 4]


def test_every_command_computes_on_the_device_that_it_is_given(sim, tiny):
    sim("", *tiny, "--device", "cpu", "--out", "model")
    using = ["--model", "model", *tiny[:2]]
    commands = {
        "train": tiny,
        "resume": ["model", "--epochs", 3],
        "predict": using,
        "eval": using,
        "verify": [],
        "sweep": [*tiny, "--lr", "1e-3,1e-2"],
        "curve": tiny,
        "tune": [*tiny[:2], "--time-limit", 1],
    }
    listed = set(re.findall(r"^  ([a-z]+)  +\S", sim("", "--help").stdout, re.MULTILINE))
    assert listed - COMPUTES_NOTHING == set(commands)
    for name, flags in commands.items():
        sim(CROWDED, name, *flags, "--device", "cuda:7", code=3)
        assert "cuda:1" in sim(CROWDED, name, *flags, "--device", "cuda:1").stderr.splitlines()[0], name
        assert contexts(sim) == [1] and sim.stats["kernel_launches"] > 0, name
        later = ["--epochs", 4] if name == "resume" else []
        assert "cpu" in sim(CROWDED, name, *flags, *later, "--device", "cpu").stderr.splitlines()[0], name
        assert contexts(sim) == [], name


def test_the_first_line_says_what_another_precision_would_gain(sim, tiny):
    too_wide_for_fused = [*tiny, "--hidden", "130,16"]
    assert "precision fp32 (--precision tf32 or mixed" in sim("--sms 2", *too_wide_for_fused).stderr.splitlines()[0]
    assert sim("--sms 2", *too_wide_for_fused, "--precision", "fp32").stderr.splitlines()[0].endswith("precision fp32")
