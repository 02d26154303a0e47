"""Runs clang-tidy once on every C++ and CUDA file in git: python3 scripts/tidy.py BUILD_FOLDER [FILE...]"""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind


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


def main() -> int:
    flags = flags_by_file(Path(sys.argv[1]))
    tracked = subprocess.check_output(["git", "ls-files", "*.cpp", "*.cu"], text=True).splitlines()
    files = sys.argv[2:] or as_compiled(tracked, flags)
    # What this build leaves out, such as the example and the Python module, needs only these.
    plain = ["-std=c++20", "-Isrc", "-Iinclude", "-Itests"]
    plain += [f"-isystem{folder}" for folder in (nanobind.include_dir(), sysconfig.get_path("include"))]

    def is_clean(file: str) -> bool:
        command = ["clang-tidy-22", "--quiet", file, "--", *flags.get(str(Path(file).resolve()), plain)]
        result = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode != 0:
            print(result.stdout, flush=True)
        return result.returncode == 0

    if not any("nvcc" in line for line in (Path(sys.argv[1]) / "compile_commands.json").read_text().splitlines()):
        files = [file for file in files if not file.startswith("bench/cuda/")]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(is_clean, files)).count(False)
    print(f"clang-tidy: findings in {failures} of {len(files)} files")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
