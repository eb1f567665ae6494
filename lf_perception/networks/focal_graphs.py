"""The graphs of a focal model folder, beside ``graphs.Render``. docs/models.md lists every input and output.

``focus`` is in the units of a ``FocusSweep``. ``scales`` (2,) holds the pixels of blur in one such unit, and in one
unit of the caller's disparity.
"""

import torch
from torch import Tensor, nn

from lf_perception.geometry.cross_blur import TOLERANCE
from lf_perception.networks.graphs import as_bytes, near_contrast
from lf_perception.networks.model import FocalModel
from lf_perception.networks.renderer import source_colours
from lf_perception.networks.surfaces import disparity_bounds, find_surfaces


def evened_planes(views: Tensor, gains: Tensor) -> Tensor:
    """(N, H, W, 3) bytes to (N, 3, H, W), all equally bright."""
    return views.float().permute(0, 3, 1, 2) * (gains * (1 / 255))[:, :, None, None]


class Depth(nn.Module):
    """Disparity and confidence from the aperture's centre."""

    outputs = ("disparity", "confidence")

    def __init__(self, model: FocalModel) -> None:
        super().__init__()
        self.network = model.depth

    def forward(
        self,
        views: Tensor,
        gains: Tensor,
        focus: Tensor,
        scales: Tensor,
        planes: Tensor,
        filters: Tensor,
        traits: Tensor,
        ends: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """``ends`` (2,) holds the least and greatest disparity."""
        estimate, sharpest = self.network(evened_planes(views, gains), planes, focus, filters, traits, scales[:1])
        unit = scales[0] / scales[1]
        clamped = torch.minimum(torch.maximum(estimate.disparity, ends[0] / unit), ends[1] / unit)
        in_range = ((clamped - estimate.disparity).abs() < TOLERANCE / 2).float()
        return clamped * unit, estimate.confidence_logit.sigmoid() * in_range * near_contrast(sharpest)


class Sharpen(nn.Module):
    """The all-in-focus image."""

    outputs = ("image",)

    def __init__(self, model: FocalModel) -> None:
        super().__init__()
        self.sharpener = model.sharpener

    def forward(self, views: Tensor, gains: Tensor, focus: Tensor, scales: Tensor, found: Tensor) -> Tensor:
        """``found`` is the depth graph's disparity."""
        return as_bytes(self.sharpener(evened_planes(views, gains), found * scales[1], focus * scales[0]))


class Sources(nn.Module):
    """The two layers that every view is rendered from."""

    outputs = ("colours", "disparity", "bounds")

    def __init__(self, model: FocalModel) -> None:
        super().__init__()
        self.uncoverer, self.cell_px = model.uncoverer, model.architecture.cell_px

    def forward(
        self, views: Tensor, gains: Tensor, focus: Tensor, scales: Tensor, found: Tensor, sharp: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """``sharp`` is the all-in-focus image."""
        image = sharp.float().permute(0, 3, 1, 2) * (1 / 255)
        colours, blur_px = self.uncoverer(evened_planes(views, gains), image, found * scales[1], focus * scales[0])
        return source_colours(colours), blur_px / scales[1], disparity_bounds(blur_px / scales[1], self.cell_px)


class Render(nn.Module):
    """One view."""

    outputs = ("image",)

    def __init__(self, model: FocalModel) -> None:
        super().__init__()
        self.renderer, self.cell_px = model.renderer, model.architecture.cell_px

    def forward(
        self,
        colours: Tensor,
        disparity: Tensor,
        bounds: Tensor,
        offsets: Tensor,
        prior: Tensor,
        steps: Tensor,
        edge: Tensor,
    ) -> Tensor:
        """(1, H, W, 3) bytes."""
        surfaces = find_surfaces(disparity, bounds, offsets, steps, self.cell_px)
        return as_bytes(self.renderer(colours, disparity, surfaces, offsets, prior, edge))
