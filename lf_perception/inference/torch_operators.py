"""ONNX operators of opset 18 as torch functions.

Each takes its ``Node``, then its operands as tensors on the device (None for an omitted one). CUDA graph capture
forbids reading a tensor's values on the host and copying host data to the device, so axes, sizes and bounds come
from the ``Node``.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor
from torch.nn import functional

from lf_perception.inference.static_graph import TensorType

Operator = Callable[..., Tensor | tuple[Tensor, ...]]


def get_torch_dtype(dtype: DTypeLike) -> torch.dtype:
    """Return torch's equivalent of a NumPy ``dtype``."""
    return torch.from_numpy(np.empty(0, dtype)).dtype


@dataclass(frozen=True)
class Node:
    """What is known of an ONNX node before it runs."""

    attributes: dict[str, Any]
    constants: dict[int, NDArray[Any]]
    """The values of its constant operands, by operand index."""
    output_types: list[TensorType]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the first output."""
        return self.output_types[0].shape

    @property
    def dtype(self) -> torch.dtype:
        """The element type of the first output."""
        return get_torch_dtype(self.output_types[0].dtype)

    def get_constant(self, index: int, default: Any = None) -> Any:
        """Return operand ``index`` as a Python number or list, or ``default`` if it is not a constant."""
        return self.constants[index].tolist() if index in self.constants else default

    def is_scalar(self, index: int) -> bool:
        """Return whether operand ``index`` is a constant of rank 0."""
        return index in self.constants and self.constants[index].ndim == 0

    def require_defaults(self, **defaults: object) -> None:
        """Raise NotImplementedError if one of these attributes has another value."""
        for name, default in defaults.items():
            if self.attributes.get(name, default) != default:
                raise NotImplementedError(f"{name}={self.attributes[name]} is not supported")


def _wrap_elementwise(function: Callable[..., Tensor]) -> Operator:
    return lambda node, *operands: function(*operands)


def _wrap_binary(function: Callable[..., Tensor], commutative: bool = False) -> Operator:
    """Pass a constant scalar as a kernel argument, which keeps the kernel vectorized."""

    def run_binary(node: Node, left: Tensor, right: Tensor) -> Tensor:
        if node.is_scalar(1):
            return function(left, node.get_constant(1))
        return function(right, node.get_constant(0)) if commutative and node.is_scalar(0) else function(left, right)

    return run_binary


def _wrap_reduction(function: Callable[..., Tensor]) -> Operator:
    def run_reduction(node: Node, data: Tensor, axes: Tensor | None = None) -> Tensor:
        if not node.get_constant(1) and node.attributes.get("noop_with_empty_axes"):
            return data
        return function(data, dim=node.get_constant(1) or list(range(data.dim()))).reshape(node.shape).to(node.dtype)

    return run_reduction


def _wrap_index_reduction(function: Callable[..., Tensor]) -> Operator:
    def run_reduction(node: Node, data: Tensor) -> Tensor:
        node.require_defaults(select_last_index=0)
        return function(data, node.attributes.get("axis", 0)).reshape(node.shape)

    return run_reduction


def _multiply_along_axes(data: Tensor, dim: list[int]) -> Tensor:
    return functools.reduce(lambda product, axis: product.prod(axis, keepdim=True), dim, data)


def _run_reshape(node: Node, data: Tensor, *_: Tensor) -> Tensor:
    return data.reshape(node.shape)


def _run_div(node: Node, dividend: Tensor, divisor: Tensor) -> Tensor:
    # The divisor stays a tensor: on a GPU, torch multiplies by a scalar's reciprocal, which rounds differently.
    return torch.div(dividend, divisor, rounding_mode=None if dividend.is_floating_point() else "trunc")


def _run_clip(node: Node, data: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if low is None and high is None:
        return data
    if (low is None or node.is_scalar(1)) and (high is None or node.is_scalar(2)):
        return data.clamp(node.get_constant(1), node.get_constant(2))
    return data.clamp(low, high)


def _run_slice(node: Node, data: Tensor, *_: Tensor | None) -> Tensor:
    starts, ends = node.get_constant(1), node.get_constant(2)
    axes, steps = node.get_constant(3, range(len(starts))), node.get_constant(4, [1] * len(starts))
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = data.shape[axis]
        start, end, step = slice(start, end, step).indices(length)
        if step < 0:  # torch has no negative strides.
            data, start, end, step = data.flip(axis), length - 1 - start, length - 1 - end, -step
        data = data[(*[slice(None)] * (axis % data.dim()), slice(start, end, step))]
    return data


def _run_split(node: Node, data: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
    axis = node.attributes.get("axis", 0)
    return tuple(data.split([output.shape[axis] for output in node.output_types], axis))


def _wrap_indices(indices: Tensor, length: int) -> Tensor:
    """Map negative indices to [0, length). An index out of bounds would be a fatal device-side assertion."""
    return indices.remainder(length)


def _run_gather(node: Node, data: Tensor, indices: Tensor) -> Tensor:
    axis = node.attributes.get("axis", 0)
    if node.is_scalar(1):
        return data.select(axis, node.get_constant(1))
    return data.index_select(axis, _wrap_indices(indices, data.shape[axis]).reshape(-1)).reshape(node.shape)


def _run_gather_elements(node: Node, data: Tensor, indices: Tensor) -> Tensor:
    axis = node.attributes.get("axis", 0)
    return data.gather(axis, _wrap_indices(indices, data.shape[axis]).long())


def _split_coordinates(data: Tensor, indices: Tensor) -> tuple[Tensor, ...]:
    """Return a vector of indices for each indexed axis. torch would read an index of rank 0 on the host."""
    columns = indices.reshape(-1, indices.shape[-1]).unbind(1)
    return tuple(_wrap_indices(column, length) for column, length in zip(columns, data.shape, strict=False))


def _run_gather_nd(node: Node, data: Tensor, indices: Tensor) -> Tensor:
    node.require_defaults(batch_dims=0)
    return data[_split_coordinates(data, indices)].reshape(node.shape)


def _run_scatter_nd(node: Node, data: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    node.require_defaults(reduction="none")
    return data.index_put(_split_coordinates(data, indices), updates.reshape(-1, *data.shape[indices.shape[-1] :]))


def _to_torch_padding(pads: list[int]) -> list[int]:
    """Reorder ONNX's (all starts, all ends) to torch's (start, end) pairs from the last axis backwards."""
    rank = len(pads) // 2
    return [pads[axis + side] for axis in reversed(range(rank)) for side in (0, rank)]


def _run_pad(node: Node, data: Tensor, _: Tensor, value: Tensor | None = None, axes: Tensor | None = None) -> Tensor:
    mode, pads = node.attributes.get("mode", "constant"), np.zeros((2, data.dim()), int)
    pads[:, node.get_constant(3, slice(None))] = node.constants[1].reshape(2, -1)
    if mode == "constant":
        fill_value = 0 if value is None else node.constants[2].item()
        return functional.pad(data, _to_torch_padding(pads.ravel().tolist()), value=fill_value)
    for axis, (before, after) in enumerate(pads.T.tolist()):  # torch's own modes pad only some axes and dtypes.
        if before or after:
            last = data.shape[axis] - 1
            indices = torch.arange(-before, last + 1 + after, device=data.device)
            indices = indices.clamp(0, last) if mode == "edge" else last - (last - indices.abs()).abs()
            data = data.index_select(axis, indices)
    return data


def _get_window(node: Node, data: Tensor) -> tuple[list[int], list[int], list[int]]:
    """Return the strides, symmetric padding and dilations of a convolution or pooling node."""
    node.require_defaults(auto_pad="NOTSET")
    rank = data.dim() - 2
    pads = node.attributes.get("pads", [0] * 2 * rank)
    if pads[:rank] != pads[rank:]:
        raise NotImplementedError(f"asymmetric pads={pads} are not supported")
    return node.attributes.get("strides", [1] * rank), pads[:rank], node.attributes.get("dilations", [1] * rank)


def _run_conv(node: Node, data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    convolve = getattr(functional, f"conv{data.dim() - 2}d")
    return convolve(data, weight, bias, *_get_window(node, data), node.attributes.get("group", 1))


def _run_conv_transpose(node: Node, data: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    node.require_defaults(output_shape=None)
    strides, padding, dilations = _get_window(node, data)
    output_padding, group_count = node.attributes.get("output_padding", 0), node.attributes.get("group", 1)
    convolve = getattr(functional, f"conv_transpose{data.dim() - 2}d")
    return convolve(data, weight, bias, strides, padding, output_padding, group_count, dilations)


def _run_average_pool(node: Node, data: Tensor) -> Tensor:
    strides, padding, _ = _get_window(node, data)
    flags = (bool(node.attributes.get(name)) for name in ("ceil_mode", "count_include_pad"))
    pool = getattr(functional, f"avg_pool{data.dim() - 2}d")
    return pool(data, node.attributes["kernel_shape"], strides, padding, *flags)


def _run_max_pool(node: Node, data: Tensor) -> Tensor:
    pool = getattr(functional, f"max_pool{data.dim() - 2}d")
    return pool(data, node.attributes["kernel_shape"], *_get_window(node, data), bool(node.attributes.get("ceil_mode")))


def _run_resize(node: Node, data: Tensor, *_: Tensor | None) -> Tensor:
    node.require_defaults(antialias=0, axes=None, cubic_coeff_a=-0.75, exclude_outside=0)
    mode = node.attributes.get("mode", "nearest")
    coordinates = node.attributes.get("coordinate_transformation_mode", "half_pixel")
    scales = node.get_constant(2)
    size: dict[str, Any] = {"scale_factor": scales[2:]} if scales else {"size": node.shape[2:]}
    if (mode, coordinates, node.attributes.get("nearest_mode")) == ("nearest", "asymmetric", "floor"):
        return functional.interpolate(data, **size)
    if mode == "nearest" or coordinates not in ("half_pixel", "pytorch_half_pixel", "align_corners"):
        raise NotImplementedError(f"mode={mode} with coordinate_transformation_mode={coordinates} is not supported")
    mode = ("", "bi", "tri")[data.dim() - 3] + mode
    return functional.interpolate(data, **size, mode=mode, align_corners=coordinates == "align_corners")


def _run_grid_sample(node: Node, data: Tensor, grid: Tensor) -> Tensor:
    mode, padding_mode = node.attributes.get("mode", "bilinear"), node.attributes.get("padding_mode", "zeros")
    return functional.grid_sample(data, grid, mode, padding_mode, bool(node.attributes.get("align_corners")))


def _run_depth_to_space(node: Node, data: Tensor) -> Tensor:
    block_size = node.attributes["blocksize"]
    if node.attributes.get("mode", "DCR") == "DCR":
        data = data.unflatten(1, (block_size**2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(data, block_size)


def _run_space_to_depth(node: Node, data: Tensor) -> Tensor:
    blocks = functional.pixel_unshuffle(data, node.attributes["blocksize"])
    return blocks.unflatten(1, (data.shape[1], -1)).transpose(1, 2).flatten(1, 2)


def _run_gemm(node: Node, left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    node.require_defaults(alpha=1.0, beta=1.0, transA=0)
    return functional.linear(left, right if node.attributes.get("transB") else right.T, bias)


_ELEMENTWISE: dict[str, Callable[..., Tensor]] = {
    "Abs": torch.abs,
    "And": torch.logical_and,
    "Ceil": torch.ceil,
    "Cos": torch.cos,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Floor": torch.floor,
    "IsNaN": torch.isnan,
    "Log": torch.log,
    "Neg": torch.neg,
    "Not": torch.logical_not,
    "Or": torch.logical_or,
    "Reciprocal": torch.reciprocal,
    "Relu": torch.relu,
    "Round": torch.round,
    "Sigmoid": torch.sigmoid,
    "Sign": torch.sign,
    "Sin": torch.sin,
    "Softplus": functional.softplus,
    "Sqrt": torch.sqrt,
    "Tanh": torch.tanh,
    "Where": torch.where,
}
OPERATORS: dict[str, Operator] = {
    **{name: _wrap_elementwise(function) for name, function in _ELEMENTWISE.items()},
    **dict.fromkeys(("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"), _run_reshape),
    "Add": _wrap_binary(torch.add, commutative=True),
    "ArgMax": _wrap_index_reduction(torch.argmax),
    "ArgMin": _wrap_index_reduction(torch.argmin),
    "AveragePool": _run_average_pool,
    "Cast": lambda node, data: data.to(node.dtype),
    "CastLike": lambda node, data, _: data.to(node.dtype),
    "Clip": _run_clip,
    "Concat": lambda node, *parts: torch.cat(parts, node.attributes["axis"]),
    "Conv": _run_conv,
    "ConvTranspose": _run_conv_transpose,
    "DepthToSpace": _run_depth_to_space,
    "Div": _run_div,
    "Equal": _wrap_binary(torch.eq, commutative=True),
    "Expand": lambda node, data, _: data.expand(node.shape),
    "Gather": _run_gather,
    "GatherElements": _run_gather_elements,
    "GatherND": _run_gather_nd,
    "Gemm": _run_gemm,
    "Greater": _wrap_binary(torch.gt),
    "GreaterOrEqual": _wrap_binary(torch.ge),
    "GridSample": _run_grid_sample,
    "LeakyRelu": lambda node, data: functional.leaky_relu(data, node.attributes.get("alpha", 0.01)),
    "Less": _wrap_binary(torch.lt),
    "LessOrEqual": _wrap_binary(torch.le),
    "MatMul": lambda node, left, right: left @ right,
    "Max": lambda node, *operands: functools.reduce(torch.maximum, operands),
    "MaxPool": _run_max_pool,
    "Min": lambda node, *operands: functools.reduce(torch.minimum, operands),
    "Mod": lambda node, left, right: left.fmod(right) if node.attributes.get("fmod") else left.remainder(right),
    "Mul": _wrap_binary(torch.mul, commutative=True),
    "Pad": _run_pad,
    "Pow": _wrap_binary(torch.pow),
    "ReduceL1": _wrap_reduction(functools.partial(torch.linalg.vector_norm, ord=1)),
    "ReduceL2": _wrap_reduction(torch.linalg.vector_norm),
    "ReduceLogSumExp": _wrap_reduction(torch.logsumexp),
    "ReduceMax": _wrap_reduction(torch.amax),
    "ReduceMean": _wrap_reduction(torch.mean),
    "ReduceMin": _wrap_reduction(torch.amin),
    "ReduceProd": _wrap_reduction(_multiply_along_axes),
    "ReduceSum": _wrap_reduction(torch.sum),
    "Resize": _run_resize,
    "ScatterND": _run_scatter_nd,
    "Slice": _run_slice,
    "Softmax": lambda node, data: data.softmax(node.attributes.get("axis", -1)),
    "SpaceToDepth": _run_space_to_depth,
    "Split": _run_split,
    "Sub": _wrap_binary(torch.sub),
    "Tile": lambda node, data, _: data.repeat(node.get_constant(1)),
    "Transpose": lambda node, data: data.permute(node.attributes.get("perm", list(range(data.dim()))[::-1])),
}
