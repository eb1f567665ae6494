"""Parameter-free operations on maps of shape (B, C, h, w).

A *cell* is the square of pixels that one value of a map covers. Values that differ within a cell lie along an axis
of ``side ** 2`` *phases* in row-major order, so per-cell values reach them by broadcasting, with no upsampling.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lf_perception.networks.layers import local_maximum, shifted

_MAX_SLOPE_PX = 3.0


def compress_range(values: Tensor) -> Tensor:
    """Return about ``sign(x) * log1p(|x|)``, saturating at 4, from operations that compilers fuse."""
    return values * (1 + values.abs() + values * values / 16).rsqrt()


def normalize_channels(descriptors: Tensor) -> Tensor:
    """Scale each cell's channels to unit length, in fp32."""
    descriptors = descriptors.float()
    return descriptors * ((descriptors * descriptors).sum(1, keepdim=True) + 1e-3).rsqrt()


def box_filter(values: Tensor, size: int) -> Tensor:
    """Return the mean over ``size`` x ``size`` cells."""
    return functional.avg_pool2d(values, size, 1, size // 2, count_include_pad=False)


def average_phases(values: Tensor) -> Tensor:
    """Return the mean of (..., N, h, w) over N. Inference runtimes reduce the middle axis of three fastest."""
    *leading, count, height, width = values.shape
    return (values.reshape(-1, count, height * width).sum(1) / count).reshape(*leading, height, width)


def get_neighbors(values: Tensor, dilation: int) -> Tensor:
    """Map (B, 1, h, w) to (B, 8, h, w): the values ``dilation`` cells away. The border is repeated."""
    height, width = values.shape[2:]
    padded, starts = functional.pad(values, [dilation] * 4, mode="replicate"), (dilation, 0, 2 * dilation)
    return torch.cat([padded[..., y : y + height, x : x + width] for y in starts for x in starts][1:], 1)


def get_extremes(values: Tensor, radius: int) -> Tensor:
    """Map (B, 1, h, w) to (B, 2, h, w): the maximum and the minimum within ``radius`` cells."""
    maxima = local_maximum(torch.cat([values, -values], 1), radius)
    return torch.cat([maxima[:, :1], -maxima[:, 1:]], 1)


def get_phase_offsets(side: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return x and y of each phase from its cell's centre, in cells; each is (side², 1, 1)."""
    phases = torch.arange(side * side, device=device)[:, None, None]
    return (phases % side + 0.5) / side - 0.5, (phases // side + 0.5) / side - 0.5


def get_sample_centers(height: int, width: int, side: int, device: torch.device) -> Tensor:
    """Return (side², h, w, 2): the (x, y) of each phase of each cell, from -1 to 1 across the image."""
    phase_x, phase_y = get_phase_offsets(side, device)
    x = (torch.arange(width, device=device) + 0.5 + phase_x) * 2 / width - 1
    y = (torch.arange(height, device=device)[:, None] + 0.5 + phase_y) * 2 / height - 1
    return torch.stack([x.expand(-1, height, width), y.expand(-1, height, width)], -1)


def compute_slant(disparity: Tensor, side: int) -> Tensor:
    """Map per-cell ``disparity`` (B, 1, h, w) to each phase's difference from it, (B, side², h, w).

    The slope along an axis is the minmod of the differences to both neighbours, so it follows a floor and is zero
    beside a depth discontinuity.
    """
    slants = []
    for axis, offsets in zip((-1, -2), get_phase_offsets(side, disparity.device), strict=True):
        before, after = shifted(disparity, axis, (-1, 1))
        first, second = disparity - before, after - disparity
        rising, falling = torch.minimum(first, second), torch.maximum(first, second)
        slants.append((rising.clamp(0.0, _MAX_SLOPE_PX) + falling.clamp(-_MAX_SLOPE_PX, 0.0)) * offsets)
    return slants[0] + slants[1]
