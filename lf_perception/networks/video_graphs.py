"""The graphs that a stream of frames needs besides the networks. They have no weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.geometry.sweep import PLANE_SPACING_PX as SIDE
from lf_perception.networks.array.graphs import compute_tolerance
from lf_perception.networks.graphs import as_bytes
from lf_perception.networks.layers import local_maximum

_STILL_LEVELS = 4.0
_MOVED_CELLS = 4
"""A change makes this many cells around it count as moved."""
_NEWS = 0.2
"""The share of a new frame in a still pixel's maps."""
_MOST_CREDIT = 0.15
"""How much more confident a pixel may be than the new frame alone makes it."""


class Rectify(nn.Module):
    """One camera's view, padding included."""

    outputs = ("view",)

    def forward(self, raw: Tensor, lookup: Tensor) -> Tensor:
        """``lookup`` (1, H, W, 2) is where each pixel lies in ``raw`` (1, h, w, 3), from -1 to 1."""
        return as_bytes(functional.grid_sample(raw.float().permute(0, 3, 1, 2), lookup, "bilinear", "border", False), 1)


class Steady(nn.Module):
    """Averages a camera's maps over time, but only where its picture has not changed since they were found.

    There, a frame that finds another surface is a vote against the held one, which loses its confidence at once
    and its place when it is outvoted. Everywhere else the new frame passes as it is, so nothing trails.
    """

    outputs = ("disparity", "confidence", "next_held", "next_anchor")

    def forward(
        self, view: Tensor, found: Tensor, trust: Tensor, held: Tensor, anchor: Tensor, limits: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """``held`` (1, 4, H, W) is disparity, both confidences and votes. ``anchor`` is each cell's earlier luma."""
        rows = view.float().reshape(view.shape[1] // SIDE, SIDE, -1).sum(1)
        brightness = rows.reshape(1, 1, rows.shape[0], -1, 3 * SIDE).sum(4) * (1 / (3 * SIDE * SIDE))
        still = (local_maximum((brightness - anchor).abs(), _MOVED_CELLS) < _STILL_LEVELS).float()
        votes = held[:, 3:] * still.repeat_interleave(SIDE, 3).repeat_interleave(SIDE, 2)
        disparity, confidence = torch.where(votes > 0.5, held[:, :3], torch.cat([found, trust], 1)).split([1, 2], 1)

        agrees = ((found - disparity).abs() * limits[2] < compute_tolerance(found * limits[2])).float()
        news = agrees * (1 / (votes + 1)).clamp(min=_NEWS)
        disparity = disparity + (found - disparity) * news
        confidence = torch.minimum(confidence + (trust - confidence) * news, trust * (1 + _MOST_CREDIT))
        held = torch.cat([disparity, confidence, (votes + 2 * agrees - 1).clamp(0.0, 1 / _NEWS)], 1)
        return disparity, confidence * agrees, held, anchor * still + brightness * (1 - still)
