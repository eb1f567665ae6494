"""The flexible reconstruction network of Liu et al. (2026). docs/papers.md lists the choices that its text leaves.

It works on luma. Colour takes the same warps, weights and residual.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.geometry.grids import SWEEP_PLANES
from lf_perception.networks.attention import Attention, Features, chain, pass_through
from lf_perception.networks.layers import conv, luma_of, origin, packed, planar, quiet, sample, shifted_grid
from lf_perception.networks.renderer import source_colours

WIDTH = 64
_FILTERS = 4


@dataclass(frozen=True)
class Architecture:
    """The fields are those of ``Settings``."""

    width: int
    aided: bool
    ablation: str
    network: str = "liu"


class Synthesized(NamedTuple):
    """One target, before refinement."""

    disparity: Tensor
    """(1, 1, H, W)."""
    warped: Tensor
    """(K, 3, H, W)."""
    fused: Tensor
    """(1, 3, H, W)."""
    level_logits: Tensor
    """(1, width, H, W): of disparities evenly spread over the range. ``disparity`` is their expected value."""
    view_logits: Tensor
    """(K, 1, H, W): the confidence in each warped view."""


def _standardized(volumes: Tensor, offsets: Tensor) -> Tensor:
    """Less the mean over the views, in which nearer ones count more, and in units of the local spread."""
    distances = offsets.norm(dim=1)
    weights = 1 / (distances + 0.05 * distances.mean() + 1e-12)
    centred = volumes - (volumes * (weights / weights.sum())[:, None, None, None]).sum(0)
    spread = functional.avg_pool2d(centred.abs().mean((0, 1), keepdim=True), 5, 1, 2, count_include_pad=False)
    return centred * (2 / (spread + 0.002))


class Synthesis(nn.Module):
    """A target's disparity, the views warped by it, and their fusion by confidence."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, self.aided, self.sweeping = architecture.width, architecture.aided, architecture.ablation != "raw-views"
        self.features = Features(SWEEP_PLANES if self.sweeping else 1, width)
        self.attention = Attention(width, architecture.ablation != "max-pooling")
        self.costs = chain((width, 2 * width, 2 * width, 2 * width, width), dilations=(1, 2, 4, 1), bare=True)
        self.confidence = chain((3 * width, 2 * width, 2 * width, width, 1), bare=True)
        quiet(self.confidence[-1])
        if self.aided:
            pass_through(self.features, self.attention.refine, self.costs)

    def forward(self, images: Tensor, offsets: Tensor, ends: Tensor, inset: int = 0) -> Synthesized:
        """From ``images`` (K, 3, H, W) at ``offsets`` (K, 2), in the order of ``nearest_first``.

        ``ends`` (2,) holds the least and greatest disparity. The target leaves out ``inset`` pixels on each side.
        """
        height, width = images.shape[2:]
        size = height - 2 * inset, width - 2 * inset

        def grid(disparity: Tensor) -> Tensor:
            whole = shifted_grid(disparity, offsets, size, 1)
            return whole * whole.new_tensor([size[1] / width, size[0] / height]) if inset else whole

        def spaced(count: int) -> Tensor:
            return (ends[0] + (ends[1] - ends[0]) * torch.linspace(0, 1, count, device=ends.device))[:, None, None]

        volumes = sample(luma_of(images), grid(spaced(SWEEP_PLANES) if self.sweeping else spaced(1) * 0))[:, 0]
        features = self.features(_standardized(volumes, offsets) if self.aided else volumes)
        levels = -4 * planar(self.costs(self.attention(features)))
        disparity = (levels.softmax(1) * spaced(levels.shape[1])).sum(1, keepdim=True)
        warped = sample(source_colours(images), grid(disparity), to_edges=True)[:, :, 0]
        trust = planar(self.confidence(features))
        return Synthesized(disparity, warped, (warped * trust.softmax(0)).sum(0, keepdim=True), levels, trust)


class Refinement(nn.Module):
    """A residual for every view of a grid, from its warped and fused views and their neighbours'."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, half, self.aided = architecture.width, architecture.width // 2, architecture.aided
        self.features = Features(1, half)
        self.attention = Attention(half, architecture.ablation != "max-pooling")
        self.shallow = chain((1, *(width - half,) * 4), 5)
        self.spatial = nn.ModuleList(chain((width, width)) for _ in range(_FILTERS))
        self.angular = nn.ModuleList(chain((width, width)) for _ in range(_FILTERS))
        self.residual = nn.Sequential(chain((width, width, half)), quiet(conv(half, 1)))
        if self.aided:
            pass_through(self.features.branches, self.attention.refine, self.shallow[2:], self.spatial, self.angular)

    def describe(self, target: Synthesized) -> Tensor:
        """What the filters take of one view, (1, width, H, W)."""
        warped, fused = luma_of(target.warped), luma_of(target.fused)
        if self.aided:
            detail = fused - functional.avg_pool2d(fused, 5, 1, 2, count_include_pad=False)
            warped, fused = (warped - fused) * 16, detail * 16
        return torch.cat([self.attention(self.features(warped)), self.shallow(packed(fused))], 1)

    def forward(self, described: Tensor) -> Tensor:
        """(rows, columns, width, H, W) to residuals (rows * columns, 1, H, W), through pseudo-4D filters."""
        rows, columns, channels, height, width = described.shape
        features = described.flatten(0, 1)
        for spatial, angular in zip(self.spatial, self.angular, strict=True):
            pixels = spatial(features).permute(2, 3, 0, 1).reshape(height * width, rows, columns, channels)
            pixels = angular(pixels.permute(0, 3, 1, 2)).permute(2, 3, 0, 1)
            features = pixels.reshape(rows * columns, height, width, channels).permute(0, 3, 1, 2)
        return planar(self.residual(features)) * (0.05 if self.aided else 1)


class LiuModel(nn.Module):
    """The weights of a model folder with this network."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, self.synthesis = architecture, Synthesis(architecture)
        self.origin = origin("Liu et al. (2026)", architecture.width, WIDTH)
        self.refinement = None if architecture.ablation == "no-refinement" else Refinement(architecture)
