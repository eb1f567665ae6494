"""Which surface of each source a target's ray meets, found by gathers alone.

A forward splat needs a scatter with a reduction, which TensorRT lacks. Instead each ray is marched
through a coarse map of the nearest and farthest disparities, and both ends are then tested exactly.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lf_perception.networks.layers import enlarge, sample, shifted_grid

MISS_PX = 0.8
"""A surface that lands within this distance of the ray counts as met."""


class Surfaces(NamedTuple):
    """For each source and target pixel, (S, 1, H, W)."""

    disparity: Tensor
    miss_px: Tensor
    """How far from the ray the source's pixel lands: positive if it is nearer, and so hides the point."""


def disparity_bounds(disparity: Tensor, cell_px: int) -> Tensor:
    """Greatest and negated least disparity around each cell: (S, 1, H, W) to (S, 2, H / cell, W / cell)."""
    bands = disparity.unflatten(2, (-1, cell_px))
    rows = torch.cat([bands.amax(3), -bands.amin(3)], 1)
    return functional.max_pool2d(rows.unflatten(3, (-1, cell_px)).amax(4), 3, 1, 1)


def disparity_at(disparity: Tensor, guess: Tensor, offsets: Tensor) -> Tensor:
    """What each source holds where a target pixel at disparity ``guess`` (S, N, H, W) would fall."""
    return sample(disparity, shifted_grid(guess, offsets, (guess.shape[2], guess.shape[3]), 1), "nearest")[:, 0]


def march(bounds: Tensor, offsets: Tensor, steps: Tensor, cell_px: int) -> tuple[Tensor, Tensor]:
    """The nearest and the farthest disparity at which the rays of each cell may meet a surface, each (S, 1, h, w).

    ``offsets`` (S, 2) are the sources from the target; ``steps`` (N,) come from ``march_steps``.
    """
    levels, slack = steps[None, :, None, None], (steps[1] - steps[0]) / 2
    seen = sample(bounds, shifted_grid(levels, offsets, (bounds.shape[2], bounds.shape[3]), cell_px), "nearest")
    top, bottom = torch.minimum(seen[:, 0], levels + slack), torch.maximum(-seen[:, 1], levels - slack)
    nearest = torch.where(top >= bottom, top, steps[0]).amax(1, keepdim=True)
    return nearest, torch.where(top >= bottom, bottom, steps[-1]).amin(1, keepdim=True)


def find_surfaces(disparity: Tensor, bounds: Tensor, offsets: Tensor, steps: Tensor, cell_px: int) -> Surfaces:
    """Tests both ends of the ``march``."""
    found = disparity_at(disparity, enlarge(torch.cat(march(bounds, offsets, steps, cell_px), 1), cell_px), offsets)
    miss_px = (disparity_at(disparity, found, offsets) - found) * offsets.norm(dim=1)[:, None, None, None]
    near, far = miss_px[:, :1], miss_px[:, 1:]
    # Where neither is met, the far guess reads the background beside the hole.
    use_near = near.abs() < (far.abs() * 0.5).clamp(min=MISS_PX)
    return Surfaces(torch.where(use_near, found[:, :1], found[:, 1:]), torch.where(use_near, near, far))
