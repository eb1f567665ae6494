"""Folders of a focal stack's planes."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.imaging.files import natural_order, read_alike
from lf_perception.imaging.view_folder import image_files

_METRES = {"": 1.0, "m": 1.0, "cm": 0.01, "mm": 0.001}
_MAX_TARGETS = 30


def plane_files(folder: Path, names: Sequence[str] = ()) -> list[Path]:
    """A folder's images: named after the planes if they all are, and otherwise in the order of their numbers."""
    files = sorted(image_files(folder), key=lambda path: natural_order(path.name))
    named = [path for name in names for path in files if path.stem.lower() == name.lower()]
    if names and len(named) == len(names):
        return named
    if names and len(files) != len(names):
        raise InputError(
            f"{folder} has {len(files)} images, and the rig has {len(names)} planes. "
            f"Keep one for each, in the rig's order or named like {names[0]}.png."
        )
    return files


def target_stacks(folder: Path, names: Sequence[str]) -> dict[float, NDArray[np.uint8]]:
    """The stacks in folders that are named after a target's distance, such as 0.8m or 800mm."""
    inner = sorted(path for path in folder.iterdir() if path.is_dir() and path.name[0] != ".")
    if not 0 < len(inner) <= _MAX_TARGETS:
        raise InputError(
            f"{folder} has {len(inner)} folders. It needs one for each of 2 to {_MAX_TARGETS} distances, "
            "named like 0.8m."
        )
    stacks = {}
    for path in inner:
        match = re.fullmatch(r"(\d*\.?\d+)[ _]?(|m|cm|mm)", path.name.strip().lower())
        distance_m = float(match[1]) * _METRES[match[2]] if match else 0
        if not 0 < distance_m < 100 or distance_m in stacks:
            raise InputError(f"{path} is not named after a distance of its own. Name it like 0.8m or 800mm.")
        stacks[distance_m] = read_alike(plane_files(path, names))
    return stacks
