"""Pieces shared by the networks. Each exports to operators that TensorRT 10.3 accepts."""

import functools
from collections.abc import Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

Layer = TypeVar("Layer", bound=nn.Module)
LUMA = (0.3, 0.55, 0.15)


def origin(paper: str, width: int, paper_width: int) -> str:
    """What a manifest says of a paper's network."""
    return f"The network of {paper} at width {width}; the paper's is {paper_width}. These are not its authors' weights."


def conv(inputs: int, outputs: int, kernel: int = 3, dilation: int = 1) -> nn.Conv2d:
    """A convolution that keeps the size."""
    return nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation)


def halving(inputs: int, outputs: int) -> nn.Conv2d:
    """A convolution that halves the size, centred on each 2x2 block."""
    return nn.Conv2d(inputs, outputs, 4, stride=2, padding=1)


def quiet(layer: Layer) -> Layer:
    """Start an output layer near zero, so that training begins from the unlearned estimate."""
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.mul_(0.05)
    return layer


class Residual(nn.Module):
    """A chain of 3x3 convolutions, each added to its input."""

    def __init__(self, width: int, dilations: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(width, width, dilation=dilation) for dilation in dilations)

    def forward(self, features: Tensor) -> Tensor:
        """(N, C, H, W) to the same."""
        for layer in self.layers:
            features = (features + layer(features)).relu()
        return features


def packed(*parts: Tensor) -> Tensor:
    """Join along channels, in the memory order in which convolutions train fastest."""
    joined = torch.cat(parts, 1)
    return joined.contiguous(memory_format=torch.channels_last) if torch.is_grad_enabled() else joined


def read_together(layer: nn.Conv2d, *parts: Tensor) -> Tensor:
    """``layer`` on the parts joined along channels, without the copy that joining them would take."""
    kernels = layer.weight.split([part.shape[1] for part in parts], 1)
    total = functional.conv2d(parts[0], kernels[0], layer.bias, padding=layer.padding)
    for part, kernel in zip(parts[1:], kernels[1:], strict=True):
        total = total + functional.conv2d(part, kernel, padding=layer.padding)
    return total


def planar(features: Tensor) -> Tensor:
    """Leave a convolution's reduced precision and memory order, for arithmetic on disparity."""
    return features.float().contiguous()


def total(terms: Iterable[Tensor]) -> Tensor:
    """Their sum, without first stacking them in memory."""
    return functools.reduce(torch.add, terms)


def luma_of(images: Tensor) -> Tensor:
    """(N, 3, ...) to (N, 1, ...)."""
    return total(colour * share for colour, share in zip(images.split(1, 1), LUMA, strict=True))


def shifted(maps: Tensor, axis: int, steps: Sequence[int]) -> list[Tensor]:
    """What lies each of the rising ``steps`` further along ``axis``. Beyond the edge, the edge is repeated."""
    length = maps.shape[axis]
    first, last = maps.narrow(axis, 0, 1), maps.narrow(axis, length - 1, 1)
    padded = torch.cat([*[first] * -steps[0], maps, *[last] * steps[-1]], axis)
    return [padded.narrow(axis, step - steps[0], length) if step else maps for step in steps]


def box_mean(maps: Tensor) -> Tensor:
    """Over 3x3 pixels. On a CPU, pooling would pad a few channels to sixteen."""
    return total(shifted(total(shifted(maps, -1, (-1, 0, 1))), -2, (-1, 0, 1))) / 9


def compressed(values: Tensor) -> Tensor:
    """Unchanged while small, and the square root when large, so that faint and strong detail both register."""
    return values / (1 + values.abs()).sqrt()


def enlarge(image: Tensor, factor: int = 2, mode: str = "nearest") -> Tensor:
    """(N, C, H, W) to ``factor`` times the size."""
    return functional.interpolate(image, scale_factor=factor, mode=mode)


def local_maximum(image: Tensor, radius: int) -> Tensor:
    """The greatest value within ``radius`` pixels along each axis."""
    side = 2 * radius + 1
    return functional.max_pool2d(functional.max_pool2d(image, (side, 1), 1, (radius, 0)), (1, side), 1, (0, radius))


def per_pixel(layer: nn.Conv2d, features: Tensor) -> Tensor:
    """A 1x1 ``layer`` with planar output. As a matrix product it needs no change of memory order."""
    assert layer.bias is not None
    _, channels, height, width = features.shape
    pixels = features.permute(0, 2, 3, 1).reshape(height * width, channels).float()
    return (layer.weight.flatten(1) @ pixels.T + layer.bias[:, None]).float().reshape(1, -1, height, width)


def shifted_grid(disparity: Tensor, offsets: Tensor, size: tuple[int, int], pixel_px: int) -> Tensor:
    """Where points at ``disparity`` fall in the views at ``offsets``, from -1 to 1 across a view.

    ``disparity`` broadcasts to (M, N, h, w), ``offsets`` is (M, 2), and the result (M, N, h, w, 2).
    ``size`` is (h, w), and each of those pixels spans ``pixel_px`` pixels of disparity.
    """
    height, width = size
    x = (torch.arange(width, device=offsets.device) * 2.0 + 1) / width - 1
    y = (torch.arange(height, device=offsets.device) * 2.0 + 1) / height - 1
    centres = torch.stack([x.expand(height, width), y[:, None].expand(height, width)], -1)
    moves = torch.stack([offsets[:, 0] / width, offsets[:, 1] / height], -1) * (-2 / pixel_px)
    return centres + disparity[..., None] * moves[:, None, None, None]


def sample(
    images: Tensor, grid: Tensor, mode: str = "bilinear", beyond: str = "border", to_edges: bool = False
) -> Tensor:
    """Read ``images`` (M, C, H, W) at ``grid`` (M, N, h, w, 2), giving (M, C, N, h, w).

    With ``to_edges`` the outermost values lie on the image's edges, and not half a pixel inside.
    """
    views, count, height, width, _ = grid.shape
    flat = functional.grid_sample(images, grid.reshape(views, count * height, width, 2), mode, beyond, to_edges)
    return flat.reshape(views, images.shape[1], count, height, width)


def outside(grid: Tensor, edge: Tensor) -> Tensor:
    """1 where ``grid`` (..., 2) falls off an image that spans from -1 to ``edge`` (2,), else 0."""
    beyond = (grid - (edge - 1) / 2).abs() - (edge + 1) / 2
    return (beyond.amax(-1) > 0).float()


def convex_enlarge(values: Tensor, logits: Tensor) -> Tensor:
    """Double ``values`` (1, 1, h, w), each new pixel a mix of nine old ones by ``logits`` (1, 36, h, w)."""
    height, width = values.shape[2:]
    padded = functional.pad(values, (1, 1, 1, 1), mode="replicate")
    around = torch.stack([padded[0, :, r : r + height, c : c + width] for r in range(3) for c in range(3)])
    mixed = (logits.reshape(9, 4, height, width).softmax(0) * around).sum(0)
    return functional.pixel_shuffle(mixed[None], 2)
