"""Prints docs/settings.md from the program's own help: python3 scripts/settings_page.py build/mlptrain"""

import re
import subprocess
import sys

INTRODUCTION = """# Settings

<!-- Made by scripts/settings_page.py from the table in include/mlptrain/settings.hpp. -->

These are the flags of `train` and `tune`. [The command line](command-line.md) says more of some.

Each is also a key of a config file, a [Python](python.md#parameters) parameter and a [C++](install.md#the-library)
option, with `_` for `-`. The exceptions are the flags about files and folders, which only the command has.
"""


def flags_of(program: str, command: str) -> dict[str, list[tuple[str, str, str]]]:
    """Each heading's flags, as (flag, default, meaning)."""
    text = subprocess.check_output([program, command, "--help"], text=True)
    groups = {}
    for heading, lines in re.findall(r"^(\w.*):\n((?:  .*\n)+)", re.sub(r"\n {10,}", " ", text), re.MULTILINE):
        rows = re.findall(r"^  (--[a-z-]+(?: [A-Z][A-Z,.]*(?= ))?) +(.*?)(?: \[default: (.*)\])?$", lines, re.MULTILINE)
        if heading not in ("Options", "Examples"):
            groups[heading] = [(flag, default, meaning) for flag, meaning, default in rows]
    return groups


def page(program: str) -> str:
    train, tune = flags_of(program, "train"), flags_of(program, "tune")
    text = INTRODUCTION
    for heading in train | tune:
        text += f"\n## {heading}\n\n| flag | default | meaning | only in |\n|---|---|---|---|\n"
        of_train, of_tune = train.get(heading, []), tune.get(heading, [])
        for row in dict.fromkeys(of_train + of_tune):
            flag, default, meaning = (cell.replace("*", "`*`") for cell in row)
            only = "`tune`" if row not in of_train else "`train`" if row not in of_tune else ""
            text += f"| `{flag}` | {default} | {meaning} | {only} |\n"
    return text


if __name__ == "__main__":
    print(page(sys.argv[1]), end="")
