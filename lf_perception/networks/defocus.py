"""How well each candidate disparity explains the blur of a stack. Nothing here is learned.

``geometry.cross_blur`` gives the idea and the filters.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lf_perception.geometry.cross_blur import LEVELS, ring_bank
from lf_perception.geometry.sweep import PLANE_SPACING_PX
from lf_perception.networks.layers import enlarge

_RINGS = ring_bank().tolist()
RINGS = len(_RINGS)
_GREY_LEVELS = 255.0
_STEP_LIMIT = 2.0 * PLANE_SPACING_PX


class Defocus(NamedTuple):
    """The evidence for all D candidates."""

    volume: Tensor
    """(3 * LEVELS, D, H / 4, W / 4): each level's log misfit, then each one's log precision, then each one's step."""
    signals: tuple[Tensor, Tensor]
    """Residual and slope (2, D, h, w) of the two finest levels, in grey levels."""
    sharpness: Tensor
    """(N, 1, H / 2, W / 2): the logarithm of each image's finest detail, which reaches least past an outline."""


def ring_filters(image: Tensor, stride: int = 1) -> Tensor:
    """The bank's outputs (N, rings, h, w) for ``image`` (N, 1, H, W)."""
    bank = torch.tensor(_RINGS, device=image.device)[:, None]
    return functional.conv2d(functional.pad(image, (3, 3, 3, 3), "replicate"), bank, stride=stride)


def _halved(image: Tensor) -> Tensor:
    taps = torch.tensor([0.125, 0.375, 0.375, 0.125], device=image.device)
    return functional.conv2d(
        functional.pad(image, (1, 1, 1, 1), "replicate"), (taps * taps[:, None])[None, None], stride=2
    )


def _cell_means(values: Tensor, pixel_px: int) -> Tensor:
    """Means around each cell of 4 px, of ``values`` whose pixels span ``pixel_px``."""
    if pixel_px < 4:
        return functional.avg_pool2d(values, 4, 4 // pixel_px, pixel_px - 1)
    return functional.avg_pool2d(values, 3, 1, 1)


def measure_defocus(luma: Tensor, filters: Tensor, stride: int) -> Defocus:
    """``luma`` is (N, 1, H, W). With a ``stride`` of 2, the two finest levels are read at every other pixel."""
    image, signals, channels = luma * _GREY_LEVELS, [], []
    for level in range(LEVELS):
        image = _halved(image) if level else image
        skip = stride if level < 2 else 1
        rings = ring_filters(image, skip)
        height, width = rings.shape[2:]
        both = (filters[level] @ rings.reshape(-1, height * width)).reshape(2, -1, height, width)
        residual, slope = both[:1], both[1:]
        pixel_px = 2**level * skip
        misfit, pull, precision = (
            _cell_means(a * b, pixel_px) for a, b in ((residual, residual), (residual, slope), (slope, slope))
        )
        misfit = misfit + 0.02
        step = (pull / (precision + misfit * 0.004)).clamp(-_STEP_LIMIT, _STEP_LIMIT)
        maps = misfit.log() * 0.3, (precision + 2e-4).log() * 0.3 + 0.6, step * (1 / PLANE_SPACING_PX)
        channels.append([enlarge(part) if pixel_px == 8 else part for part in maps])
        signals.append(both)
        if not level:
            detail = functional.avg_pool2d(rings[:, :1].abs(), 2) if stride == 1 else rings[:, :1].abs()
    # Each part leaves the pooling's memory order by itself, which is several times faster than all at once.
    volume = torch.cat([part.flatten(2) for kind in zip(*channels, strict=True) for part in kind])
    volume = volume.reshape(3 * LEVELS, -1, luma.shape[2] // 4, luma.shape[3] // 4)
    return Defocus(volume, (signals[0], signals[1]), (detail + 0.25).log())


def read_nearest(volume: Tensor, planes: Tensor, disparity: Tensor, mode: str) -> tuple[Tensor, Tensor]:
    """``volume`` (C, D, h, w) at the candidate nearest to each ``disparity`` (1, M, H, W).

    Returns (C, M, H, W), and how far each disparity lies beyond that candidate.
    """
    channels, count, rows, columns = volume.shape
    _, maps, height, width = disparity.shape
    index = ((torch.minimum(torch.maximum(disparity, planes[0]), planes[-1]) - planes[0]) / PLANE_SPACING_PX).round()
    # The candidates lie one below another in a tall image, as TensorRT cannot sample a volume.
    y = (torch.arange(height, device=volume.device) + 0.5) / height
    y = torch.minimum(torch.maximum(y, torch.ones_like(y) * 0.5 / rows), 1 - torch.ones_like(y) * 0.5 / rows)
    x = (torch.arange(width, device=volume.device) * 2.0 + 1) / width - 1
    grid = torch.stack([x.expand_as(index), (index + y[:, None]) * (2 / count) - 1], -1)
    tall = volume.reshape(1, channels, count * rows, columns)
    found = functional.grid_sample(tall, grid.reshape(1, maps * height, width, 2), mode, "border", False)
    return found.reshape(channels, maps, height, width), disparity - (planes[0] + index * PLANE_SPACING_PX)


def focus_weights(blur_px: Tensor, power: float = 3.0) -> Tensor:
    """Shares of the images, along the first axis, that favour those with the least ``blur_px``."""
    return ((blur_px * blur_px + 2).log() * -power).softmax(0)
