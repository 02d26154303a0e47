"""What the user is shown: warnings, progress and the report."""

import html
import multiprocessing
import sys
import warnings
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any


class DataWarning(UserWarning):
    """Something about the data or the training that may make a model or its score misleading."""


def _is_watched() -> bool:
    in_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
    return multiprocessing.parent_process() is None and (
        in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    )


class Listener:
    """Hears from the library while it works. Warnings are raised at the end, from the user's own line."""

    def __init__(self, verbose: bool | None = False) -> None:
        self._shows = _is_watched() if verbose is None else verbose
        self._bar: Any = None
        self._place = ""
        self._warnings: list[str] = []

    def start(self, device: str, engine: str) -> None:
        self._place = f"{device}, engine {engine}: "

    def progress(self, stage: str, share_done: float) -> None:
        if not self._shows:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._place + stage, total=1, bar_format="{desc} {percentage:3.0f}% [{elapsed}]", miniters=0
            )
        self._bar.set_description_str(self._place + stage, refresh=False)
        self._bar.update(min(share_done, 1) - self._bar.n)

    def warning(self, text: str) -> None:
        self._warnings.append(text)

    def __enter__(self) -> "Listener":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._bar is not None:
            self._bar.n = self._bar.n if kind else 1
            self._bar.close()
        for text in self._warnings if kind is None else ():
            warnings.warn(text, DataWarning, stacklevel=3)


@dataclass(frozen=True)
class Report:
    """One self-contained page. As the last value of a notebook's cell, it is shown there."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes it as an HTML file."""
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # A frame keeps its styles and the notebook's apart.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:50em;border:0"></iframe>'
