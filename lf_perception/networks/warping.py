"""Reading an array's sources from a target's place, with one read for each value.

Colours are interpolated once for all targets, at fixed fractions of a pixel, and packed.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lf_perception.networks.layers import box_mean, shifted, total
from lf_perception.networks.packing import digit, pack, read, starts
from lf_perception.networks.surfaces import march

_SHARPNESS = -0.75
"""Of Keys' cubic filter."""


def _between(packed: Tensor, places: list[float], axis: int) -> Tensor:
    """(S, N, H, W) to (S, P, N, H, W): the colours at each of P ``places``, in pixels further along ``axis``."""
    taps, a = range(math.floor(min(places)) - 1, 3), _SHARPNESS
    gaps = np.abs(np.subtract.outer(taps, places)).clip(max=2)
    kernel = np.where(gaps < 1, np.polyval([a + 2, -a - 3, 0, 1], gaps), np.polyval([a, -5 * a, 8 * a, -4 * a], gaps))
    weights = torch.tensor(kernel.tolist(), device=packed.device)[..., None]
    near = [pixels.flatten(1)[:, None, None] for pixels in shifted(packed, axis, taps)]
    colours = [
        total([digit(pixels, colour, 3) * weight for pixels, weight in zip(near, weights, strict=True)])
        for colour in range(3)
    ]
    return pack([colour.clamp(0.0, 255.0).round() for colour in colours])[:, 0].unflatten(2, packed.shape[1:])


def interpolated(pixels: Tensor, places: list[float]) -> Tensor:
    """Packed ``pixels`` (S, H, W) to (S, P, P, H, W): moved up by each of the ``places``, and left by each."""
    return _between(_between(pixels[:, None], places, -1)[:, :, 0], places, -2)


def _with_neighbours(maps: Tensor, axis: int) -> list[Tensor]:
    return shifted(maps, axis, (-1, 0, 1))


def despeckled(disparity: Tensor) -> Tensor:
    """The median of three, across and then down. One wrong pixel would mislead the march of all rays near it."""
    for axis in (-1, -2):
        before, here, after = _with_neighbours(disparity, axis)
        disparity = torch.maximum(torch.minimum(before, here), torch.minimum(torch.maximum(before, here), after))
    return disparity


def grown(disparity: Tensor) -> Tensor:
    """Nearer surfaces gain a pixel, as the pixels that mix them with the background move nearly as they do."""
    wider = functools.reduce(torch.maximum, _with_neighbours(disparity, -1) + _with_neighbours(disparity, -2))
    return torch.minimum(wider, box_mean(wider))


class Sources(NamedTuple):
    """What all targets have in common."""

    colours: Tensor
    """(S, F, F, H, W), at F fractions of a pixel. A surface at one disparity reads only one of the F x F images."""
    disparity: Tensor
    """(S, 1, H, W)."""
    bounds: Tensor


class Sight:
    """The sources as one target sees them. Every map is (S, H, W), or broadcasts to it."""

    def __init__(
        self, disparity: Tensor, bounds: Tensor, offsets: Tensor, edge: Tensor, used: Tensor | None = None
    ) -> None:
        """``offsets`` (S, 2) are the ``used`` sources, by default all, from the target. At ``edge`` padding begins."""
        self._used = (
            torch.arange(disparity.shape[0], dtype=torch.int32, device=offsets.device) if used is None else used
        )
        self._disparity, self._bounds, self.offsets = disparity, bounds, offsets
        self._height, self._width = disparity.shape[2:]
        self._edge = (edge[0] + 1) / 2 * self._width, (edge[1] + 1) / 2 * self._height
        self.distance = offsets.norm(dim=1)[:, None, None]

    def _places(self, disparity: Tensor) -> tuple[Tensor, Tensor]:
        columns, rows = (torch.arange(n, device=disparity.device).float() for n in (self._width, self._height))
        across, down = self.offsets[:, 0, None, None], self.offsets[:, 1, None, None]
        return columns - disparity * across, rows[:, None] - disparity * down

    def _starts(self, table: Tensor) -> Tensor:
        return starts(table).index_select(0, self._used)[:, None, None]

    def read(self, maps: Tensor, disparity: Tensor) -> Tensor:
        """What ``maps`` (S, 1, H, W) of the sources hold where a point at ``disparity`` falls."""
        x, y = self._places(disparity)
        index = y.round().clamp(0, self._height - 1) * self._width + x.round().clamp(0, self._width - 1)
        return read(maps, index.int() + self._starts(maps))

    def disparity_at(self, guess: Tensor) -> Tensor:
        """The sources' own, where a point at ``guess`` falls."""
        return self.read(self._disparity, guess)

    def first_met(self, steps: Tensor, cell_px: int) -> Tensor:
        """What each source holds at the nearest place where the ray may meet a surface."""
        nearest = march(self._bounds.index_select(0, self._used), self.offsets, steps, cell_px)[0]
        columns = (torch.arange(self._width, device=steps.device) // cell_px).int()
        rows = (torch.arange(self._height, device=steps.device) // cell_px).int()
        return self.disparity_at(nearest[:, 0].index_select(2, columns).index_select(1, rows))

    def outside(self, disparity: Tensor) -> Tensor:
        """1 where the point is out of a source's frame, and 0 from a pixel inside it."""
        (x, y), (right, bottom) = self._places(disparity), self._edge
        across, down = (x - (right - 1) / 2).abs() - (right - 1) / 2, (y - (bottom - 1) / 2).abs() - (bottom - 1) / 2
        return torch.maximum(across, down).clamp(0.0, 1.0)

    def pixels_at(self, table: Tensor, disparity: Tensor) -> Tensor:
        """Packed, out of the ``colours`` of ``Sources``."""
        (x, y), fractions = self._places(disparity), table.shape[1]
        x, y = x.clamp(0, self._width - 1) + 0.5 / fractions, y.clamp(0, self._height - 1) + 0.5 / fractions
        column, row = x.floor(), y.floor()
        image = ((y - row) * fractions).floor() * fractions + ((x - column) * fractions).floor()
        # The whole index may be too large for a float.
        index = image.int() * (self._height * self._width) + (row * self._width + column).int()
        return read(table, index + self._starts(table))
