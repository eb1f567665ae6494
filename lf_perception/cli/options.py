"""Arguments that several commands share."""

import argparse
import math
import os
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

from lf_perception.inference.backends import NAMES
from lf_perception.inference.model_folder import presets
from lf_perception.resources import shipped


def dimensions(text: str) -> tuple[int, int]:
    """Such as 7x7 or 640x480."""
    match = re.fullmatch(r"\s*(\d{1,4})\s*[x\N{MULTIPLICATION SIGN}]\s*(\d{1,4})\s*", text.lower())
    if not match or not int(match[1]) * int(match[2]):
        raise argparse.ArgumentTypeError(f"'{text}' is not two positive numbers such as 7x7, across and then down")
    return int(match[1]), int(match[2])


def cell(text: str) -> tuple[int, int]:
    """COLUMN,ROW, or the column alone in a row of views."""
    column, _, row = text.partition(",")
    return int(column), int(row or 0)


def between(low: float, high: float) -> Callable[[str], float]:
    """A number with both bounds."""

    def number(text: str) -> float:
        try:
            if low <= float(text) <= high:
                return float(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number. Write it like 0.05, with no unit") from None
        raise argparse.ArgumentTypeError(f"{text} is not from {low:g} to {high:g}")

    return number


def whole_between(least: int, most: float) -> Callable[[str], int]:
    """A whole number with both bounds. It may be written as 2e4 or 20000.0."""

    def number(text: str) -> int:
        if (value := float(text)) % 1:
            raise argparse.ArgumentTypeError(f"{text} is not a whole number")
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text} is {f'below {least}' if value < least else f'above {most}'}")
        return int(Decimal(text))

    return number


def at_least(least: int) -> Callable[[str], int]:
    """A whole number with a lower bound."""
    return whole_between(least, math.inf)


def positive(text: str) -> float:
    """A finite number above 0."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a finite number above 0")
    return float(text)


def distance(text: str) -> float:
    """Metres above 0, or inf."""
    return math.inf if float(text) == math.inf else positive(text)


def declare_model(parser: argparse.ArgumentParser) -> None:
    """--preset and --backend."""
    parser.add_argument("--preset", default="fast", help="fast (default), quality, paper, epinet or a model folder")
    declare_backend(parser)


def declare_backend(parser: argparse.ArgumentParser) -> None:
    """--backend."""
    parser.add_argument("--backend", default="auto", choices=NAMES, type=str.lower, help="default: %(default)s")


def portable_preset(preset: str) -> str:
    """For other processes, which may work in another directory."""
    return str(Path(preset).resolve()) if Path(preset).is_dir() and preset not in presets() else preset


def declare_executor(parser: argparse.ArgumentParser) -> None:
    """--jobs and --cluster."""
    add = parser.add_argument
    add(
        "--jobs",
        type=at_least(1),
        default=max(2, (os.cpu_count() or 1) // 4),
        help="local processes; default: %(default)s",
    )
    add("--cluster", default="", metavar="ADDRESS", help="a Dask scheduler, instead of local processes")


def declare_grid(parser: argparse.ArgumentParser) -> None:
    """--grid."""
    parser.add_argument(
        "--grid",
        type=dimensions,
        default=(0, 0),
        metavar="COLUMNSxROWS",
        help="views to synthesize; default: 7x7, or 7x1 for a row",
    )


def declare_rig_output(parser: argparse.ArgumentParser) -> None:
    """For commands that make a rig file."""
    parser.add_argument("--out", type=Path, required=True, help="the rig file to write")
    parser.add_argument(
        "--depth-range",
        type=float,
        nargs=2,
        metavar=("NEAR", "FAR"),
        help="in metres; default: what the rig can measure",
    )
    parser.add_argument("--force", action="store_true", help="replace it if it exists")


def declare_simulated_rig(parser: argparse.ArgumentParser) -> None:
    """--rig or --focal."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--rig", type=Path, default=shipped("config") / "demo_rig.yaml", help="simulate this rig instead"
    )
    either.add_argument(
        "--focal",
        dest="rig",
        action="store_const",
        const=shipped("config") / "demo_focal_rig.yaml",
        help="simulate a focal camera",
    )
