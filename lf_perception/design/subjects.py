"""The light fields that the studies photograph: simulated ones, or a user's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lf_perception.errors import InputError
from lf_perception.geometry.grids import DENSE_SIDE, LIMIT_PX, square_grid
from lf_perception.imaging.light_field import LightField
from lf_perception.imaging.view_folder import Optics, open_views
from lf_perception.pipeline.array import ArrayReconstructor
from lf_perception.simulation.demo_scene import other_room
from lf_perception.simulation.light_fields import light_field_of

_SIZE, _WALL_M = (256, 256), 4.2
_OPTICS = Optics(focal_px=256, step_m=0.026, zero_disparity_m=1.6)
"""From 1 m to the wall, disparity then runs from 2.5 to -2.6 px."""


@dataclass(frozen=True)
class Subject:
    """A square grid of views around (0, 0), and the disparity from there."""

    field: LightField
    truth: NDArray[np.float32]
    optics: Optics | None


@dataclass(frozen=True)
class Subjects:
    """Small enough to send to a worker, which makes or reads the views itself."""

    count: int = 8
    """Of simulated scenes, if there are no ``folders``."""
    folders: tuple[Path, ...] = ()
    disparity_range: tuple[float, float] = (-LIMIT_PX, LIMIT_PX)

    def side(self) -> int:
        """Of the largest odd grid, up to 9x9, that all have."""
        sides = {
            folder: int(np.ptp(list(open_views(folder).files), axis=0).min()) // 2 * 2 + 1 for folder in self.folders
        }
        if sparse := [folder for folder, side in sides.items() if side < 5]:
            raise InputError(
                f"{sparse[0]} is too sparse to add up into focal stacks. Give grids of at least 5x5 views."
            )
        return min([DENSE_SIDE, *sides.values()])

    def model_labelled(self) -> list[str]:
        """The folders that have no true disparity."""
        return [folder.name for folder in self.folders if open_views(folder).true_disparity() is None]

    def __len__(self) -> int:
        return len(self.folders) or self.count

    def subject(self, number: int, backend: str) -> Subject:
        """Without true disparity, that of ``quality`` from nine of the views stands in."""
        positions = square_grid(side := self.side())
        if not self.folders:
            room = other_room(np.random.default_rng([23, number]), _WALL_M)
            field = light_field_of(
                room, positions, _SIZE, _OPTICS.focal_px, _OPTICS.step_m, 1 / _OPTICS.zero_disparity_m
            )
            assert field.disparity is not None
            truth = field.disparity[len(positions) // 2]
            return Subject(field, np.where(np.abs(truth) < LIMIT_PX, truth, np.float32("nan")), _OPTICS)
        folder = open_views(self.folders[number])
        field = LightField(folder.read(folder.around_centre(positions)), positions)
        size = field.views.shape[2], field.views.shape[1]
        if known := folder.true_disparity():
            return Subject(field, known[1], folder.optics(size))
        nine = field.at(square_grid(3) * (side // 2))
        labeller = ArrayReconstructor(nine.positions, size, self.disparity_range, None, (0, 0), "quality", backend)
        return Subject(field, labeller(nine.views).disparity, folder.optics(size))
