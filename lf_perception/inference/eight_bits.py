"""Convolutions in int8, which an x86 processor does up to four times as fast. All else stays in fp32."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lf_perception.inference.runtime import openvino

_OPS = openvino.opset13
_TOP_WEIGHT = 63
"""Seven bits, as AVX2 adds two products in sixteen."""


def narrowable(model: openvino.Model) -> Iterator[tuple[str, Any]]:
    """Each convolution that is worth it, after the name of the tensor that it reads.

    Those of 1x1 would gain nothing, and those that read pixels must cancel their brightness exactly. They have three
    input channels, or else several pixels of a row as channels, and then unequal strides.
    """
    for node in model.get_ordered_ops():
        kernel = list(node.input(1).get_shape()) if node.get_type_name() == "Convolution" else [1]
        reads_pixels = len(kernel) == 4 and (kernel[1] <= 3 or len(set(node.get_attributes()["strides"])) > 1)
        if kernel[-1] > 1 and not reads_pixels:
            yield min(node.input_value(0).get_names()), node


def _round(port: Any, low: Any, high: Any, levels: int) -> None:
    port.replace_source_output(_OPS.fake_quantize(port.get_source_output(), low, high, low, high, levels).output(0))


def narrow(model: openvino.Model, byte_ranges: Mapping[str, Sequence[float]]) -> None:
    """In place. ``byte_ranges`` has the least and the greatest value that a byte of each tensor must stand for."""
    for name, node in list(narrowable(model)):
        if name in byte_ranges:
            low, high = byte_ranges[name]
            step = (high - low) / 255
            low = round(low / step) * step  # Zero stays zero.
            _round(node.input(0), np.float32(low), np.float32(low + 255 * step), 256)
            kernel = node.input_value(1)
            largest = _OPS.reduce_max(_OPS.abs(kernel), list(range(1, len(kernel.get_shape()))), keep_dims=True)
            top = _OPS.multiply(_OPS.maximum(largest, np.float32(1e-9)), np.float32(127 / _TOP_WEIGHT))
            _round(node.input(1), _OPS.negative(top), top, 255)
