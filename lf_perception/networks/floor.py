"""The LF-EASR floor: the least time that the lightest published leader could take on this machine."""

import time
from collections.abc import Callable
from functools import partial
from typing import cast

import torch
from torch.nn import BatchNorm2d, Conv2d, Identity
from torch.nn.utils import fuse_conv_bn_eval

from lf_perception.networks import huang

LF_EASR_GFLOP = 4025
"""For 2x2 to 7x7 at 512x512."""


@torch.no_grad()
def floor_seconds() -> float:
    """Its arithmetic at the best rate of a 64-channel 3x3 fp32 convolution on the CPU, in either memory order."""
    gflop, times = 2 * 64 * 64 * 9 * 512 * 512 / 1e9, []
    for order in (torch.contiguous_format, torch.channels_last):
        image, kernel = (
            torch.randn(shape).contiguous(memory_format=order) for shape in ((1, 64, 512, 512), (64, 64, 3, 3))
        )
        for _ in range(5):
            start = time.perf_counter()
            torch.nn.functional.conv2d(image, kernel, padding=1)
            times.append(time.perf_counter() - start)
    return LF_EASR_GFLOP / gflop * min(times)


def focal_paper_job() -> Callable[[], object]:
    """One pass of Huang's network at its paper's width over seven planes of 512x512, with untrained weights."""
    network = huang.StackNetwork(7, huang.WIDTH, aided=False).eval().requires_grad_(False)
    layers = network.layers
    for index in range(0, len(layers) - 1, 3):  # As any deployment would, batch norm is folded away.
        layers[index], layers[index + 1] = (
            fuse_conv_bn_eval(cast(Conv2d, layers[index]), cast(BatchNorm2d, layers[index + 1])),
            Identity(),
        )
    return partial(network, torch.rand(1, 7, 3, 512, 512))
