"""Disparity from look-alike pixels some way off, for places where a camera's own evidence is weak."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.layers import conv, planar

_RADII = (2, 5, 10, 18)
_OFFSETS = [(0, 0)] + [
    (round(radius * math.sin(angle)), round(radius * math.cos(angle)))
    for ring, radius in enumerate(_RADII)
    for angle in ((step + ring % 2 / 2) * math.pi / 4 for step in range(8))
]
_TRAITS = 3


class Borrowing(nn.Module):
    """Attention over a fixed ring pattern. A neighbour counts by how sure it is, and by its likeness."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.describe = conv(width, _TRAITS + 3 + len(_RADII), 1)
        self.hear = conv(2, width)

    def forward(self, state: Tensor, colour: Tensor, disparity: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The new state, the neighbours' disparities (1, N, h, w) and their weights."""
        height, width, reach = state.shape[2], state.shape[3], _RADII[-1]
        traits, sure, strictness, own, rings = planar(self.describe(state)).split([_TRAITS, 1, 1, 1, len(_RADII)], 1)
        padded = functional.pad(torch.cat([colour * 12, traits, sure * 2, disparity], 1), (reach,) * 4, "replicate")[0]
        around = torch.stack(
            [padded[:, reach + y : reach + y + height, reach + x : reach + x + width] for y, x in _OFFSETS]
        )
        unlike = around[:, : 3 + _TRAITS] - around[:1, : 3 + _TRAITS]
        unlike = unlike * unlike
        distance = (unlike[:, :3].sum(1) + 0.01).log() * (strictness[0] + 1) + unlike[:, 3:].sum(1)
        nearness = torch.cat([own + 2, rings[:, :, None].expand(-1, -1, 8, -1, -1).flatten(1, 2)], 1)
        weights, offered = (around[:, -2] - distance + nearness).softmax(1), around[None, :, -1].detach()
        change = offered - disparity
        cues = torch.cat([(weights * change).sum(1, True), (weights * change.abs()).sum(1, True)], 1)
        return state + self.hear((cues * 0.2).tanh()) * 0.3, offered, weights
