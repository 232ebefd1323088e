"""Figures as PNG or SVG files, with matplotlib."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from headway.core.errors import UsageError, missing_extra
from headway.files.atomic import replacing

_STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "axes.axisbelow": True,
    "font.size": 9,
    # A name with dollar signs is not a formula.
    "text.parse_math": False,
}


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg"):
        raise UsageError(f"A plot's file ends in .png or .svg, and {path} does not.")
    if not find_spec("matplotlib"):
        raise missing_extra("plots", "A plot")


@contextmanager
def new_figure(path: Path, inches: tuple[float, float]) -> Iterator[Any]:
    check_plot(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(_STYLE):
        figure = Figure(inches, dpi=150, layout="constrained")
        yield figure
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
