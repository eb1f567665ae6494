"""EPINet (Shin et al., 2018), with which Huang et al. take depth from a dense light field."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from lf_perception.geometry.grids import DENSE_SIDE
from lf_perception.networks.layers import origin, packed, planar, quiet

WIDTH = 70
MARGIN_PX = 11
"""What its 22 unpadded convolutions lose on each side."""
_GAIN = 16


@dataclass(frozen=True)
class Architecture:
    """The fields are those of ``Settings``. ``width`` is that of one stream."""

    width: int
    aided: bool
    network: str = "epinet"


def _blocks(inputs: int, width: int, count: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for first in (inputs, *(width,) * (count - 1))
            for layer in (
                nn.Conv2d(first, width, 2),
                nn.ReLU(inplace=True),
                nn.Conv2d(width, width, 2),
                nn.BatchNorm2d(width, momentum=0.02),
                nn.ReLU(inplace=True),
            )
        )
    )


class EpiModel(nn.Module):
    """The weights of a model folder with this network."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture, merged = architecture, 4 * architecture.width
        self.origin = origin("Shin et al. (2018)", architecture.width, WIDTH)
        self.streams = nn.ModuleList(_blocks(DENSE_SIDE, architecture.width, 3) for _ in range(4))
        self.merge = _blocks(merged, merged, 7)
        self.head = nn.Sequential(nn.Conv2d(merged, merged, 2), nn.ReLU(inplace=True), quiet(nn.Conv2d(merged, 1, 2)))

    def forward(self, views: Tensor) -> Tensor:
        """Grey views (B, 36, H, W) at ``STREAMS`` to the centre's disparity per step, (B, 1, H - 22, W - 22)."""
        if self.architecture.aided:  # As in Huang's network, the first layer could do the same.
            centre = views[:, DENSE_SIDE // 2, None]
            views = (views - centre) * _GAIN + (centre - 0.5)
        streams = [stream(packed(part)) for stream, part in zip(self.streams, views.split(DENSE_SIDE, 1), strict=True)]
        return planar(self.head(self.merge(torch.cat(streams, 1))))
