"""The focal-stack network of Huang et al. (2022): dilated convolutions on the planes, joined as channels."""

import itertools
from dataclasses import dataclass

from torch import Tensor, nn

from lf_perception.geometry.grids import LIMIT_PX
from lf_perception.networks.layers import origin, packed, planar, quiet

WIDTH = 128
_DILATIONS = (1, 1, 1, 2, 4, 8, 16, 1, 1, 1)
_GAIN = 24


@dataclass(frozen=True)
class Architecture:
    """The fields are those of ``Settings``."""

    width: int
    aided: bool
    planes: tuple[int, ...]
    network: str = "huang"


class StackNetwork(nn.Module):
    """For one number of planes, focused at ``benchmark_focus``."""

    def __init__(self, planes: int, width: int, aided: bool) -> None:
        super().__init__()
        self.aided = aided
        widths = (3 * planes, 16, max(width // 2, min(width, 32)), *(width,) * 7, 1)
        *hidden, last = (
            nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, padding_mode="reflect")
            for (inputs, outputs), dilation in zip(itertools.pairwise(widths), _DILATIONS, strict=True)
        )
        blocks = (
            (layer, nn.BatchNorm2d(layer.out_channels, momentum=0.02), nn.LeakyReLU(inplace=True)) for layer in hidden
        )
        self.layers = nn.Sequential(*itertools.chain(*blocks), quiet(last))

    def forward(self, stacks: Tensor) -> Tensor:
        """(B, N, 3, H, W), nearest focus first, to disparity (B, 1, H, W) in pixels per step."""
        if self.aided:  # Linear and invertible, so the first layer could do the same, but would be slow to learn it.
            mean = stacks.mean(1, keepdim=True)
            stacks = (stacks - mean) * _GAIN + (mean - 0.5)
        return LIMIT_PX * planar(self.layers(packed(stacks.flatten(1, 2)))).tanh()


class HuangModel(nn.Module):
    """The weights of a model folder with this network, once for each number of planes."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = a = architecture
        self.origin = origin("Huang et al. (2022)", architecture.width, WIDTH)
        self.networks = nn.ModuleDict({str(planes): StackNetwork(planes, a.width, a.aided) for planes in a.planes})
