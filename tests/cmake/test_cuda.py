"""The build's choice of toolkit and architectures, on machines made of mock nvcc and nvidia-smi programs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CMAKE = os.environ.get("CMAKE") or shutil.which("cmake")
KNOWN = {"11": "35 70 75 80 86", "12": "50 61 70 75 80 86 89 90", "13": "75 80 86 89 90 100 120"}

# The choices of cmake/cuda.cmake, without the steps that need a real compiler.
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(choices LANGUAGES NONE)
include("{ROOT}/cmake/cuda_toolkit.cmake")
mlptrain_find_cards(cards driver)
mlptrain_select_toolkit("${{cards}}" "${{driver}}")
if(CMAKE_CUDA_COMPILER)
  mlptrain_known_architectures(known ${{CMAKE_CUDA_COMPILER}})
  mlptrain_choose_architectures(architectures "${{CMAKE_CUDA_ARCHITECTURES}}" "${{known}}" "${{cards}}")
  mlptrain_describe_code(code "${{architectures}}")
endif()
file(WRITE ${{CMAKE_BINARY_DIR}}/choices "${{CMAKE_CUDA_COMPILER}}|${{code}}")
"""


class Machine:
    """Its PATH is bin/, and its /usr/local is local/. `nvcc`, `code` and `said` are from the last configuration."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "CMakeLists.txt").write_text(PROJECT)
        (folder / "bin").mkdir()
        for tool in ("make", "ninja", "uname", "c++", "as", "ld", "ar", "pkg-config"):
            if shutil.which(tool):
                (folder / "bin" / tool).symlink_to(shutil.which(tool))
        self.program("bin/nvidia-smi", "exit 9")

    def program(self, path, script):
        path = self.folder / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)

    def toolkit(self, root, version, compiles="exit 0"):
        return self.program(
            Path(root) / "bin/nvcc",
            f"""case "$*" in
                  --version) echo "Cuda compilation tools, release {version}, V{version}.1";;
                  --list-gpu-code) printf 'sm_%s\\n' {KNOWN[version[:2]]};;
                  *) {compiles};;
                esac""",
        )

    def cards(self, capabilities, driver):
        self.program(
            "bin/nvidia-smi",
            f"""if [ $# = 0 ]; then echo "| NVIDIA-SMI 535.1  Driver Version: 535.1  CUDA Version: {driver} |"
                else printf '%s\\n' {capabilities}; fi""",
        )

    def configure(self, *options, source=".", fails=False, **variables):
        command = [
            CMAKE,
            "-S",
            source,
            "-B",
            "build",
            "-G",
            "Ninja",
            f"-DMLPTRAIN_CUDA_SEARCH={self.folder}/local/cuda*",
        ]
        env = {"PATH": str(self.folder / "bin"), **variables}
        result = subprocess.run([*command, *options], cwd=self.folder, env=env, text=True, capture_output=True)
        assert (result.returncode != 0) == fails, result.stderr
        self.said = " ".join(result.stderr.split())
        if source == "." and not fails:
            self.nvcc, self.code = (self.folder / "build/choices").read_text().split("|")
        return self


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_an_old_nvcc_on_path_gives_way_to_a_usable_one(machine):
    machine.toolkit(".", "11.5")
    machine.toolkit("local/cuda-12.4", "12.4")
    newest = machine.toolkit("local/cuda-12.10", "12.10")
    assert machine.configure().nvcc == newest
    assert "is CUDA 11.5" in machine.said


def test_path_comes_before_the_default_toolkit_and_that_before_the_others(machine):
    machine.toolkit("local/cuda-13.0", "13.0")
    default = machine.toolkit("local/cuda", "12.4")
    on_path = machine.toolkit(".", "12.0")
    assert machine.configure().nvcc == on_path and machine.said == ""
    os.remove(on_path)
    assert machine.configure().nvcc == default


def test_with_no_usable_toolkit_it_says_so_and_takes_one_that_is_installed_later(machine):
    machine.toolkit(".", "11.8")
    assert machine.configure().nvcc == ""
    assert "will not use a GPU" in machine.said and "is CUDA 11.8" in machine.said
    installed = machine.toolkit("local/cuda", "13.0")
    assert machine.configure().nvcc == installed


def test_a_missing_toolkit_is_worth_a_warning_only_where_there_is_a_card(machine):
    assert machine.configure().said == ""
    machine.cards("8.6", "12.2")
    assert "no usable CUDA toolkit" in machine.configure().said


@pytest.mark.parametrize("version", ["11.5", "12.0"])
def test_what_an_earlier_release_left_in_the_cache_does_not_bind(machine, version):
    old = machine.toolkit(".", version)
    (machine.folder / "old.cmake").write_text(
        f'set(CMAKE_CUDA_COMPILER {old} CACHE FILEPATH "Path to a program.")\n'
        f'set(CUDAToolkit_NVCC_EXECUTABLE {old} CACHE FILEPATH "")\nset(CUDA_CUDART /old/cudart CACHE FILEPATH "")'
    )
    new = machine.toolkit("elsewhere", "13.0")
    assert machine.configure("-C", "old.cmake", CUDACXX=new).nvcc == new
    cache = (machine.folder / "build/CMakeCache.txt").read_text()
    assert old not in cache and "/old/cudart" not in cache


def test_cudacxx_replaces_a_found_toolkit_and_is_remembered_but_yields_to_the_cmake_option(machine):
    found, named, given = (machine.toolkit(root, "13.0") for root in (".", "named", "given"))
    assert machine.configure().nvcc == found
    assert machine.configure(CUDACXX=named).nvcc == named
    assert machine.configure().nvcc == named
    assert machine.configure(f"-DCMAKE_CUDA_COMPILER={given}", CUDACXX=named).nvcc == given
    assert machine.configure(CUDACXX=named).nvcc == given


def test_a_cudacxx_that_does_not_exist_is_reported(machine):
    found = machine.toolkit(".", "13.0")
    assert machine.configure(CUDACXX="/no/such/nvcc").nvcc == found
    assert "/no/such/nvcc does not run" in machine.said


def test_an_nvcc_that_refuses_the_host_compiler_is_passed_over_until_it_gets_another(machine):
    refuses = 'case "$*" in *g++-12*) ;; *) echo "error: unsupported GNU version!" >&2; exit 1;; esac'
    nvcc = machine.toolkit(".", "12.0", compiles=refuses)
    assert machine.configure().nvcc == ""
    assert "unsupported GNU version" in machine.said and "CUDAHOSTCXX" in machine.said
    assert machine.configure(CUDAHOSTCXX="g++-12").nvcc == nvcc
    assert machine.configure().nvcc == nvcc


@pytest.mark.parametrize(
    ("card", "driver", "reason"),
    [("8.0", "12.2", "driver runs only CUDA 12"), ("7.0", "13.0", "cannot build for this machine's sm_70")],
)
def test_a_toolkit_that_suits_the_driver_and_cards_is_preferred(machine, card, driver, reason):
    machine.cards(card, driver)
    unsuitable = machine.toolkit("local/cuda", "13.0")
    assert machine.configure().nvcc == unsuitable and reason in machine.said
    suitable = machine.toolkit("local/cuda-12.8", "12.8")
    assert machine.configure().nvcc == suitable and reason in machine.said
    assert f"sm_{card.replace('.', '')}" in machine.code
    assert machine.configure(CUDACXX=unsuitable).nvcc == unsuitable and reason in machine.said


@pytest.mark.parametrize(
    ("version", "cards", "asked", "code"),
    [
        ("13.0", "", "", "compute_75 compute_80 compute_90a sm_86 sm_90a"),
        ("12.4", "", "", "compute_70 compute_80 compute_90a sm_86 sm_90a"),
        ("13.0", "8.0 7.5 8.0", "", "compute_75 compute_80 sm_75 sm_80"),
        ("13.0", "9.0 12.0", "native", "compute_75 compute_80 compute_90a sm_90a sm_120"),
        ("12.4", "12.0 6.1", "", "compute_70 compute_80"),
        ("13.0", "8.6", "all", "compute_120 sm_75 sm_80 sm_86 sm_89 sm_90a sm_100 sm_120"),
        ("12.4", "", "all", "compute_80 compute_90a sm_70 sm_75 sm_80 sm_86 sm_89 sm_90a"),
        ("13.0", "8.6", "75;90-real", "compute_75 sm_75 sm_90a"),
        ("13.0", "", "90", "compute_80 compute_90a sm_90a"),
        ("13.0", "", "90a-real;100f", "compute_100f sm_90a sm_100f"),
    ],
)
def test_the_code_that_is_built(machine, version, cards, asked, code):
    machine.toolkit(".", version)
    if cards:
        machine.cards(cards, "13.0")
    assert machine.configure(f"-DCMAKE_CUDA_ARCHITECTURES={asked}").code == code


@pytest.mark.parametrize(("asked", "message"), [("sm_86", 'not "sm_86"'), ("70", "70 is not among")])
def test_a_bad_architecture_is_explained(machine, asked, message):
    machine.toolkit(".", "13.0")
    assert message in machine.configure(f"-DCMAKE_CUDA_ARCHITECTURES={asked}", fails=True).said


def test_the_project_configures_for_the_cpu_beside_an_old_nvcc_and_keeps_the_users_optimisation(machine):
    machine.toolkit(".", "11.5")

    def levels(*options):
        """The level that counts in each command: that of the SIMD kernels, and those of all other files."""
        machine.configure(*options, source=ROOT)
        kernels, others = set(), set()
        for entry in json.loads((machine.folder / "build/compile_commands.json").read_text()):
            assert not entry["file"].endswith(".cu")
            level = [word for word in entry["command"].split() if word.startswith("-O")][-1]
            (kernels if entry["file"].endswith("cpu/kernels.cpp") else others).add(level)
        return kernels, others

    kernels, others = levels()
    assert kernels == {"-O2"} and {"-O0", "-O2"} <= others
    assert "will not use a GPU" in machine.said
    assert levels("-DCMAKE_CXX_FLAGS=-O1") == ({"-O2"}, {"-O1"})
    assert levels("-DCMAKE_CXX_FLAGS=", "-DCMAKE_CXX_FLAGS_RELEASE=-O3 -DNDEBUG") == ({"-O3"}, {"-O3"})
    assert levels() == ({"-O3"}, {"-O3"})
