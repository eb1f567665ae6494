"""Convolutional building blocks."""

from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from lf_perception.networks.layers import per_pixel, planar

Conv = TypeVar("Conv", nn.Conv2d, nn.Conv3d)


def init_conv(layer: Conv, gain: float = 1.0) -> Conv:
    """Apply He initialization, times ``gain``."""
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=gain * (2 / layer.weight[0].numel()) ** 0.5)
    nn.init.zeros_(layer.bias)
    return layer


def make_conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gain: float = 1.0, dilation: int = 1
) -> nn.Conv2d:
    """Return a 2-D convolution that divides the size by ``stride``."""
    return init_conv(nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel - 1) // 2, dilation), gain)


def to_channels_last(values: Tensor) -> Tensor:
    """Return the memory order in which convolutions train fastest. An exported graph has no memory order."""
    memory_format = torch.channels_last if values.dim() == 4 else torch.channels_last_3d
    return values if torch.compiler.is_exporting() else values.contiguous(memory_format=memory_format)


class ResidualBlock(nn.Module):
    """Two 3x3 convolutions and a skip connection."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.conv1, self.conv2 = make_conv(width, width, dilation=dilation), make_conv(width, width, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        """Map (B, C, h, w) to the same shape."""
        return (features + self.conv2(self.conv1(features).relu())).relu()


class UNet(nn.Module):
    """A 2-D U-Net with additive skip connections and one level for each of ``coarser_widths``."""

    def __init__(self, width: int, coarser_widths: tuple[int, ...]) -> None:
        super().__init__()
        pairs = list(zip((width, *coarser_widths), coarser_widths, strict=False))
        self.down = nn.ModuleList(nn.Sequential(make_conv(a, b, 3, 2), nn.ReLU(), ResidualBlock(b)) for a, b in pairs)
        self.up = nn.ModuleList(make_conv(b, 4 * a, 1, gain=0.3) for a, b in pairs)

    def forward(self, features: Tensor) -> list[Tensor]:
        """Return the output at the input's size, then that of each coarser level."""
        levels = [features]
        for down in self.down:
            levels.append(down(levels[-1]))
        for index in reversed(range(len(self.up))):
            levels[index] = (levels[index] + functional.pixel_shuffle(self.up[index](levels[index + 1]), 2)).relu()
        return levels


class PyramidBlock(nn.Module):
    """A U-Net of two levels, then a residual block."""

    def __init__(self, width: int, coarser_width: int) -> None:
        super().__init__()
        self.unet, self.block = UNet(width, (coarser_width,)), ResidualBlock(width)

    def forward(self, features: Tensor) -> Tensor:
        """Map (B, C, h, w) to the same shape."""
        return self.block(self.unet(features)[0])


class CueProjection(nn.Conv2d):
    """A 1x1 convolution from planar fp32 cues to features."""

    def __init__(self, cue_count: int, width: int) -> None:
        super().__init__(cue_count, width, 1)
        init_conv(self, 0.7)

    def forward(self, cues: Tensor) -> Tensor:
        """Map (B, cue_count, h, w) to (B, width, h, w)."""
        return super().forward(to_channels_last(cues))


class PlanarHead(nn.Conv2d):
    """A 1x1 convolution from features to planar fp32 outputs, which start near zero."""

    def __init__(self, width: int, output_count: int) -> None:
        super().__init__(width, output_count, 1)
        init_conv(self, 0.02)

    def forward(self, features: Tensor) -> Tensor:
        """Map (B, width, h, w) to (B, output_count, h, w)."""
        return per_pixel(self, features) if torch.compiler.is_exporting() else planar(super().forward(features))
