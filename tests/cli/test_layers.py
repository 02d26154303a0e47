"""The folders of src/ keep to the order in docs/architecture.md."""

import re
import subprocess

import pytest
from conftest import PROGRAM, ROOT

# What each folder may include besides itself, and so whatever those may.
USES = {
    "core": [],
    "cuda": ["core"],
    "table": ["core"],
    "split": ["table"],
    "features": ["split"],
    "engines": ["cuda"],
    "model": ["features", "engines"],
    "fit": ["model"],
    "api": ["fit"],
    "csv": ["features"],
    "verify": ["engines"],
    "export": ["model"],
    "report": ["csv", "export"],
    "options": ["api", "csv"],
    "run": ["options", "report"],
    "cli": ["run", "verify"],
    "python": ["api", "report"],
}


def reach(folder):
    return {folder}.union(*map(reach, USES[folder]))


def lines_of(folder, pattern):
    """Each match in the folder's C++ sources, with its file."""
    files = [file for file in (ROOT / "src" / folder).rglob("*") if file.suffix in (".cpp", ".hpp")]
    assert files
    return [(file.name, match) for file in files for match in re.findall(pattern, file.read_text(), re.MULTILINE)]


def test_every_folder_has_a_place():
    assert {folder.name for folder in (ROOT / "src").iterdir() if folder.is_dir()} == set(USES)


@pytest.mark.parametrize("folder", USES)
def test_a_folder_includes_only_those_below_it(folder):
    above = set(USES) - reach(folder)
    assert [found for found in lines_of(folder, r'^#include "(\w+)/') if found[1] in above] == []


def test_python_trains_and_predicts_through_the_api_alone():
    included = {folder for _, folder in lines_of("python", r'^#include "(\w+)/')}
    assert "api" in included and not included & {"run", "options", "cli", "csv", "fit"}


@pytest.mark.parametrize("folder", sorted(reach("api")))
def test_the_library_spells_no_flag(folder):
    assert lines_of(folder, r'^[^/\n]*"[^"\n]*--[a-z].*') == []


@pytest.mark.parametrize("folder", sorted(reach("api")))
def test_the_library_prints_nothing(folder):
    assert lines_of(folder, r"\b(?:stdout|stderr|std::cout|std::cerr|fmt::print|printf)\b") == []


def test_fitting_knows_no_path():
    assert lines_of("fit", r"filesystem|fstream|atomic_file|save_model|load_model") == []


def test_libmlptrain_links_nothing_for_drawing():
    library = PROGRAM.parent / "src" / "api" / "libmlptrain.so"
    linked = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    assert "libstdc++" in linked
    assert not re.findall(r"cairo|freetype|fontconfig|libpng|libcsv|minizip", linked)
