"""The graphs of a model folder: the networks, wrapped to take and give what the pipeline holds.

Images are bytes, (K, H, W, 3), with H and W multiples of 32. Maps are (N, 1, H, W), and disparity
is in pixels per unit of position. docs/models.md lists every input and output.
"""

import torch
from torch import Tensor, nn

from lf_perception.networks import warping
from lf_perception.networks.layers import enlarge, local_maximum
from lf_perception.networks.model import Model
from lf_perception.networks.packing import pixels_of
from lf_perception.networks.surfaces import MISS_PX, disparity_bounds

_MAJORITY = 0.8
"""The share of the sources' confidence that must be for one surface."""
_GUESSING = 0.5
_LEAST_CONTRAST = 2.5 / 255


def chosen_images(views: Tensor, cameras: Tensor) -> Tensor:
    """(K, H, W, 3) bytes to (M, 3, H, W) from 0 to 1."""
    return (views.float() * (1 / 255)).index_select(0, cameras).permute(0, 3, 1, 2)


def as_bytes(image: Tensor, levels: int = 255) -> Tensor:
    """(1, 3, H, W), whose unit is so many ``levels``, as (1, H, W, 3) bytes."""
    return (image * levels).round().clamp(0, 255).permute(0, 2, 3, 1).to(torch.uint8)


def near_contrast(image: Tensor) -> Tensor:
    """1 within about 20 px of any contrast at all, else 0. Whatever a network has learned, blank is unknown."""
    bands = image.reshape(3, image.shape[2] // 8, 8, image.shape[3])
    top, bottom = (extreme.reshape(3, bands.shape[1], -1, 8) for extreme in (bands.amax(2), bands.amin(2)))
    spread = (top.amax(3) - bottom.amin(3)).amax(0)[None, None]
    return enlarge((local_maximum(spread, 2) > _LEAST_CONTRAST).float(), 8)


class Sources(nn.Module):
    """What every view rendered from the same ``cameras`` has in common."""

    outputs = ("colours", "disparity", "bounds")

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.sources = model.sources

    def forward(
        self, views: Tensor, disparities: Tensor, cameras: Tensor, gains: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """``gains`` (K, 3) evens out the cameras' exposure and white balance."""
        evened = (views.float() * gains[:, None, None]).clamp(max=255.0).round()
        pixels = pixels_of(evened).index_select(0, cameras)
        colours, disparity, bounds = self.sources(pixels, disparities.index_select(0, cameras))
        return colours, disparity, bounds


class Render(nn.Module):
    """One view."""

    outputs = ("image",)

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.blender, self.cell_px, self.fractions = (
            model.blender,
            model.architecture.cell_px,
            model.architecture.fractions,
        )

    def forward(
        self,
        colours: Tensor,
        disparity: Tensor,
        bounds: Tensor,
        offsets: Tensor,
        prior: Tensor,
        steps: Tensor,
        edge: Tensor,
        used: Tensor,
    ) -> Tensor:
        """(1, H, W, 3) bytes, from the ``used`` sources."""
        return as_bytes(self.blender(colours, warping.Sight(disparity, bounds, offsets, edge, used), prior, steps), 1)


class Project(nn.Module):
    """Disparity and confidence from a place where there is no camera."""

    outputs = ("disparity", "confidence")

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.cell_px = model.architecture.cell_px

    def forward(
        self, disparities: Tensor, confidences: Tensor, cameras: Tensor, offsets: Tensor, steps: Tensor, edge: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The nearest surface that the sources which are sure agree on.

        Where they disagree, or none is sure, it is their mean, which errs least, and has little confidence or none.
        """
        disparity, trusts = disparities.index_select(0, cameras), confidences.index_select(0, cameras)
        sight = warping.Sight(disparity, disparity_bounds(disparity, self.cell_px), offsets, edge)
        found = sight.disparity_at(sight.first_met(steps, self.cell_px))
        miss_px = (sight.disparity_at(found) - found).abs() * sight.distance
        met = (miss_px < MISS_PX).float() * (1 - sight.outside(found))
        trust, reach = sight.read(trusts[:, :1], found) * met, offsets.abs().max()
        front = torch.where(trust > trust.amax(0) * 0.7, found, found.amin(0)).amax(0)
        support = trust * ((found - front).abs() * reach < MISS_PX).float()
        surface = front + ((found - front) * support).sum(0) / (support.sum(0) + 1e-6)
        weights = (trust + 0.05 * met + 0.0025) ** 2
        sure = support.amax(0) * (support.sum(0) / (trust.sum(0) + 1e-6) > _MAJORITY).float()
        result = torch.where(sure > _GUESSING, surface, (found * weights).sum(0) / weights.sum(0))
        sure = sure * ((result - surface).abs() * reach < MISS_PX / 2).float()
        precise = torch.minimum((sight.read(trusts[:, 1:], found) * support.sign()).amax(0), sure)
        return result[None, None], torch.stack([sure, precise])[None]
