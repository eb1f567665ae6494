"""Folders of views, named as the public light-field data sets name them."""

import configparser
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.imaging.files import IMAGE_SUFFIXES, read_alike, read_map
from lf_perception.imaging.light_field import LightField

Cell = tuple[int, int]
"""Column and row."""

_HCI = re.compile(r"input_cam(\d+)")
_GRID = re.compile(r"(.*?)_?(\d+)_(\d+)(?:_-?\d+\.\d+(?:_-?\d+(?:\.\d+)?)*)?_?")
"""Prefix, row and column. A decimal position may follow, and further numbers after that."""
_ROW = re.compile(r"(im|img|image|view|cam)[_-]?(\d+)")
_NAMINGS = "input_Cam000.png (HCI), name_<row>_<column>.png, or view0.png or im0.png for one row"


@dataclass(frozen=True)
class Optics:
    """What turns disparity into metres."""

    focal_px: float
    step_m: float
    """The distance between neighbouring views."""
    zero_disparity_m: float = math.inf

    def inverse_depth(self, disparity: NDArray[np.float32]) -> NDArray[np.float32]:
        """Per metre."""
        return np.asarray(disparity / (self.focal_px * self.step_m) + 1 / self.zero_disparity_m, np.float32)


@dataclass(frozen=True)
class ViewFolder:
    """The files of a light field, by their place in its grid."""

    path: Path
    files: dict[Cell, Path]

    def around_centre(self, offsets: NDArray[np.float64]) -> list[Cell]:
        """The cells at these offsets (K, 2) from the middle of the grid."""
        places = offsets + (np.min(list(self.files), 0) + np.max(list(self.files), 0)) // 2
        cells = [(column, row) for column, row in places.astype(int).tolist()]
        if not self.files.keys() >= set(cells):
            (columns, rows), count = np.ptp(offsets, axis=0) + 1, len(self.files)
            raise InputError(
                f"This needs a grid of {columns:g}x{rows:g} views, and {self.path} has {count}. "
                "Give a denser light field."
            )
        return cells

    def read(self, cells: Sequence[Cell]) -> NDArray[np.uint8]:
        """(K, H, W, 3) RGB."""
        if absent := [cell for cell in cells if cell not in self.files]:
            raise InputError(
                f"{self.path} has no view at column,row {absent[0]}. It has {min(self.files)} to {max(self.files)}."
            )
        return read_alike([self.files[cell] for cell in cells])

    def true_disparity(self) -> tuple[Cell, NDArray[np.float32]] | None:
        """The central view and its true disparity, if the folder has HCI's file for it."""
        if not (path := self.path / "gt_disp_lowres.pfm").exists():
            return None
        middle, truth = np.mean(list(self.files), 0), read_map(path)
        cell = min(self.files, key=lambda cell: np.abs(cell - middle).sum())
        if truth.shape != (shape := self.read([cell]).shape[1:3]):
            raise InputError(f"{path} has shape {truth.shape}, but the views have {shape}. Remove or replace it.")
        return cell, truth

    def light_field(self) -> LightField:
        """Every view, with the true disparity that is known."""
        cells = list(self.files)
        views, positions = self.read(cells), np.array(cells, float)
        if (truth := self.true_disparity()) is None:
            return LightField(views, positions)
        disparity = np.full(views.shape[:3], np.nan, np.float32)
        disparity[cells.index(truth[0])] = truth[1]
        return LightField(views, positions, disparity)

    def optics(self, size: tuple[int, int]) -> Optics | None:
        """From HCI's parameters.cfg, if there is one, for images of this size."""
        path = self.path / "parameters.cfg"
        if not path.exists():
            return None
        config = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        try:
            config.read_file(map(str.strip, path.read_text("utf-8-sig").lower().splitlines()), str(path))
            lens = [config.getfloat("intrinsics", key) for key in ("focal_length_mm", "sensor_size_mm")]
            rig = [config.getfloat("extrinsics", key) for key in ("baseline_mm", "focus_distance_m")]
        except (configparser.Error, ValueError) as error:
            raise InputError(
                f"{path} cannot be read: {error}. Correct it, or remove it to go without metres."
            ) from error
        if not all(value > 0 for value in lens + rig) or math.inf in (*lens, rig[0]):
            raise InputError(f"{path}: the focal length, sensor size, baseline and focus distance must be above 0.")
        return Optics(lens[0] / lens[1] * max(size), rig[0] / 1000, rig[1])


def image_files(folder: Path) -> list[Path]:
    """The images in a folder, without hidden ones such as macOS leaves."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds the views.")
    return sorted(p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith("."))


def _series(folder: Path) -> dict[str, list[tuple[Cell, Path]]]:
    series: dict[str, list[tuple[Cell, Path]]] = defaultdict(list)
    for path in image_files(folder):
        name = path.stem.lower()
        if match := _HCI.fullmatch(name):
            series["input_Cam"].append(((int(match[1]), 0), path))
        elif match := _GRID.fullmatch(name):
            series[match[1] + "_"].append(((int(match[3]), int(match[2])), path))
        elif match := _ROW.fullmatch(name):
            series[match[1]].append(((int(match[2]), 0), path))
    return series


def holds_views(folder: Path) -> bool:
    """Whether any image is named as a view of a light field."""
    return bool(_series(folder))


def open_views(folder: Path) -> ViewFolder:
    """Find the views in ``folder``. None is read yet."""
    series = _series(folder)
    if not series:
        raise InputError(f"{folder} has no views. Name them {_NAMINGS}, or give a --rig.")
    if len(series) > 1:
        raise InputError(
            f"{folder} mixes views named {' and '.join(f'{name}*' for name in list(series)[:2])}, "
            f"of {len(series)} series in all. Keep one series in it."
        )
    [(name, found)] = series.items()
    if name == "input_Cam":
        side = math.isqrt(max(cell[0] for cell, _ in found) + 1)
        if side * side != max(cell[0] for cell, _ in found) + 1:
            raise InputError(
                f"{found[-1][1]} does not end a square grid. Keep the last view, such as input_Cam080.png."
            )
        found = [((number % side, number // side), path) for (number, _), path in found]
    files: dict[Cell, Path] = {}
    for cell, path in sorted(found, key=lambda item: item[0][::-1]):
        if files.setdefault(cell, path) != path:
            raise InputError(f"{files[cell]} and {path.name} are the same view. Remove one.")
    return ViewFolder(folder, files)
