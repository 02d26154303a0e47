"""Runs clang-tidy once on every C++ and CUDA file in git: python3 scripts/tidy.py BUILD_FOLDER [FILE...]

A unit that has passed is not checked again until something that decides its result changes: the content of any file
that it includes, its flags, .clang-tidy, clang-tidy or this script. Findings are never cached.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind

TIDY, CLANG, SCANNER = "clang-tidy-22", "clang++-22", "clang-scan-deps-22"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlptrain" / "tidy-passes"
ROOT = os.getcwd()


def flags_by_file(build: Path) -> dict[str, list[str]]:
    """A kernel file is built twice; it is checked as the host harness builds it, which clang can follow everywhere."""
    flags: dict[str, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        by_nvcc = Path(words[0]).name == "nvcc"
        kept = ["-std=c++20", "-w"]
        for before, word in zip(words, words[1:], strict=False):
            if word.startswith(("-I", "-D", "-isystem", "-m")) or before == "-isystem":
                kept.append(word.replace("-isystem=", "-isystem"))
        if by_nvcc:
            toolkit = Path(words[0]).resolve().parents[1]
            kept += ["-xcuda", f"--cuda-path={toolkit}", "--cuda-gpu-arch=sm_80", "--cuda-host-only", "-nocudalib"]
            flags.setdefault(entry["file"], [*kept, f"-I{Path('kernels').resolve()}", f"-I{Path('src').resolve()}"])
        else:
            flags[entry["file"]] = [*kept, "-xc++"]
    return flags


def as_compiled(files: list[str], flags: dict[str, list[str]]) -> list[str]:
    """Files that the build compiles together are checked together, which saves as much time here."""
    left = {str(Path(file).resolve()): file for file in files}
    units = sorted(path for path in flags if Path(path).parent.name == "Unity")
    for unit in units:
        for source in re.findall(r'#include "(.*)"', Path(unit).read_text()):
            left.pop(str(Path(source).resolve()), None)
    return [*units, *left.values()]


def list_inputs(units: dict[str, list[str]]) -> dict[str, list[str]]:
    """The files that each unit reads today, system headers included. A unit that cannot be preprocessed is left out."""
    names = list(units)
    compiler = [str(shutil.which(CLANG)), "-D__clang_analyzer__"]  # clang-tidy defines this too.
    commands = [
        {"directory": ROOT, "file": name, "arguments": [*compiler, *units[name], "-c", name, "-o", str(number)]}
        for number, name in enumerate(names)
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as database:
        print(json.dumps(commands), file=database, flush=True)
        scan = subprocess.run([SCANNER, f"-compilation-database={database.name}"], text=True, capture_output=True)
    rules = (line.partition(": ") for line in scan.stdout.replace("\\\n", "").splitlines())
    return {
        names[int(number)]: [file.replace("\\ ", " ") for file in re.split(r"(?<!\\) +", files.strip())]
        for number, _, files in rules
        if number.isdigit()
    }


@functools.cache
def digest_of(file: str) -> str:
    """The checkout's own path is left out, here and in pass_marker, so that all clones share their passes."""
    return hashlib.sha256(Path(file).read_bytes().replace(ROOT.encode(), b"$ROOT")).hexdigest()


def pass_marker(flags: list[str], inputs: list[str]) -> Path:
    """The file whose existence says that a unit with just these flags and inputs has passed."""
    files = [str(shutil.which(TIDY)), os.path.abspath(__file__), ".clang-tidy", *inputs]
    identity = json.dumps([flags, [(file, digest_of(file)) for file in files]]).replace(ROOT, "$ROOT")
    return PASSES / hashlib.sha256(identity.encode()).hexdigest()


def check(units: dict[str, list[str]]) -> int:
    """Checks the units that have not passed before, given each one's flags, and returns how many have findings."""
    started = time.time()
    inputs = list_inputs(units)
    markers = {unit: pass_marker(units[unit], files) for unit, files in inputs.items()}
    due = [unit for unit in units if unit not in markers or not markers[unit].exists()]
    due.sort(key=lambda unit: -len(inputs.get(unit, [])))  # The largest first, so that the cores finish together.

    def is_clean(unit: str) -> bool:
        command = [TIDY, "--quiet", "--config-file=.clang-tidy", unit, "--", *units[unit]]
        result = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode != 0:
            print(result.stdout, flush=True)
        elif unit in markers and all(os.path.getmtime(file) < started for file in [".clang-tidy", *inputs[unit]]):
            markers[unit].touch()  # Nothing was edited after it was hashed.
        return result.returncode == 0

    PASSES.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(is_clean, due)).count(False)
    print(f"clang-tidy: findings in {failures} of {len(due)} units; {len(units) - len(due)} more had passed before")
    return failures


def main() -> int:
    flags = flags_by_file(Path(sys.argv[1]))
    tracked = subprocess.check_output(["git", "ls-files", "*.cpp", "*.cu"], text=True).splitlines()
    files = sys.argv[2:] or as_compiled(tracked, flags)
    if "nvcc" not in (Path(sys.argv[1]) / "compile_commands.json").read_text():
        files = [file for file in files if not file.startswith("bench/cuda/")]
    # These flags are enough for the files that this build leaves out, such as the Python module's.
    plain = ["-std=c++20", "-Isrc", "-Iinclude", "-Itests"]
    plain += [f"-isystem{folder}" for folder in (nanobind.include_dir(), sysconfig.get_path("include"))]
    return int(check({file: flags.get(str(Path(file).resolve()), plain) for file in files}) > 0)


if __name__ == "__main__":
    sys.exit(main())
